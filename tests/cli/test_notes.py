from contextlib import redirect_stderr
from io import StringIO

import pytest
import yaml

from tests.api.memory import AWS_KEY, B, remember


def column(rows, name):
    return [row[name] for row in rows]


def test_notes_are_added_searched_forgotten_and_rolled_back(cli):
    cli("add", "Orders arrive late.", "-d", "etl", "--pinned")
    (note,) = cli("add", "Refunds are in euros.", "-d", "etl")
    assert column(cli("search", "refund", "-d", "etl"), "id") == [note["id"]]
    cli("forget", note["id"], "-d", "etl")
    assert cli("show", "-d", "etl", "--markdown", output="plain") == "- Orders arrive late.\n"

    revisions = cli("history", "-d", "etl")
    assert column(revisions, "diff")[:2] == ["-- Refunds are in euros.", "+- Refunds are in euros."]
    assert len(cli("show", "-d", "etl", "--as-of", revisions[1]["created_at"])) == 2
    cli("rollback", revisions[1]["id"], "-d", "etl")
    assert column(cli("show", "-d", "etl"), "pinned") == ["True", "False"]
    cli("forget", note["id"], "-d", "etl", "--purge")
    assert "Refunds" not in str(cli("history", "-d", "etl"))
    assert [(row["dag_id"], row["note_count"]) for row in cli("list")] == [(None, "0"), ("etl", "1")]


def test_text_stays_text_in_every_output_format(cli):
    text = "[/red] :smile: \x1b[2J done"
    cli("add", text)
    assert cli("show")[0]["text"] == yaml.safe_load(cli("show", output="yaml"))[0]["text"] == text
    for output in ("table", "plain"):
        assert "[/red] :smile: \\x1b[2J done" in cli("show", output=output)


def test_proposals_are_reviewed_and_a_run_is_undone(cli, api):
    task = api.task("etl")
    remember(task, "Direct.")
    good, bad = (remember(task, text, B)["id"] for text in ("Good.", "Bad."))
    assert column(cli("proposals", "list"), "id") == [good, bad]
    cli("proposals", "approve", good, "--text", "Better.")
    cli("proposals", "reject", bad)
    assert column(cli("show"), "text") == ["Better."]
    assert column(cli("undo", "etl", "run_1"), "text") == ["Better.", "Direct."]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["add", AWS_KEY], "line 1"),
        (["show", "--key", "acme"], "name a DAG"),
        (["forget", "nothing"], "No note"),
        (["import", "missing.md"], "missing.md cannot be read"),
        (["export", "missing/all.jsonl"], "cannot be written"),
        (["clean"], "--keep-days"),
        (["move", "old", "new"], "has no memory"),
    ],
)
def test_a_refusal_is_one_line_and_a_failing_exit(cli, arguments, words):
    with pytest.raises(SystemExit, match=words):
        cli(*arguments)


@pytest.mark.parametrize(("dag_id", "is_known"), [("etl", True), ("elt", False)])
def test_adding_to_a_dag_that_airflow_does_not_know_warns(cli, dag_id, is_known):
    from tests.harness.api import create_dag

    create_dag("etl")
    with redirect_stderr(StringIO()) as warnings:
        cli("add", "A note.", "-d", dag_id)
    assert ("knows no DAG" not in warnings.getvalue()) == is_known


def test_add_puts_a_note_under_the_heading_given(cli):
    cli("add", "Pays in euros.", "-d", "etl", "--heading", "Customers > Acme")
    assert [note["heading"] for note in cli("show", "-d", "etl")] == ["Customers > Acme"]
