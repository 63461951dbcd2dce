from datetime import UTC, datetime, timedelta

import pendulum
import pytest

from tests.api.memory import (
    ETL,
    B,
    content,
    forget,
    found,
    history,
    load,
    notes,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)

RUN = f"{ETL}/runs/run_1"


def now():
    return datetime.now(UTC).isoformat()


def undo(client, run_id="run_1"):
    result = ok(client.post(f"{ETL}/runs/{run_id}/undo"))
    return [[note["text"] for note in result[outcome]] for outcome in ("reverted", "overtaken")]


def test_history_shows_each_change_with_its_author_newest_first(admin, task):
    put(admin, "- One.\n")
    note = remember(task, "Two.")
    ok(admin.patch(f"{ETL}/notes/{note['id']}", json={"pinned": True}))
    forget(task, "One.")
    assert [
        (r["action"], r["author"]["user"] or r["author"]["task_id"], r["diff"]) for r in history(admin)
    ] == [
        ("forget", "agent", "-- One.\n"),
        ("edit", "admin", "-- Two.\n+- Two. (pinned)\n"),
        ("remember", "agent", "+- Two.\n"),
        ("put", "admin", "+- One.\n"),
    ]


def test_a_long_diff_is_marked_in_the_list_and_whole_on_its_own(admin):
    revision = put(admin, "".join(f"- Note {n}\n" for n in range(150)))
    assert history(admin)[0]["has_more_changes"]
    whole = ok(admin.get(f"{ETL}/history/{revision}"))
    assert (len(whole["changes"]), whole["has_more_changes"]) == (150, False)


def test_a_clear_can_be_rolled_back_as_a_new_revision(admin, task):
    remember(task, "By the task.", pinned=True)
    before = notes(admin)
    ok(admin.delete(ETL))
    ok(admin.post(f"{ETL}/rollback", json={"revision": history(admin)[1]["id"]}))
    assert notes(admin) == before
    assert [revision["action"] for revision in history(admin)] == ["rollback", "clear", "remember"]


def test_another_scopes_revision_is_not_rolled_back_to(admin):
    other = put(admin, "- Global.\n", B)
    put(admin, "- Own.\n")
    refused(admin.post(f"{ETL}/rollback", json={"revision": other}), 404, "history")
    refused(admin.get(f"{ETL}/history/{other}"), 404)


def test_as_of_does_not_learn_from_the_future(admin, task):
    start = now()
    remember(admin, "Owner is team A.")
    then = now()
    remember(admin, "Owner is team B.", replaces="Owner is team A.")
    remember(admin, "Owner of everything is team C.", B)
    assert content(admin, as_of=start) == ""
    assert content(admin, as_of=then) == "- Owner is team A.\n"
    assert texts(admin, as_of=then) == found(task, "owner", as_of=then, inherit=True) == ["Owner is team A."]
    assert [note["text"] for note in load(task, as_of=then)["notes"]] == ["Owner is team A."]
    assert found(task, "owner") == ["Owner is team B."]


def test_a_time_with_no_zone_is_in_airflows_default_zone(admin, monkeypatch):
    monkeypatch.setattr("airflow.settings.TIMEZONE", pendulum.timezone("Asia/Tokyo"))
    put(admin, "- a\n")
    in_an_hour = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%S")
    assert content(admin, as_of=in_an_hour) == ""
    assert ok(admin.get(f"{ETL}?as_of={in_an_hour}+00:00"))["content"] == "- a\n"


@pytest.mark.parametrize("time", ["yesterday", "", "P1D", "12:00", "0001-01-01T00:00:00+14:00", "2026-02-30"])
def test_what_is_not_a_time_is_refused(admin, time):
    refused(admin.get(ETL, params={"as_of": time}), 400, "as_of is not a time")


def test_the_run_record_has_what_each_try_was_given_and_wrote(api, admin, task):
    put(admin, "- Orders are late.\n")
    load(task)
    remember(task, "Refunds are early.")
    remember(task, "For everyone.", B)
    found(api.client_of(task.task.retry()), "refunds")
    put(admin, "- All new.\n")

    first, second = ok(admin.get(RUN))["tries"]
    assert [note["text"] for note in first["loaded"][0]["notes"]] == ["Orders are late."]
    assert [revision["diff"] for revision in first["wrote"]] == ["+- Refunds are early.\n"]
    assert [proposal["text"] for proposal in first["proposed"]] == ["For everyone."]
    assert (second["try_number"], second["loaded"], second["wrote"]) == (2, [], [])
    assert [note["text"] for note in second["recalled"][0]["notes"]] == ["Refunds are early."]
    refused(admin.get(f"{ETL}/runs/misspelt"), 404, "misspelt")


def test_a_later_try_can_replay_its_own_load_and_no_other_task_can(api, task):
    remember(task, "Before.")
    first = load(task)
    remember(task, "After.")
    assert load(api.client_of(task.task.retry()), replay=first["id"])["block"] == first["block"]
    assert "After." in load(api.task("etl", task_id="other"), replay=first["id"])["block"]


def test_undo_reverts_one_run_and_keeps_everyone_elses_changes(api, admin, task):
    put(admin, "# Feeds\n\n- Forgotten.\n- Owner is A.\n")
    remember(task, "Added.")
    remember(task, "Owner is B.", replaces="Owner is A.")
    forget(task, "Forgotten.")
    remember(task, "In a partition.", key="acme")
    remember(task, "Proposed.", B)
    remember(api.task("etl", run_id="run_2"), "By another run.")

    assert undo(admin) == [["Forgotten.", "Owner is B.", "Added.", "In a partition."], []]
    assert content(admin) == "# Feeds\n\n- Forgotten.\n- Owner is A.\n# Notes\n\n- By another run.\n"
    assert (content(admin, key="acme"), pending(admin)) == ("", [])
    assert undo(admin) == [[], []]


def test_undo_reports_what_a_later_change_has_overtaken(admin, task):
    put(admin, "- Said again.\n")
    forget(task, "Said again.")
    for text in ("Edited.", "Deleted.", "Only moved."):
        remember(task, text)
    remember(admin, "Edited by hand.", replaces="Edited.")
    put(admin, "* Only moved.\n* Edited by hand.\n* Said again.\n")
    reverted, overtaken = undo(admin)
    assert (reverted, sorted(overtaken)) == (["Only moved."], ["Deleted.", "Edited.", "Said again."])
    assert texts(admin) == ["Edited by hand.", "Said again."]


def test_undo_reaches_an_approved_global_note_only_for_those_who_may_change_it(api, admin, task):
    ok(admin.post(f"{B}/proposals/{remember(task, 'For everyone.', B)['id']}/approve"))
    assert ok(api("user").post(f"{RUN}/undo"))["skipped"] == ["You may not change global memory."]
    assert undo(admin) == [["For everyone."], []]


def test_a_run_id_may_hold_slashes_and_signs(api, admin, configure):
    configure("scheduler", allowed_run_id_pattern=".+")
    remember(api.task("etl", run_id="manual__2026-01-01T00:00:00+00:00/a"), "Added.")
    assert undo(admin, "manual__2026-01-01T00:00:00%2B00:00%2Fa") == [["Added."], []]


def test_purge_erases_a_note_from_history_proposals_and_run_records(admin, task, any_database):
    remember(admin, "Stays.")
    forget(admin, remember(admin, "Zanzibar is the first wording.")["id"])
    note = remember(task, "Zanzibar is the first wording.")
    remember(task, "Zanzibar is the second wording.", replaces=note["id"])
    ok(admin.post(f"{B}/proposals/{forget(task, note['id'], review=True)['id']}/reject"))
    remember(task, "A third wording.", replaces=note["id"], review=True)
    remember(task, "Zanzibar is the second wording.", B)
    assert "Zanzibar" in load(task)["block"]

    ok(admin.delete(f"{ETL}/notes/{note['id']}", params={"purge": True}))
    assert stored_anywhere(any_database, "Zanzibar") == []
    assert found(admin, "Zanzibar") == []
    assert ok(admin.get(RUN))["tries"][0]["loaded"][0]["hidden"] == 1
    ok(admin.post(f"{ETL}/rollback", json={"revision": history(admin)[1]["id"]}))
    assert texts(admin) == ["Stays."]


def test_a_note_that_was_forgotten_can_still_be_purged(admin, database):
    note = forget(admin, remember(admin, "Zanzibar")["id"])
    ok(admin.delete(f"{ETL}/notes/{note['id']}", params={"purge": True}))
    assert stored_anywhere(database, "Zanzibar") == []


def test_clearing_a_dag_names_the_partitions_to_roll_back(admin):
    remember(admin, "For acme.", key="acme")
    for _ in range(2):
        ok(admin.delete(ETL))
    assert [revision["reason"] for revision in history(admin)] == ["With the partitions 'acme'"]
    before = history(admin, key="acme")[1]["id"]
    ok(admin.post(f"{ETL}/rollback", params={"key": "acme"}, json={"revision": before}))
    assert texts(admin, key="acme") == ["For acme."]


@pytest.mark.parametrize("is_rejected", [False, True])
def test_purge_erases_a_text_that_was_only_proposed(api, admin, task, database, is_rejected):
    proposal = remember(task, "Zanzibar.", B)["id"]
    if is_rejected:
        ok(admin.post(f"{B}/proposals/{proposal}/reject"))
    refused(api("user").delete(f"{ETL}/notes/{proposal}", params={"purge": True}), 404)
    ok(admin.delete(f"{B}/notes/{proposal}", params={"purge": True}))
    assert remember(task, "Zanzibar.", B)["outcome"] == "rejected"
    assert stored_anywhere(database, "Zanzibar") == pending(admin) == []
