import pytest

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents
from tests.sync.repositories import ETL, ORDERS, Reviewer


def test_unconfigured_sync_says_what_to_set(cli):
    with pytest.raises(SystemExit, match="git_url"):
        cli("sync", "status")


def test_a_conflict_is_found_shown_and_settled(cli, configure, tmp_path):
    reviewer = Reviewer(tmp_path)
    configure(git_url=reviewer.origin)
    reviewer.push({ETL: "- The limit is 10.\n"})
    assert cli("sync", "pull") == [{"path": ETL, "outcome": "pulled", "message": None}]
    documents.put(Trusted("admin"), Scope("etl"), "- The limit is 20.\n")
    reviewer.push({ETL: "- The limit is 30.\n"})

    for arguments in (["pull"], ["resolve", ETL]):
        with pytest.raises(SystemExit, match="--keep live"):
            cli("sync", *arguments)
    with pytest.raises(SystemExit, match="a conflict stands"):
        cli("sync", "publish")
    assert cli("sync", "status")[0]["status"] == "conflict"
    shown = cli("sync", "diff", ETL, output="table")
    assert "-- The limit is 30.\n+- The limit is 20.\n" in shown
    assert "base: The limit is 10." in shown

    (tmp_path / "settled.md").write_text(ORDERS, encoding="utf-16")
    cli("sync", "resolve", ETL, "--file", tmp_path / "settled.md")
    cli("sync", "publish", ETL)
    assert reviewer.read(ETL) == ORDERS
    assert cli("sync", "discard") == []


def test_a_pull_names_a_branch_that_does_not_exist(cli, configure, tmp_path):
    from airflow_agent_memory import sync

    configure(git_url=Reviewer(tmp_path).origin, git_branch="mian")
    assert cli("sync", "pull", output="table") == ""
    assert "no branch 'mian'" in sync.status(Trusted("admin"), 1).last_sync.message
