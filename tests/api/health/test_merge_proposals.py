"""A merge as one proposal."""

import pytest

from tests.api.health.checkup import EARLY, LATE, OTHER, SAME, listed, propose, save
from tests.api.memory import AWS_KEY, ETL, B, content, history, notes, ok, pending, put, refused, texts

MERGED = "Acme's feed lands at 02:00."
UNDO = f"{ETL}/runs/run_1/undo"


def decide(client, proposal, decision="approve", **body):
    return client.post(f"{B}/proposals/{proposal['id']}/{decision}", json=body)


@pytest.mark.parametrize(
    ("second", "text", "kept"), [(SAME, MERGED, 0), (SAME, None, 1), (SAME, SAME, 1), (EARLY, None, 1)]
)
def test_a_merge_waits_and_is_approved_and_undone_as_a_whole(admin, task, second, text, kept):
    put(admin, before := f"# Feeds\n\n* {EARLY}\n* {second}\n")
    ids = [note["id"] for note in notes(admin)]
    proposal = ok(propose(task, ids[kept], text), 202)
    [waiting] = pending(admin)
    assert sorted(change["old_text"] for change in waiting["changes"]) == sorted([EARLY, second])
    assert (content(admin), proposal["dropped"], waiting["dropped"]) == (before, [], [])

    ok(decide(admin, proposal))
    assert (texts(admin), len(history(admin))) == ([text or (EARLY, second)[kept]], 2)
    ok(admin.post(UNDO))
    assert (content(admin), [note["id"] for note in notes(admin)]) == (before, ids)


def test_a_merge_keeps_a_pin(any_database, admin, task):
    save(admin, EARLY, pinned=True)
    [same] = save(admin, SAME)
    ok(decide(admin, ok(propose(task, same), 202)))
    assert [(note["text"], note["pinned"]) for note in notes(admin)] == [(SAME, True)]


def test_a_lasting_note_cannot_be_merged_into_one_that_expires(admin, task):
    save(admin, EARLY)
    [same] = save(admin, SAME, expires_at="2090-01-01")
    refused(propose(task, same), 400, "lasts longest")


def test_a_merge_that_drops_a_number_code_or_name_is_flagged(admin, task):
    first, _ = save(admin, "Retry ORA-00054 up to 3 times.", "On ORA-00054, retry and tell Dana.")
    proposal = ok(propose(task, first, "Retry when the table is busy."), 202)
    assert sorted(proposal["dropped"]) == sorted(pending(admin)[0]["dropped"]) == ["3", "Dana", "ORA-00054"]


@pytest.mark.parametrize("changed", [0, 1])
def test_nothing_is_approved_if_any_source_has_changed(admin, task, changed):
    ids = save(admin, EARLY, SAME)
    proposal = ok(propose(task, ids[0]), 202)
    ok(admin.patch(f"{ETL}/notes/{ids[changed]}", json={"text": LATE}))
    refused(decide(admin, proposal), 409, ids[changed])
    assert len(texts(admin)) == 2


def test_undo_does_not_take_back_half_of_a_merge(admin, task):
    early, _ = save(admin, EARLY, SAME)
    ok(decide(admin, ok(propose(task, early, MERGED), 202)))
    ok(admin.patch(f"{ETL}/notes/{early}", json={"text": LATE}))
    undone = ok(admin.post(UNDO))
    assert (undone["reverted"], len(undone["overtaken"])) == ([], 2)
    assert texts(admin) == [LATE]


def test_a_rejection_keeps_its_reason_and_holds_until_the_notes_change(admin, task):
    early, _ = save(admin, EARLY, SAME)
    proposal = ok(propose(task, early, MERGED), 202)
    assert listed(task, unproposed=True) == []
    refused(decide(admin, proposal, "reject", reason=AWS_KEY), 400, "The reason")
    ok(decide(admin, proposal, "reject", reason="These are two feeds."))
    [rejected] = ok(admin.get(f"{B}/proposals", params={"status": "rejected"}))["proposals"]
    assert rejected["reason"] == "These are two feeds."
    assert ok(propose(task, early, MERGED), 202)["outcome"] == "rejected"
    assert (listed(task, unproposed=True), len(listed(task))) == ([], 1)
    save(admin, LATE)
    assert len(listed(task, unproposed=True)) == 1


def test_a_wider_note_can_stand_for_the_scopes_own_but_is_not_reworded(admin, task):
    [wider] = save(admin, EARLY, scope=B)
    save(admin, SAME)
    among = notes(admin, B) + notes(admin)
    refused(propose(task, wider, MERGED, among=among), 400, "cannot be reworded")
    refused(propose(task, among[1]["id"], among=among), 409, "not in this scope")
    ok(decide(admin, ok(propose(task, wider, among=among), 202)))
    assert (texts(admin), texts(admin, B)) == ([], [EARLY])


def test_bad_merges_and_callers_propose_nothing(api, admin, task):
    early, *_ = save(admin, EARLY, SAME, OTHER)
    among = notes(admin)[:2]
    refused(propose(task, "0" * 12, among=among), 400, "`keep`")
    refused(propose(task, early, among=among[:1] * 2), 400, "two different notes")
    refused(propose(task, early, among=[among[0], {**among[1], "text": LATE}]), 409, "was changed")
    refused(propose(task, early, AWS_KEY, among=among), 400, "AWS")
    refused(propose(task, early, " ", among=among), 400, "empty")
    refused(propose(task, early, OTHER, among=among), 409, "already says that")
    refused(propose(api("viewer"), early, among=among), 403)
    refused(propose(api.task("sales"), early, among=among), 403)
    assert pending(admin) == []
