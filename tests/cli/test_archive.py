"""Exports as snapshots, imports in steps, and changes that go from one installation to another."""

import json
from collections import Counter
from itertools import count

import pytest

from airflow_agent_memory.service.upkeep import archive
from airflow_agent_memory.service.upkeep.archive import scope_import, workspace
from airflow_agent_memory.service.upkeep.archive.context import ExportOptions
from tests.api.conversing import talk
from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    forget,
    history,
    load,
    notes,
    ok,
    put,
    remember,
    stored_anywhere,
    texts,
)
from tests.api.workspace.agent_files import A, read, save, versions
from tests.cli.interrupting import Kill, before_each_transaction


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture
def export(tmp_path):
    return tmp_path / "memory.jsonl"


def test_an_export_is_one_snapshot_and_keeps_no_writer_waiting(cli, api, admin, any_database, export):
    remember(admin, "Global.", B)
    remember(admin, "Before.")
    lines = archive.export(Counter(), ExportOptions())
    start = next(lines) + next(lines)
    remember(admin, "After.", replaces="Before.")
    talk(api.task("etl"), "The agent's first use.")
    export.write_text(start + "".join(lines))
    assert [json.loads(line).get("type") for line in export.open()] == [None, "scope", "scope", "end"]
    any_database.reset()
    cli("import", export)
    assert texts(admin) == ["Before."]


def without_checksums(export):
    records = [json.loads(line) for line in export.read_text().splitlines()]
    export.write_text(
        "\n".join(json.dumps({k: v for k, v in one.items() if k != "checksum"}) for one in records)
    )


def test_a_note_and_its_heading_are_not_read_as_a_label_and_a_password(cli, admin, database, export):
    put(admin, "## Oracle19c\n\n- The log stops at Enter password:\n")
    cli("export", export)
    without_checksums(export)
    database.reset()
    cli("import", export)
    assert texts(admin) == ["The log stops at Enter password:"]


def test_what_other_settings_accepted_imports_unless_the_export_was_edited(
    cli, admin, database, export, configure
):
    configure(secret_allow_patterns=AWS_KEY)
    put(admin, f"- The example is {AWS_KEY}\n- Two.\n")
    cli("export", export)
    configure(secret_allow_patterns="", max_scope_notes=1)
    database.reset()
    cli("import", export)
    assert len(texts(admin)) == 2
    without_checksums(export)
    database.reset()
    with pytest.raises(SystemExit, match=r"AWS.*--trust"):
        cli("import", export)
    cli("import", export, "--trust")
    assert len(texts(admin)) == 2


def test_a_narrowed_export_has_no_customers_chats_or_other_dags(cli, api, admin, export):
    task = api.task("etl")
    remember(task, "Old wording.", evidence={"source": "tool", "quote": "Quoted"})
    remember(task, "Use UTC.", replaces="Old wording.", evidence={"source": "tool", "quote": "Quoted"})
    remember(task, "Pays late.", key="acme")
    remember(task, "Proposed.", review=True)
    remember(admin, "Elsewhere.", f"{B}/dags/other")
    remember(admin, "Everywhere.", B)
    talk(task, "Chatted.")
    words = {
        "Use UTC",
        "Old wording",
        "Quoted",
        "acme",
        "Proposed",
        "Elsewhere",
        "Everywhere",
        "Chatted",
        '"try"',
    }

    def exported(*flags):
        cli("export", export, *flags)
        return {word for word in words if word in export.read_text()}

    assert exported() == words
    assert exported("-d", "etl") == words - {"Elsewhere", "Everywhere", "Chatted"}
    assert exported("--notes-only") == {"Use UTC", "Elsewhere", "Everywhere"}
    assert exported("--notes-only", "--with-keys", "-d", "etl", "-d", "other") == {
        "Use UTC",
        "acme",
        "Elsewhere",
    }
    with pytest.raises(SystemExit, match="'elt' has no memory"):
        exported("-d", "elt")


@pytest.mark.parametrize("flags", [[], ["--notes-only"], ["--with-forgotten"]])
def test_changes_in_staging_reach_production_or_are_reported(cli, admin, database, tmp_path, flags):
    first, second = tmp_path / "first", tmp_path / "second"
    put(admin, "# Feeds\n\n- Owner is A.\n- Obsolete.\n- Port 1.\n- Zone X.\n- Unwanted.\n")
    cli("export", first, *flags)
    remember(admin, "Owner is B.", replaces="Owner is A.")
    remember(admin, "Port 2.", replaces="Port 1.")
    forget(admin, "Obsolete.")
    put(admin, content(admin).replace("- Zone", "- Brand new.\n- Zone"))
    cli("export", second, *flags)

    database.reset()
    cli("import", first)
    remember(admin, "Port 3.", replaces="Port 1.")
    remember(admin, "Zone Y.", replaces="Zone X.")
    forget(admin, "Unwanted.")
    ok(admin.patch(f"{ETL}/notes/{notes(admin)[0]['id']}", json={"pinned": True}))
    before = content(admin)
    [expected] = cli("import", second, "--dry-run")
    assert content(admin) == before
    assert cli("import", second) == [expected]
    counted = ("notes", "notes_updated", "notes_removed", "conflicts", "kept_as_changed_here")
    assert [expected[name] for name in counted] == ["1", "1", "1", "1", "2"]
    for older in (second, first):
        cli("import", older)
        assert texts(admin) == ["Owner is B.", "Port 3.", "Brand new.", "Zone Y."]
    assert notes(admin)[0]["pinned"]
    cli("import", second, "--overwrite")
    assert texts(admin) == ["Owner is B.", "Port 2.", "Brand new.", "Zone X.", "Unwanted."]


def test_a_changed_file_arrives_unless_it_was_changed_here_too(cli, admin, database, tmp_path):
    for name in ("first", "second"):
        for path in ("SOUL.md", "PURPOSE.md"):
            save(admin, path, name)
        cli("export", tmp_path / name)
    database.reset()
    cli("import", tmp_path / "first")
    save(admin, "PURPOSE.md", "ours")
    assert cli("import", tmp_path / "second")[0]["conflicts"] == "1"
    assert (read(admin, "SOUL.md"), read(admin, "PURPOSE.md")) == (b"second", b"ours")


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(scope_import, "_REVISIONS_AT_ONCE", 2)
    monkeypatch.setattr(scope_import, "_ENTRIES_AT_ONCE", 2)
    monkeypatch.setattr(workspace, "_VERSIONS_AT_ONCE", 2)


def before_transaction(monkeypatch, number, act):
    """Call ``act`` before the import's transaction with that number, from 0."""
    before_each_transaction(monkeypatch, lambda current: current == number + 1 and act())


def kill():
    raise Kill


def test_an_import_killed_between_any_transactions_shows_no_half_and_can_be_repeated(
    cli, api, admin, any_database, export, small_steps
):
    task = api.task("etl")
    remember(task, "Owner is 0.")
    for number in (1, 2):
        load(task)
        remember(task, f"Owner is {number}.", replaces=f"Owner is {number - 1}.")
    for text in ("a" * 20_000, "a" * 40_000, "b"):
        save(task, "log.md", text)
    talk(task, "Hello.")
    cli("export", export)
    any_database.reset()
    # Each attempt gets one transaction further than the last, and starts from what that left.
    for number in count():
        with pytest.MonkeyPatch.context() as patch:
            before_transaction(patch, number, kill)
            try:
                cli("import", export)
                break
            except Kill:
                assert texts(admin) in ([], ["Owner is 2."])
                assert admin.get(A).status_code == 404 or read(admin, "log.md") == b"b"
                assert {row["name"] for row in cli("agents", "list")} <= {"scout"}
    assert number > 5
    assert [one["action"] for one in history(admin)] == ["import", "replace", "replace", "remember"]
    assert [len(read(admin, "log.md", version=one["id"])) for one in versions(admin)] == [1, 40_000, 20_000]
    [attempt] = ok(admin.get(f"{ETL}/runs/run_1"))["tries"]
    assert [one["notes"][0]["text"] for one in attempt["loaded"]] == ["Owner is 0.", "Owner is 1."]
    assert stored_anywhere(any_database, ".agent_memory.import") == []


@pytest.fixture
def long_history(cli, admin, database, export, small_steps):
    for number in range(3):
        remember(admin, f"Fact {number}.")
    cli("export", export)
    database.reset()


def test_a_note_written_during_a_restore_stays(cli, admin, database, export, long_history, monkeypatch):
    before_transaction(monkeypatch, 3, lambda: remember(admin, "Meanwhile."))
    cli("import", export)
    assert texts(admin) == ["Meanwhile.", "Fact 0.", "Fact 1.", "Fact 2."]
    assert stored_anywhere(database, ".agent_memory.import") == []


def test_a_note_written_while_a_merge_is_planned_stays(cli, admin, export, long_history, monkeypatch):
    remember(admin, "Earlier.")
    before_transaction(monkeypatch, 0, lambda: remember(admin, "Meanwhile."))
    cli("import", export)
    assert texts(admin) == ["Earlier.", "Meanwhile.", "Fact 0.", "Fact 1.", "Fact 2."]


def test_clean_drops_what_a_killed_import_left(cli, database, export, long_history, monkeypatch):
    before_transaction(monkeypatch, 5, kill)
    with pytest.raises(Kill):
        cli("import", export)
    assert stored_anywhere(database, "Fact") == ["agent_memory_entry"]
    cli("clean", "--keep-days", 90)
    assert stored_anywhere(database, "Fact") == []
