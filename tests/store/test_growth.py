"""A request does the same work however much history there is, and upkeep survives being killed."""

from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from itertools import count

import pytest
import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, history, overview, reading, writing
from airflow_agent_memory.service.upkeep import batches, move, retention
from airflow_agent_memory.store import database as db
from airflow_agent_memory.store import entries, scopes, tries

ADMIN, ETL = Trusted("admin"), Scope("etl")
KEYS = [None, "a", "b"]


class Crash(BaseException):
    pass


@contextmanager
def listening(engine, event, listener):
    sa.event.listen(engine, event, listener)
    try:
        yield
    finally:
        sa.event.remove(engine, event, listener)


def sqlite_steps(database, call):
    """The instructions that SQLite runs, which grow with the rows that it visits."""
    steps = Counter()

    def watch(connection, *_):
        connection.set_progress_handler(lambda: steps.update(all=1), 1)

    with listening(database.engine, "checkout", watch):
        call()
    return steps["all"]


def killed_at_each_commit(database, call):
    """Yields after each kill, which comes one transaction later each time, until the call finishes."""
    for survivors in count():
        commits = count()

        def crash(_, survivors=survivors, commits=commits):
            if next(commits) == survivors:
                raise Crash

        try:
            with listening(database.engine, "commit", crash):
                call()
            return
        except Crash:
            database.engine.dispose()
            yield


def texts(scope):
    return [note.text for note in reading.page(ADMIN, scope, 100).notes]


def stored(scope=ETL):
    with db.reading() as connection:
        return entries.all_versions(connection, scopes.get(connection, scope))


def record_a_load(ti_id, notes):
    with db.writing() as connection:
        tries.enrol(connection, tries.Try(ti_id, Author(dag_id="etl"), clock.now()), "")
        given = [(note.note_id, note.version) for note in notes]
        tries.add_read(connection, ti_id, tries.Read("load", given, 0, None, clock.now()))


def test_reads_visit_no_more_rows_after_more_corrections_tries_and_keys(database):
    note = writing.remember(ADMIN, ETL, "Owner is nobody")
    reads = {
        "history": lambda: history.page(ADMIN, ETL, 3),
        "an early revision": lambda: history.get(ADMIN, ETL, 2),
        "notes": lambda: reading.page(ADMIN, ETL, 3),
        "one note": lambda: reading.get(ADMIN, ETL, note.id),
        "partitions": lambda: overview.partitions(ADMIN, ETL, 3),
    }

    def steps_after(numbers):
        for number in numbers:
            writing.edit(ADMIN, ETL, note.id, text=f"Owner is {number}")
            writing.remember(ADMIN, Scope("etl", f"key {number}"), "A fact")
            record_a_load(str(number), stored()[-1:])
        return {name: sqlite_steps(database, read) for name, read in reads.items()}

    few, many = steps_after(range(4)), steps_after(range(4, 40))
    assert {name: (few[name], many[name]) for name in reads if not 0 < many[name] < 1.2 * few[name]} == {}


def test_a_killed_clean_leaves_history_readable_and_the_next_finishes_it(any_database, monkeypatch):
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 2)
    writing.remember(ADMIN, ETL, "Stays")
    note = writing.remember(ADMIN, ETL, "Owner is 0")
    for number in range(1, 7):
        writing.edit(ADMIN, ETL, note.id, text=f"Owner is {number}")
    versions = {one.text: one for one in stored()}
    record_a_load("old", [versions["Owner is 1"]])
    before = clock.now()
    record_a_load("kept", [versions["Owner is 2"]])
    writing.edit(ADMIN, ETL, note.id, text="Owner is 7")
    counted = retention.clean(ADMIN, before, dry_run=True)
    assert (counted["revisions"], counted["old_versions"], counted["run_records"]) == (7, 5, 1)

    sizes = set()
    for _ in killed_at_each_commit(any_database, lambda: retention.clean(ADMIN, before, dry_run=False)):
        page = history.page(ADMIN, ETL, 100)
        assert page.total_entries == len(page.revisions)
        assert [change.old_text for change in page.revisions[0].changes] == ["Owner is 6"]
        assert texts(ETL) == ["Stays", "Owner is 7"]
        sizes.add(len(stored()))
    assert len(sizes) > 2
    assert [one.text for one in stored() if one.is_note] == ["Stays", *(f"Owner is {n}" for n in (2, 6, 7))]
    assert history.page(ADMIN, ETL, 100).total_entries == 2
    assert not any(retention.clean(ADMIN, before, dry_run=True).values())


def test_clean_forgets_expired_notes_in_batches(database, monkeypatch):
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 2)
    for text in "abc":
        note = writing.remember(ADMIN, ETL, text)
        writing.edit(ADMIN, ETL, note.id, expires_at=clock.now() - timedelta(seconds=1))
    assert retention.clean(ADMIN, clock.now(), dry_run=False)["expired_notes"] == 3
    assert [one.note_count for one in history.page(ADMIN, ETL, 9).revisions] == [0, 1, 3]


def test_a_killed_move_has_each_note_in_one_place_and_the_next_finishes_it(any_database):
    for key in KEYS:
        writing.remember(ADMIN, Scope("etl", key), f"Of {key}")
    writing.remember(ADMIN, Scope("new", "a"), "Was here")
    left = set()
    for _ in killed_at_each_commit(any_database, lambda: move.move(ADMIN, "etl", "new")):
        old, new = ([text for key in KEYS for text in texts(Scope(dag, key))] for dag in ("etl", "new"))
        assert sorted(old + new) == ["Of None", "Of a", "Of b", "Was here"]
        left.add(len(old))
    assert len(left) > 1
    assert [texts(Scope("new", key)) for key in KEYS] == [["Of None"], ["Was here", "Of a"], ["Of b"]]
    assert [(one.dag_id, one.note_count, one.partitions) for one in overview.summaries(ADMIN)] == [
        (None, 0, 0),
        ("new", 4, 2),
    ]


def test_a_move_that_would_pass_a_limit_moves_nothing(database, configure):
    configure(max_scope_notes=1)
    for scope in (ETL, Scope("etl", "a"), Scope("new")):
        writing.remember(ADMIN, scope, f"Of {scope}")
    with pytest.raises(LimitExceeded):
        move.move(ADMIN, "etl", "new")
    assert (overview.keys(ADMIN, "etl"), overview.keys(ADMIN, "new")) == (["a"], [])


def test_a_killed_clear_leaves_each_partition_whole_or_empty(database):
    for key in KEYS:
        documents.put(ADMIN, Scope("etl", key), "- a\n- b\n")
    seen = [
        [len(texts(Scope("etl", key))) for key in KEYS]
        for _ in killed_at_each_commit(database, lambda: documents.clear(ADMIN, ETL))
    ]
    assert seen == [[2, 2, 2], [0, 2, 2], [0, 0, 2]]
    assert overview.keys(ADMIN, "etl") == []
