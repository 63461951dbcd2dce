"""Run records are compact, come back exactly, and let loads of the same notes run side by side."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from airflow.utils.session import create_session
from alembic import command

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.prompt import PLAIN, Placement
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents
from airflow_agent_memory.service.upkeep import purge
from airflow_agent_memory.store import database as db
from airflow_agent_memory.store import entries, last_reads, packed_notes, scopes, tries
from airflow_agent_memory.store.manager import AgentMemoryDBManager

ADMIN, ETL = Trusted("admin"), Scope("etl")
THEN = datetime(2026, 1, 1, tzinfo=UTC)
LATER = THEN + timedelta(days=1)
REASONS = ["pinned", "matched", "filler", None]


@pytest.fixture
def notes(any_database):
    documents.put(ADMIN, ETL, "- a\n- b\n- c\n")
    with db.writing() as connection:
        tries.enrol(connection, tries.Try("try", Author(dag_id="etl"), THEN), "")
        state = scopes.get(connection, ETL)
        return [(one.note_id, one.version) for one in entries.at(connection, state, state.revision)]


def load(notes, at=THEN):
    return tries.Read("load", notes, 0, None, at, [], [])


def stored(notes):
    with db.reading() as connection:
        return tries.reads_of(connection, "try"), last_reads.times(connection, dict(notes))


def test_any_notes_are_unpacked_as_they_were_packed():
    rng = random.Random(1)
    for size in range(60):
        versions = [rng.randrange(2 ** rng.randrange(1, 63)) for _ in range(size)]
        reasons = rng.choices(REASONS, k=size)
        placements = rng.choices([PLAIN, Placement(2), Placement(None, (0, 7), "(é)", True)], k=size)
        packed = packed_notes.pack(versions, reasons, placements)
        assert packed_notes.unpack(packed) == (versions, reasons, placements)


def test_forty_notes_scattered_over_ten_million_versions_take_under_300_bytes():
    rng = random.Random(1)
    packed = packed_notes.pack(rng.sample(range(10**7), 40), rng.choices(REASONS, k=40), [PLAIN] * 40)
    assert len(packed) < 300


def test_a_read_comes_back_in_its_order_and_an_older_one_does_not_set_the_time_back(notes):
    new = replace(load(notes[:0:-1], LATER), reasons=["filler", "pinned"], placements=[Placement(1), PLAIN])
    for read in (new, load(notes)):
        with db.writing() as connection:
            tries.add_read(connection, "try", read)
    assert stored(notes) == ([new, load(notes)], dict(zip(dict(notes), [THEN, LATER, LATER], strict=True)))

    purge.purge(ADMIN, ETL, notes[0][0])
    assert stored(notes)[0][1].notes == [("", notes[0][1]), *notes[1:]]


def test_a_load_waits_neither_for_its_scope_nor_for_another_load_of_its_notes(any_database, notes):
    with db.writing() as connection:
        tries.add_read(connection, "try", load(notes))
    with db.time_limited(), db.writing() as slow:
        scopes.lock(slow, ETL)
        tries.add_read(slow, "try", load(notes[:2], LATER))
        if any_database.dialect == "sqlite":  # It has one writer at a time.
            tries.add_read(slow, "try", load(notes[::-1], LATER))
        else:
            with db.writing() as connection:
                tries.add_read(connection, "try", load(notes[::-1], LATER))
    assert stored(notes)[1] == dict.fromkeys(dict(notes), LATER)


@pytest.mark.parametrize("count", [0, 3, 501])
def test_a_use_moves_the_time_only_forward_and_by_more_than_an_hour(any_database, count):
    ids, minute = [f"{number:012x}" for number in range(count)], timedelta(minutes=1)
    for some, at, expected in [
        (ids[1:], THEN, dict.fromkeys(ids[1:], THEN)),
        (ids, THEN + minute, dict.fromkeys(ids, THEN) | dict.fromkeys(ids[:1], THEN + minute)),
        (ids, LATER, dict.fromkeys(ids, LATER)),
        (ids, THEN, dict.fromkeys(ids, LATER)),
    ]:
        with db.writing() as connection:
            last_reads.uses.mark(connection, some, at)
            assert last_reads.uses.times(connection, ids) == expected


def test_records_of_several_batches_survive_a_downgrade_and_a_killed_upgrade(any_database, notes):
    class Crash(Exception):
        pass

    def crash(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO agent_memory_last_read"):
            raise Crash

    reads = [load(notes[::-1][: n % 4], THEN + timedelta(seconds=n)) for n in range(520)]
    with db.writing() as connection:
        tries.add_reads(connection, [("try", read) for read in reads])
    before = stored(notes)
    with create_session() as session:
        config = AgentMemoryDBManager(session).get_alembic_config()
    command.downgrade(config, "0004")
    sa.event.listen(sa.Engine, "before_cursor_execute", crash)
    try:
        with pytest.raises(Crash):
            command.upgrade(config, "head")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", crash)
        command.upgrade(config, "head")
    assert before[0] == reads
    assert stored(notes) == before
