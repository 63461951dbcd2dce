"""Taking back a clear or a run, and what is kept of a decision on a proposal."""

from datetime import UTC, datetime

import pytest

from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    forget,
    history,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)
from tests.cli.conftest import cli  # noqa: F401

DOCUMENT = "# Billing\n\n1. Pause.\n2. Reload.\n\n<!-- Checked. -->\n"
SOUL = f"{B}/agents/scout/files/SOUL.md"


def clear(admin, **params):
    ok(admin.delete(ETL, params=params))
    return history(admin, **params)[0]["id"]


def undo_clear(admin, revision):
    return ok(admin.post(f"{ETL}/history/{revision}/undo"))


def undo_run(admin):
    return ok(admin.post(f"{ETL}/runs/run_1/undo"))


def rejected(admin, **params):
    return ok(admin.get(f"{B}/proposals", params={"status": "rejected", **params}))["proposals"]


def test_rolling_a_dag_back_restores_the_partitions_that_were_cleared_with_it(any_database, admin):
    before = put(admin, "- Own.\n")
    for key in ("acme", "globex", "alone"):
        put(admin, DOCUMENT, key=key)
    clear(admin, key="alone")
    cleared = clear(admin)
    ok(admin.post(f"{ETL}/rollback", json={"revision": cleared}))
    assert content(admin, key="acme") == ""
    ok(admin.post(f"{ETL}/rollback", json={"revision": before}))
    found = [content(admin, key=key) for key in ("acme", "globex", "alone")]
    assert (texts(admin), found) == (["Own."], [DOCUMENT, DOCUMENT, ""])


def test_a_clear_of_only_keyed_notes_is_undone_once_and_keeps_later_notes(admin):
    for key in ("acme", "globex"):
        remember(admin, "Old.", key=key)
    cleared = clear(admin)
    remember(admin, "New.", key="acme")
    assert undo_clear(admin, cleared) == {"notes": 2, "partitions": 2}
    ok(admin.post(f"{ETL}/forget", params={"key": "globex"}, json={"note": "Old."}))
    assert undo_clear(admin, cleared) == {"notes": 0, "partitions": 0}
    assert (texts(admin, key="acme"), texts(admin, key="globex")) == (["New.", "Old."], [])


def test_undoing_one_clear_leaves_another(admin):
    clears = []
    for text in ("First.", "Second.", "Third."):
        remember(admin, text, key="acme")
        clears.append(clear(admin))
    undo_clear(admin, clears[1])
    assert texts(admin, key="acme") == ["Second."]


def test_only_a_clear_is_undone_and_only_by_a_person_who_may_change_the_scope(api, admin, task):
    saved = put(admin, "- Own.\n")
    refused(admin.post(f"{ETL}/history/{saved}/undo"), 400, "not a clear")
    cleared = clear(admin)
    for client in (task, api("viewer")):
        refused(client.post(f"{ETL}/history/{cleared}/undo"), 403)


def test_undo_keeps_a_note_that_a_person_also_added(any_database, admin, task):
    for text in ("Goes.", "Stays."):
        remember(task, text)
    for _ in range(2):
        assert remember(admin, "Stays.")["outcome"] == "existing"
    assert [one["action"] for one in history(admin)] == ["confirm", "remember", "remember"]
    assert [one["text"] for one in undo_run(admin)["overtaken"]] == texts(admin) == ["Stays."]


def test_a_person_who_added_the_earlier_wording_does_not_keep_a_runs_correction(api, admin, task):
    remember(api.task("etl", run_id="run_0"), "Owner: Ann")
    remember(admin, "Owner: Ann")
    remember(task, "Owner: Bo", replaces="Owner: Ann")
    undo_run(admin)
    assert texts(admin) == ["Owner: Ann"]


def test_a_withdrawn_proposal_stays_in_its_runs_record_until_clean(api, admin, task, cli):  # noqa: F811
    admin.put(SOUL, content="Be brief.").raise_for_status()
    later = api.task("etl", run_id="run_2")

    def propose(client):
        client.put(SOUL, content="Be kind.").raise_for_status()
        return remember(client, "One.", review=True)["id"]

    def statuses():
        (record,) = ok(admin.get(f"{ETL}/runs/run_1"))["tries"]
        return [one["status"] for one in record["proposed"] + record["files_proposed"]]

    first = propose(task)
    undo_run(admin)
    refused(admin.post(f"{B}/proposals/{first}/approve"), 404, "withdrawn")
    propose(later)
    assert (statuses(), len(pending(admin))) == (["withdrawn", "withdrawn"], 2)
    cli("clean", "--before", datetime.now(UTC).isoformat())
    assert len(pending(admin)) == 2
    refused(admin.post(f"{B}/proposals/{first}/approve"), 404, "no proposal")


def test_a_rewording_with_the_text_that_was_read_does_not_replace_a_later_one(admin, task):
    remember(admin, "Owner: Ann")
    approve = f"{B}/proposals/{remember(task, 'Owner: Bo', replaces='Owner: Ann', review=True)['id']}/approve"
    remember(admin, "Owner: Cy", replaces="Owner: Ann")
    refused(admin.post(approve, json={"text": "Owner: Bob", "old_text": "Owner: Ann"}), 409, "changed")
    forget(admin, "Owner: Cy")
    refused(admin.post(approve, json={"text": "Owner: Bob", "old_text": "Owner: Cy"}), 409, "forgot")
    ok(admin.post(approve, json={"text": "Owner: Bob", "old_text": ""}))
    assert texts(admin) == ["Owner: Bob"]


def test_rejections_are_listed_newest_first_with_their_reasons(any_database, api, admin, task):
    admin.put(SOUL, content="Be brief.").raise_for_status()
    remember(task, "One.", key="acme", review=True)
    task.put(SOUL, content="Be kind.").raise_for_status()
    remember(task, "Two.", B)
    for one, body in zip(pending(admin), ({"reason": "Untrue."}, {"reason": " Vague. "}, None), strict=True):
        ok(admin.post(f"{B}/proposals/{one['id']}/reject", json=body))
    assert [one["reason"] for one in rejected(admin)] == [None, "Vague.", "Untrue."]
    assert [one["reason"] for one in rejected(admin, limit=1, offset=1)] == ["Vague."]
    assert [one["text"] for one in rejected(api("viewer"))] == ["One."]
    assert [len(rejected(admin, dag_id="etl", key=key)) for key in ("acme", "globex")] == [1, 0]


@pytest.mark.parametrize(("reason", "status"), [(AWS_KEY, 400), ("x" * 1001, 413), ("\0", 400)])
def test_a_reason_that_cannot_be_kept_leaves_the_proposal_waiting(admin, task, reason, status):
    proposal = remember(task, "One.", review=True)["id"]
    refused(admin.post(f"{B}/proposals/{proposal}/reject", json={"reason": reason}), status, "reason")
    assert len(pending(admin)) == 1


def test_a_reason_is_exported_and_purged_with_its_proposal(database, api, task, cli, tmp_path):  # noqa: F811
    proposal = remember(task, "One.", review=True)["id"]
    cli("proposals", "reject", proposal, "--reason", "Quince said no.")
    cli("export", str(tmp_path / "all.jsonl"))
    database.reset()
    cli("import", str(tmp_path / "all.jsonl"))
    assert [one["reason"] for one in cli("proposals", "list", "--rejected")] == ["Quince said no."]
    ok(api("admin").delete(f"{ETL}/notes/{proposal}", params={"purge": True}))
    assert stored_anywhere(database, "Quince") == []
