"""Commands that cover many notes or proposals at once."""

import io

import pytest

from tests.api.memory import B, pending, remember, texts


@pytest.fixture
def filled(cli):
    cli("add", "Quillfeather owns the warehouse.")
    cli("add", "The warehouse closes at six.", "-d", "etl")
    cli("add", "Ships to the north warehouse.", "-d", "etl", "-k", "acme")
    cli("add", "Pays late.", "-d", "billing", "-k", "globex")


@pytest.fixture
def proposed(api):
    wanted = (("etl", "Refunds are slow."), ("etl", "Use the replica."), ("billing", "Round to cents."))
    return [
        remember(api.task(dag_id, task_id=f"t{at}"), text, f"{B}/dags/{dag_id}", review=True)["id"]
        for at, (dag_id, text) in enumerate(wanted)
    ]


def test_keys_are_listed_for_one_dag_or_all(cli, filled):
    assert [(one["dag_id"], one["key"]) for one in cli("keys")] == [("billing", "globex"), ("etl", "acme")]
    assert [(one["key"], one["note_count"]) for one in cli("keys", "-d", "etl")] == [("acme", "1")]


def test_a_search_of_all_memory_says_where_each_note_is(cli, filled):
    found = {(one["dag_id"], one["key"]) for one in cli("search", "warehouse", "--all")}
    assert found == {(None, None), ("etl", None), ("etl", "acme")}
    with pytest.raises(SystemExit, match="Leave out the scope"):
        cli("search", "warehouse", "--all", "-d", "etl")


def test_a_clear_needs_a_yes_and_covers_the_dags_keys(cli, filled):
    with pytest.raises(SystemExit, match="Nothing was changed"):
        cli("clear", "-d", "etl")
    [outcome] = cli("clear", "-d", "etl", "--yes")
    assert (outcome["notes"], outcome["keys"]) == ("1", "1")
    assert [one["text"] for one in cli("search", "warehouse", "--all")] == [
        "Quillfeather owns the warehouse."
    ]


def test_one_refusal_does_not_stop_the_other_decisions(api, cli, proposed):
    cli("proposals", "reject", proposed[0], "--reason", "Not true.")
    with pytest.raises(SystemExit, match="1 of 2 were not decided"):
        cli("proposals", "approve", *proposed[:2])
    assert texts(api("admin")) == ["Use the replica."]


def test_all_proposals_of_a_scope_are_decided_and_no_others(api, cli, proposed):
    with pytest.raises(SystemExit, match="Nothing was changed"):
        cli("proposals", "approve-all")
    assert len(cli("proposals", "approve-all", "-d", "etl", "--yes")) == 2
    assert [one["id"] for one in pending(api("admin"))] == proposed[2:]
    assert cli("proposals", "reject-all", "--yes") == [{"id": proposed[2], "status": "rejected"}]


def test_an_erase_lists_first_and_can_take_the_text_from_standard_input(api, cli, filled, monkeypatch):
    with pytest.raises(SystemExit, match="Add --dry-run"):
        cli("erase", "--text", "Quillfeather")
    rows = cli("erase", "--text", "Quillfeather", "--dry-run")
    assert [one["kind"] for one in rows if one["outcome"] == "found"] == ["note"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Quillfeather\r\n")))
    rows = cli("erase", "--text", "-", "--yes")
    assert "Git" in [one["where"] for one in rows if one["outcome"] == "not reached"]
    assert texts(api("admin"), B) == ["[erased] owns the warehouse."]


def test_a_key_from_standard_input_loses_its_line_ending(cli, filled, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"acme\r\n")))
    cli("erase", "--key", "-", "--yes")
    assert [one["key"] for one in cli("keys")] == ["globex"]
