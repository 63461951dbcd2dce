"""Quotes, held changes and moved proposals on the command line."""

import pytest

from tests.api.memory import AWS_KEY, B, forget, remember, stored_anywhere, texts
from tests.api.workspace.agent_files import chunk_bytes, save


def said(quote):
    return {"source": "tool", "quote": quote}


def test_an_export_carries_quotes_but_not_those_of_forgotten_notes(cli, api, database, tmp_path):
    task, export, gone = api.task("etl"), tmp_path / "memory.jsonl", "Dana lives at 12 Quince Lane."
    remember(task, gone, evidence=said("her home is on Quince Lane"))
    remember(task, "Ship by post.", evidence=said(f"{gone} Post works."))
    remember(task, "Use UTC.", B, evidence=said("All times are UTC"))
    forget(task, gone, evidence=said("She left Quince Lane"))
    cli("export", export)
    assert "Quince" not in export.read_text()

    database.reset()
    (tmp_path / "leaky.jsonl").write_text(export.read_text().replace("Post works", AWS_KEY))
    with pytest.raises(SystemExit, match="The quote of revision"):
        cli("import", tmp_path / "leaky.jsonl")
    cli("import", export)
    cli("move", "etl", "renamed")
    [quote] = [row["evidence"] for row in cli("history", "-d", "renamed") if row["evidence"]]
    assert quote.endswith("Post works.")
    assert cli("proposals", "list")[0]["evidence"] == "tool: All times are UTC"


def test_approve_moves_a_proposal_to_one_named_scope(cli, api):
    proposal = remember(api.task("etl"), "Use UTC.", B)["id"]
    with pytest.raises(SystemExit, match="Name one scope"):
        cli("proposals", "approve", proposal, "--to-key", "acme")
    cli("proposals", "approve", proposal, "--to-dag-id", "etl", "--to-key", "acme")
    assert texts(api("admin"), key="acme") == ["Use UTC."]


def test_clean_drops_what_a_killed_task_held(cli, api, database):
    task = api.task("etl")
    remember(task, "Left behind.", hold="run")
    save(task, "a.md", "Left behind", params={"hold": "run"})
    assert {"kind": "held_changes", "dropped": "0"} in as_text(cli("clean", "--keep-days", 1))
    assert {"kind": "held_changes", "dropped": "2"} in as_text(cli("clean", "--keep-days", 0))
    assert (stored_anywhere(database, "Left behind"), chunk_bytes(database)) == ([], 0)


def as_text(rows):
    return [{name: str(value) for name, value in row.items()} for row in rows]
