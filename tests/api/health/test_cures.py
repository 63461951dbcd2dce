"""Keeping, merging and forgetting the notes of findings."""

import pytest

from tests.api.health.checkup import (
    EARLY,
    KEPT,
    LATE,
    OTHER,
    RETAINED,
    SAME,
    cure,
    findings,
    listed,
    pass_days,
    save,
)
from tests.api.memory import AWS_KEY, ETL, B, content, history, notes, ok, put, refused, texts


def by_default(client, **params):
    wanted = [{"finding": one["id"]} for one in findings(client, **params)]
    return ok(cure(client, *wanted, params=params))


def test_many_findings_are_cured_as_one_revision_that_can_be_rolled_back(any_database, admin, monkeypatch):
    save(admin, OTHER)
    pass_days(monkeypatch, 100)
    save(admin, EARLY, LATE, KEPT, RETAINED)
    before, [last, *_] = content(admin), history(admin)
    assert by_default(admin)["forgotten"] == 3
    assert (texts(admin), listed(admin)) == ([LATE, KEPT], [])
    cured, previous, *_ = history(admin)
    assert (cured["action"], previous) == ("cure", last)
    ok(admin.post(f"{ETL}/rollback", json={"revision": last["id"]}))
    assert content(admin) == before


@pytest.mark.parametrize(("action", "left"), [("keep", [EARLY]), ("forget", [SAME, LATE])])
def test_one_note_of_a_finding_is_kept_or_forgotten(admin, action, left):
    early, *_ = save(admin, EARLY, SAME, LATE)
    ok(cure(admin, {"finding": findings(admin)[0]["id"], "action": action, "note": early}))
    assert texts(admin) == left


def test_a_merge_keeps_the_pin_and_the_longest_life_and_leaves_the_document_alone(admin):
    put(admin, f"# Feeds\n\n<!-- checked -->\n\n* {EARLY}\n* {OTHER}\n* {SAME}\n\nThe end.\n")
    early, _, same, _ = (note["id"] for note in notes(admin))
    ok(admin.patch(f"{ETL}/notes/{early}", json={"pinned": True}))
    ok(admin.patch(f"{ETL}/notes/{same}", json={"expires_at": "2090-01-01"}))
    ok(cure(admin, {"finding": findings(admin)[0]["id"], "text": "Acme delivers at 02:00."}))
    assert (
        content(admin) == f"# Feeds\n\n<!-- checked -->\n\n* {OTHER}\n* Acme delivers at 02:00.\n\nThe end.\n"
    )
    assert [(one["id"], one["pinned"], one["expires_at"]) for one in notes(admin)][1] == (same, True, None)


def test_a_merge_may_use_the_words_of_one_of_its_notes(admin):
    save(admin, EARLY, SAME)
    ok(cure(admin, {"finding": findings(admin)[0]["id"], "text": EARLY}))
    assert texts(admin) == [EARLY]


def test_the_very_same_line_twice_in_a_document_is_cured(admin):
    put(admin, f"- {EARLY}\n- {OTHER}\n- {EARLY}\n")
    by_default(admin)
    assert sorted(texts(admin)) == [EARLY, OTHER]


def test_a_cure_never_changes_a_wider_scope(admin):
    wider, _ = save(admin, EARLY, KEPT, scope=B)
    save(admin, LATE, RETAINED)
    conflict, _ = findings(admin)
    refused(cure(admin, {"finding": conflict["id"], "action": "forget", "note": wider}), 400, "global memory")
    by_default(admin)
    assert (texts(admin), texts(admin, B)) == ([LATE], [EARLY, KEPT])


def test_by_default_a_duplicate_stays_if_the_wider_note_says_less(admin):
    fuller = "Never run the backfill on Fridays, because it locks orders."
    save(admin, "Never run the backfill on Fridays.", scope=B)
    save(admin, fuller)
    assert (by_default(admin)["forgotten"], texts(admin)) == (0, [fuller])


def test_by_default_a_passing_exception_does_not_take_the_place_of_the_rule(admin):
    save(admin, "Acme's feed arrives at 01:00.", EARLY)
    save(admin, LATE, expires_at="2090-01-01")
    by_default(admin)
    assert texts(admin) == [EARLY, LATE]


def test_a_note_that_is_kept_as_a_duplicate_can_be_forgotten_as_unused_only_in_turn(admin, monkeypatch):
    save(admin, KEPT, RETAINED)
    pass_days(monkeypatch, 100)
    refused(cure(admin, *({"finding": one["id"]} for one in findings(admin))), 409, "in turn")
    assert texts(admin) == [KEPT, RETAINED]


def test_a_cure_for_notes_that_have_changed_does_nothing(admin):
    early, *_ = save(admin, EARLY, LATE, KEPT, RETAINED)
    wanted, etag = [{"finding": one["id"]} for one in findings(admin)], admin.get(ETL).headers["ETag"]
    save(admin, OTHER)
    refused(cure(admin, *wanted, headers={"If-Match": etag}), 412)
    ok(admin.patch(f"{ETL}/notes/{early}", json={"text": SAME}))
    refused(cure(admin, *wanted), 409, "nothing was done")
    assert len(texts(admin)) == 5


def test_bad_cures_and_callers_are_refused(api, admin, task):
    *_, other = before = save(admin, EARLY, LATE, OTHER)
    finding = {"finding": findings(admin)[0]["id"]}
    for wanted, status, words in [
        ({"action": "merge"}, 400, "needs the text"),
        ({"action": "keep", "text": SAME}, 400, "no other cure takes a text"),
        ({"text": ""}, 400, "empty"),
        ({"text": "  "}, 400, "empty"),
        ({"text": f"The key is {AWS_KEY}"}, 400, "AWS"),
        ({"text": OTHER}, 409, "already says that"),
        ({"note": other}, 400, "not one of the finding's"),
        ({"finding": "\0"}, 409, "List them again"),
    ]:
        refused(cure(admin, finding | wanted), status, words)
    refused(cure(admin, finding, finding), 400, "same finding")
    refused(cure(admin), 400)
    refused(cure(api("viewer"), finding), 403)
    refused(cure(task, finding), 403)
    assert [note["id"] for note in notes(admin)] == before


def test_a_pinned_note_does_not_give_way_to_a_wider_one_that_is_not_pinned(admin):
    [wider] = save(admin, KEPT, scope=B)
    save(admin, RETAINED, pinned=True)
    [duplicate] = findings(admin)
    refused(cure(admin, {"finding": duplicate["id"], "action": "keep", "note": wider}), 400, "not pinned")
    assert texts(admin) == [RETAINED]
