"""Shared memories on the command line, and in exports."""

from datetime import UTC, datetime

import pytest

from tests.api.failing import fail
from tests.api.memory import ETL, ok, remember
from tests.api.test_shared import NEW, NOTE, S
from tests.harness.api import create_dag

IN_IT = ("--shared", "warehouse")


@pytest.fixture
def warehouse(cli):
    cli("shared", "access", "warehouse", "--dags", "etl", "sales_*")
    cli("add", NOTE, *IN_IT)


def texts(cli, *scope):
    return [note["text"] for note in cli("show", *scope)]


def test_access_changes_only_the_settings_that_are_given(cli, warehouse, configure):
    configure("core", multi_team=True)
    create_dag("sales_daily", team="sales")
    cli("shared", "access", "warehouse", "--write", "direct")
    cli("shared", "access", "warehouse", "--team", "sales")
    [shown] = cli("shared", "access", "warehouse")
    assert [shown[name] for name in ("admitted_dags", "team", "write", "matching_dags")] == [
        ["etl", "sales_*"],
        "sales",
        "direct",
        ["sales_daily"],
    ]
    assert cli("shared", "access", "warehouse", "--no-team")[0]["team"] is None


def test_note_commands_and_clean_work_on_it(api, cli, warehouse):
    cli("add", NEW, "--replaces", NOTE, *IN_IT)
    remember(api.task(), "For it.", S)
    remember(api.task(), "For the DAG.", review=True)
    assert [one["text"] for one in cli("proposals", "list", *IN_IT)] == ["For it."]
    assert ([one["text"] for one in cli("search", "closes", *IN_IT)], texts(cli)) == ([NEW], [])
    assert [one["shared"] for one in cli("list")] == [None, "warehouse", None]
    cli("clean", "--before", datetime.now(UTC).isoformat())
    assert [one["action"] for one in cli("history", *IN_IT)] == ["replace"]


def test_mistakes_are_refused(cli, warehouse, tmp_path):
    (tmp_path / "notes.md").write_text("- A note.\n")
    for arguments, cause in (
        (("add", NEW, "--shared", "typo"), "no shared memory 'typo'"),
        (("import", tmp_path / "notes.md", "--shared", "typo", "--dry-run"), "no shared memory 'typo'"),
        (("export", tmp_path / "out", "--shared", "typo"), "no shared memory 'typo'"),
        (("shared", "access", "typo"), "no shared memory 'typo'"),
        (("show", *IN_IT, "-d", "etl"), "belongs to no DAG"),
        (("shared", "delete", "warehouse"), "--yes"),
    ):
        with pytest.raises(SystemExit, match=cause):
            cli(*arguments)
    assert [(one["name"], one["note_count"]) for one in cli("shared", "list")] == [("warehouse", "1")]


def test_an_export_restores_it_with_its_access_history_and_proposals(api, cli, warehouse, tmp_path):
    remember(api.task(), NEW, S)
    cli("shared", "access", "empty", "--write", "direct")
    cli("export", tmp_path / "all")
    for name in ("warehouse", "empty"):
        cli("shared", "delete", name, "--yes")
    cli("import", tmp_path / "all", "--dry-run")
    assert cli("shared", "list") == []
    cli("import", tmp_path / "all")
    assert [(one["name"], one["admitted_dags"], one["write"]) for one in cli("shared", "list")] == [
        ("empty", [], "direct"),
        ("warehouse", ["etl", "sales_*"], "review"),
    ]
    assert (texts(cli, *IN_IT), texts(cli)) == ([NOTE], [])
    assert [one["action"] for one in cli("history", *IN_IT)] == ["import", "remember"]
    assert [(one["shared"], one["text"]) for one in cli("proposals", "list")] == [("warehouse", NEW)]


def test_an_import_admits_no_dag_unless_it_may_overwrite(cli, warehouse, tmp_path):
    cli("export", tmp_path / "all")
    cli("shared", "access", "warehouse", "--dags")
    for flags, admitted in (((), []), (("--overwrite",), ["etl", "sales_*"])):
        cli("import", tmp_path / "all", *flags)
        assert cli("shared", "list")[0]["admitted_dags"] == admitted


def test_an_export_of_it_and_of_a_dag_hold_nothing_of_each_other(api, cli, warehouse, tmp_path, configure):
    configure(track_failures=True)
    fail(api)
    remember(task := api.task(), "Of the DAG.", ETL)
    ok(task.post(f"{ETL}/search", json={"q": "DAG"}))  # Now it has a time of last use.
    cli("add", "Global.")
    cli("export", tmp_path / "shared", *IN_IT)
    cli("export", tmp_path / "dag", "-d", "etl")
    assert "warehouse" not in (tmp_path / "dag").read_text()
    header, access, notes, end = (tmp_path / "shared").read_text().splitlines(keepends=True)
    assert ("sales_*" in access, NOTE in notes) == (True, True)
    (tmp_path / "cut").write_text(header + notes + end)
    with pytest.raises(SystemExit, match=r"Nothing was imported\. The export lacks the access settings"):
        cli("import", tmp_path / "cut")
