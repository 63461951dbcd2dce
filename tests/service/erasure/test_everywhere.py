"""A name in every kind of data."""

import itertools
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.store import database as connections
from airflow_agent_memory.store.erasure import columns
from airflow_agent_memory.store.tables import metadata
from tests.api.conversing import contents, listed
from tests.api.memory import ETL, B, content, found, ok, pending, texts
from tests.api.workspace import agent_files as files
from tests.service.erasure.traces import NAME, dump, erase, fill, holding, left


@pytest.fixture
def filled(api, cli, reviewer, tmp_path, configure):
    configure(track_failures=True)
    return lambda: fill(api, cli, reviewer, tmp_path)


def test_every_text_column_of_every_table_is_known_to_erase():
    known = {
        (source.table, name) for source in columns.SOURCES if source.ours is None for name in source.holds
    }
    stored = {
        (table, column.name)
        for table in metadata.sorted_tables
        for column in table.c
        if not isinstance(getattr(column.type, "impl", column.type), sa.Integer | sa.Boolean | sa.TIMESTAMP)
    }
    assert sorted(f"{table.name}.{name}" for table, name in stored ^ known) == []


def test_a_name_is_erased_from_every_table_and_the_export(any_database, api, admin, cli, filled, tmp_path):
    task = filled()
    before = dump(any_database)
    # If these fail, a new table or column needs its data in `fill`.
    assert {table for (table, _), values in before.items() if not values} == set()
    may_hold = {
        (source.table.name.removeprefix("agent_memory_"), name)
        for source in columns.SOURCES
        for name, what in source.holds.items()
        if what not in ("own", "fixed") and not name.startswith("author_")
    }
    assert may_hold - holding(any_database) == set()
    assert found(admin, NAME)

    dry = erase(admin, text=NAME, dry_run=True)
    assert dump(any_database) == before
    assert set(dry["counts"]) >= {
        *("note", "forgotten note", "reworded note", "heading", "comment", "key", "proposal"),
        *(
            "run record",
            "failure",
            "conversation",
            "message",
            "file",
            "file version",
            "file name",
            "database",
        ),
        *("held change", "audit event", "task state"),
    }
    receipt = erase(admin, text=NAME)

    assert holding(any_database) == set()
    assert receipt["counts"] == dry["counts"]
    assert NAME.lower() not in str(receipt).lower()
    assert "Git" in left(receipt)
    assert erase(admin, text=NAME)["places"] == found(admin, NAME) == []
    assert_the_rest_works(admin, task)

    cli("export", tmp_path / "all.jsonl", "--with-forgotten")
    assert NAME.lower() not in (tmp_path / "all.jsonl").read_text().lower()
    # An export packs files, so it is also read back.
    kept = content(admin)
    any_database.reset()
    cli("import", tmp_path / "all.jsonl")
    assert holding(any_database) == set()
    assert content(admin) == kept


def assert_the_rest_works(admin, task):
    assert content(admin).startswith("---\nowner: [erased]\n---\n# About [erased]\n\n<!-- ask [erased] -->\n")
    assert found(admin, "tea") == []
    assert found(admin, "warehouse", B) == ["[erased] owns the warehouse."]
    [key] = ok(admin.get(f"{ETL}/keys"))["keys"]
    assert texts(admin, key=key) == ["Orders in bulk."]
    assert files.read(admin, "own.md", key=key) == b"Only for [erased].\n"
    assert files.read(admin, "wide.txt") == "[erased] in UTF-16.\r\n".encode("utf-16")
    assert files.rows(admin, "SELECT name FROM people") == [["[erased]"], ["Lee"]]
    assert contents(admin, f"about-{key}", dag_id="etl")[0] == "Who is [erased]?"
    assert ("daily", "etl") in listed(admin)
    for proposal in pending(admin):
        ok(files.decide(admin, proposal["id"]))
    assert "[erased]'s feed is at 02:00 or 03:00." in texts(admin)
    assert files.read(admin, f"people/{key}.md") == b"[erased] was here twice with [erased].\n"


def test_a_key_is_erased_with_what_it_holds_and_its_mentions(any_database, admin, filled):
    filled()
    dry = erase(admin, key=NAME, dry_run=True)
    assert [one["where"] for one in dry["places"] if one["kind"] == "key"] == [
        f"the memory of DAG 'etl', key '{NAME}'",
        f"the memory of DAG 'old', key '{NAME}'",
        f"agent 'scout', key '{NAME}'",
    ]
    assert erase(admin, key=NAME)["counts"] == dry["counts"]
    assert NAME not in str(
        dump(any_database) | {("task_state_store", "run_id"): 0, ("task_state_store", "task_id"): 0}
    )
    for owned in ("Orders in bulk", "Cleared with its DAG", "Wants a call", "Only for"):
        assert holding(any_database, owned) == set()
    assert ok(admin.get(f"{ETL}/keys"))["keys"] == []
    assert "Pays late." in texts(admin)
    assert texts(admin, B) == [f"{NAME.upper()} owns the warehouse."]


@pytest.mark.parametrize("subject", ["text", "key"])
def test_an_erase_that_is_killed_after_any_step_is_finished_by_running_it_again(
    database, admin, cli, filled, monkeypatch, tmp_path, subject
):
    filled()
    real = connections.writing
    for kills in itertools.count():
        assert kills < 100
        allowed = itertools.count()

        @contextmanager
        def dying(allowed=allowed):
            with real() as connection:
                yield connection
                if next(allowed) == 3:  # The first only writes the audit event.
                    raise Unavailable("The process is gone, and nothing was changed.")

        with monkeypatch.context() as patch:
            patch.setattr(connections, "writing", dying)
            response = admin.post(f"{B}/erase", json={subject: NAME})
        if response.is_success:
            break
        assert response.json()["message"].startswith("The erase stopped partway. Run it again")
        assert "Pays late." in texts(admin)
        [path] = files.paths(admin, prefix="people/")
        assert b"was here twice" in files.read(admin, path)
    assert kills > 10
    # A key's case counts, so the note that shouts the name stays.
    assert holding(database) <= (
        set() if subject == "text" else {("entry", "raw"), ("entry", "text"), ("vector", "embedding")}
    )
    cli("export", tmp_path / "all.jsonl")
    database.reset()
    cli("import", tmp_path / "all.jsonl")
    assert files.rows(admin, "SELECT count(*) FROM people") == [[2]]
