"""A proposal that holds several changes to one scope."""

from datetime import UTC, datetime, timedelta

import pytest

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Task
from airflow_agent_memory.service.notes.planning import Draft
from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    history,
    notes,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)
from tests.cli.conftest import cli  # noqa: F401
from tests.harness.proposals import propose_changes
from tests.ui.conftest import ui  # noqa: F401

BEFORE = ["Owner is Ann.", "Ann owns Quince.", "Use UTC."]
AFTER = ["Owner is Bo.", "Use UTC.", "Pay in yen.", "Close on Fridays."]
CHANGES = [
    ("Owner is Ann.", Draft("Owner is Bo.")),
    ("Ann owns Quince.", None),
    (None, Draft("Pay in yen.", expires_at=datetime(2090, 1, 1, tzinfo=UTC))),
    (None, Draft("Close on Fridays.")),
]
TASK = Task("ti", Author(dag_id="etl", run_id="run_1", task_id="tidy", try_number=1), counts_writes=False)


@pytest.fixture
def admin(api):
    client = api("admin")
    put(client, "".join(f"- {text}\n" for text in BEFORE))
    return client


def propose(changes=CHANGES):
    return propose_changes(TASK, Scope("etl"), changes)


def approve(client, proposal, **body):
    return client.post(f"{B}/proposals/{proposal.id}/approve", json=body)


def test_the_changes_are_approved_as_one_revision_and_undone_together(any_database, admin):
    proposal, revisions = propose(), len(history(admin))
    [listed] = pending(admin)
    assert [one["action"] for one in listed["changes"]] == ["replace", "forget", "add", "add"]
    assert (listed["text"], listed["old_text"], texts(admin)) == ("Owner is Bo.", "Owner is Ann.", BEFORE)
    approved = ok(approve(admin, proposal))
    assert (texts(admin), len(history(admin))) == (AFTER, revisions + 1)
    assert [one["note_id"] for one in approved["changes"][2:]] == [note["id"] for note in notes(admin)[2:]]
    ok(admin.post(f"{ETL}/runs/run_1/undo"))
    assert texts(admin) == BEFORE


def test_one_stale_change_refuses_them_all_and_they_cannot_be_edited_or_moved(admin):
    proposal = propose()
    refused(approve(admin, proposal, text="Other."), 400, "several changes")
    refused(approve(admin, proposal, scope={"dag_id": None}), 400, "several changes")
    stale = remember(admin, "Cy owns Quince.", replaces="Ann owns Quince.")
    refused(approve(admin, proposal), 409, stale["id"])
    assert (texts(admin), len(pending(admin))) == (["Owner is Ann.", "Cy owns Quince.", "Use UTC."], 1)


def test_a_repeat_in_any_order_is_the_same_proposal_and_stays_rejected(admin):
    proposal, later = propose(), datetime(2091, 1, 1, tzinfo=UTC)
    repeat = propose([CHANGES[3], (None, Draft("Pay in yen.", expires_at=later)), *CHANGES[:2]])
    assert (repeat.id, repeat.changes[2].expires_at) == (proposal.id, later)
    ok(admin.post(f"{B}/proposals/{proposal.id}/reject"))
    assert (propose().status, propose(CHANGES[:2]).status) == ("rejected", "pending")


@pytest.mark.parametrize("decision", [None, "approve", "reject"])
def test_purging_a_note_reaches_a_later_change(database, admin, decision):
    proposal = propose()
    if decision:
        ok(admin.post(f"{B}/proposals/{proposal.id}/{decision}"))
    ok(admin.delete(f"{ETL}/notes/{proposal.changes[1].note_id}", params={"purge": True}))
    assert (stored_anywhere(database, "Quince"), pending(admin)) == ([], [])


def test_purging_the_proposal_erases_every_change(database, admin):
    ok(admin.delete(f"{ETL}/notes/{propose().id}", params={"purge": True}))
    assert (stored_anywhere(database, "Fridays"), propose().status) == ([], "rejected")


def test_the_page_and_the_command_show_every_change(ui, admin, cli):  # noqa: F811
    propose()
    page, table = (
        ui("admin").page("review"),
        cli("proposals", "list", output="plain"),
    )
    assert "Make 4 changes to" in page
    assert "Approve as Edited" not in page
    for text in ("Ann owns Quince.", "Pay in yen.", "Close on Fridays."):
        assert text in page
        assert text in table
    assert cli("proposals", "list")[0]["changes"][3]["text"] == "Close on Fridays."


def test_export_import_move_and_clean_cover_every_change(database, admin, cli, tmp_path, monkeypatch):  # noqa: F811
    proposal, export = propose(), tmp_path / "memory.jsonl"
    before = pending(admin)
    cli("export", export)
    with database.engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM agent_memory_proposal")
    (tmp_path / "bad.jsonl").write_text(export.read_text().replace("Fridays", AWS_KEY))
    with pytest.raises(SystemExit, match="AWS"):
        cli("import", tmp_path / "bad.jsonl")
    cli("import", export)
    assert pending(admin) == before

    cli("move", "etl", "billing")
    cli("proposals", "approve", proposal.id)
    assert texts(admin, f"{B}/dags/billing") == AFTER

    next_year = clock.now() + timedelta(days=365)
    monkeypatch.setattr(clock, "now", lambda: next_year)
    cli("clean", "--keep-days", 1)
    assert "agent_memory_proposal" not in stored_anywhere(database, "Fridays")
