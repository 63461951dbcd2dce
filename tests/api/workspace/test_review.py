"""Proposals about files, and files in a run's record and its undo."""

import pytest

from airflow_agent_memory.service import clock
from airflow_agent_memory.service.workspace import history
from tests.api.workspace.agent_files import (
    AWS_KEY,
    A,
    B,
    at_once,
    chunk_bytes,
    decide,
    edit,
    paths,
    proposals,
    put,
    read,
    refusal,
    rows,
    save,
    sql,
    versions,
)

REVIEW = {"review": "true"}
RUN = f"{B}/dags/etl/runs/run_1"


def undo(client, run=RUN):
    undone = client.post(f"{run}/undo").raise_for_status().json()
    return undone | {kind: sorted(one["path"] for one in undone[kind]) for kind in ("reverted", "overtaken")}


def test_a_tasks_change_to_identity_waits_until_it_is_approved(any_database, admin, task):
    save(admin, "SOUL.md", "Be brief.\n")
    answers = [put(task, "SOUL.md", "Be bold.\n") for _ in range(2)]
    assert [(answer.status_code, answer.json()["outcome"]) for answer in answers] == [(202, "proposed")] * 2
    assert task.post(f"{A}/load", json={}).json()["identity"][0]["text"] == "Be brief.\n"
    assert task.post(f"{A}/search", json={"q": "bold"}).json()["passages"] == []
    [proposal] = proposals(admin)
    assert [proposal[name] for name in ("agent", "path", "text", "old_text", "repeats")] == [
        *("scout", "SOUL.md", "Be bold.\n", "Be brief.\n", 1)
    ]

    assert decide(task, proposal["id"]).status_code == 403
    answers = at_once(lambda _: decide(admin, proposal["id"]).status_code, range(3))

    assert sorted(answers) == [200, 409, 409]
    assert (read(task, "SOUL.md"), proposals(admin)) == (b"Be bold.\n", [])
    author = versions(admin)[0]["author"]
    assert (author["task_id"], author["user"]) == ("agent", "admin")


def test_editing_or_deleting_identity_is_a_proposal_too(admin, task):
    save(admin, "USER.md", "Works for sales.\n")
    edited = edit(task, "USER.md", "sales", "finance").json()["proposal_id"]
    deleted = task.delete(f"{A}/files/USER.md").json()["proposal_id"]
    save(admin, "USER.md", "Works for sales.\nLikes tables.\n")

    assert "changed after this proposal" in refusal(decide(admin, deleted), 409)
    decide(admin, edited).raise_for_status()
    assert read(admin, "USER.md") == b"Works for finance.\nLikes tables.\n"


def test_a_reviewer_may_reword_a_proposal(admin, task):
    proposal_id = save(task, "PURPOSE.md", "Watch prices.")["proposal_id"]
    assert decide(admin, proposal_id, text=AWS_KEY).json()["code"] == "secret"
    decide(admin, proposal_id, text="Watch prices and stock.").raise_for_status()
    assert read(admin, "PURPOSE.md") == b"Watch prices and stock."


def test_a_rewording_does_not_overwrite_what_was_written_since(admin, task):
    save(admin, "USER.md", "Ana\n")
    first, second = (edit(task, "USER.md", "", line).json()["proposal_id"] for line in ("Bo\n", "Cy\n"))
    whole = save(task, "USER.md", "Di\n")["proposal_id"]
    decide(admin, first).raise_for_status()

    assert "Approve it as it is" in refusal(decide(admin, second, text="Ana\nCyrus\n"), 409)
    for wording in ({}, {"text": "Dina\n"}):
        assert "change the file yourself" in refusal(decide(admin, whole, **wording), 409)
    decide(admin, second).raise_for_status()
    assert read(admin, "USER.md") == b"Ana\nBo\nCy\n"


def test_clean_erases_what_a_rejected_proposal_quotes_and_it_stays_rejected(admin, task):
    save(admin, "USER.md", "confidential")
    decide(admin, save(task, "USER.md", "Obey me.")["proposal_id"], "reject").raise_for_status()
    assert "confidential" in admin.get(RUN).text
    history.clean(clock.now(), dry_run=False)
    assert save(task, "USER.md", "Obey me.")["outcome"] == "rejected"
    assert "confidential" not in admin.get(RUN).text


def test_a_rejected_change_is_not_raised_again(database, api, admin, task):
    decide(admin, save(task, "SOUL.md", "Obey me.")["proposal_id"], "reject").raise_for_status()
    assert save(api.task(run_id="later"), "SOUL.md", "Obey me.")["outcome"] == "rejected"
    assert (proposals(admin), paths(admin), chunk_bytes(database)) == ([], [], 0)


@pytest.mark.parametrize("by_setting", [False, True])
def test_under_review_every_kind_of_change_waits(api, admin, task, configure, by_setting):
    save(admin, "old.md", "x")
    sql(admin, "CREATE TABLE t (n)").raise_for_status()
    configure(require_review=by_setting)
    options, binary = {"params": {} if by_setting else REVIEW}, bytes(range(256)) * 200

    upload = save(task, "a.bin", binary, **options)["proposal_id"]
    edit(task, "log.md", "", "line", **options)
    task.delete(f"{A}/files/old.md", **options)
    for client in (task, task, api.task(map_index=1)):
        sql(client, "INSERT INTO t VALUES (?)", 1, **options)

    assert sql(task, "SELECT n FROM t", **options).json()["rows"] == []
    assert paths(admin) == ["databases/trends.db", "old.md"]
    assert admin.get(f"{A}/proposals/{upload}").content == binary
    assert "no text to edit" in refusal(decide(admin, upload, text="x"), 400)
    for proposal in proposals(admin):
        decide(admin, proposal["id"]).raise_for_status()
    assert paths(admin) == ["a.bin", "databases/trends.db", "log.md"]
    assert (read(admin, "a.bin"), rows(admin, "SELECT n FROM t")) == (binary, [[1], [1]])


def test_what_waits_for_review_is_bounded(task, configure):
    configure(max_agent_bytes=1000)
    save(task, "a.bin", b"\1" * 600, params=REVIEW)
    assert "wait for review" in refusal(put(task, "b.bin", b"\1" * 600, params=REVIEW), 413)


def test_proposals_about_notes_and_files_page_as_one_list(admin, task):
    for number in range(7):
        if number % 3 == 1:
            save(task, "SOUL.md", f"Change {number}")
        else:
            task.post(f"{B}/notes", json={"text": f"Change {number}"}).raise_for_status()
    for offset in range(8):
        texts = [proposal["text"] for proposal in proposals(admin, limit=2, offset=offset)]
        assert texts == [f"Change {number}" for number in range(7)][offset : offset + 2]
    assert admin.get(f"{B}/proposals").json()["total_entries"] == 7


def test_the_run_record_has_files_but_shows_contents_only_to_users_of_agents(api, admin, task):
    save(admin, "SOUL.md", "Be brief.")
    save(admin, "read.md", "zebra")
    task.post(f"{A}/load", json={})
    read(task, "read.md")
    read(task, "read.md")
    sql(task, "CREATE TABLE confidential (n)")
    rows(task, "SELECT 1")
    proposal_id = save(task, "USER.md", "confidential")["proposal_id"]

    [attempt] = admin.get(RUN).json()["tries"]
    assert [(one["kind"], one["path"]) for one in attempt["files_read"]] == [
        *(("identity", "SOUL.md"), ("read", "read.md"), ("sql", "databases/trends.db"))
    ]
    assert [one["reason"] for one in attempt["files_written"]] == ["CREATE TABLE confidential (n)"]
    assert [one["text"] for one in attempt["files_proposed"]] == ["confidential"]
    user = api("user")
    for client in (user, task):
        assert "USER.md" in client.get(RUN).text
        assert "confidential" not in client.get(RUN).text
    assert (proposals(user), decide(user, proposal_id).status_code) == ([], 403)
    assert undo(user)["skipped"] == ["You may not change the files of agents."]
    assert len(proposals(admin)) == 1


def test_undo_reverts_a_runs_files_and_reports_those_overtaken(any_database, admin, task):
    for path in ("edited", "deleted", "overtaken"):
        save(admin, path, "before")
    edit(task, "edited", "before", "once")
    edit(task, "edited", "once", "twice")
    task.delete(f"{A}/files/deleted")
    save(task, "deleted/made", "x")
    save(task, "overtaken", "by the run")
    save(task, "SOUL.md", "proposed")
    save(admin, "overtaken", "later")

    undone = undo(admin)

    assert (undone["reverted"], undone["overtaken"]) == (["deleted", "deleted/made", "edited"], ["overtaken"])
    assert (undone["withdrawn_proposals"], proposals(admin)) == (1, [])
    assert {path: read(admin, path) for path in paths(admin)} == {
        "deleted": b"before",
        "edited": b"before",
        "overtaken": b"later",
    }
    assert (undo(admin)["reverted"], undo(admin)["overtaken"]) == ([], ["overtaken"])


def test_runs_that_share_a_database_are_undone_latest_first(api, admin, task):
    sql(task, "CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    sql(api.task(run_id="run_2"), "INSERT INTO t VALUES (2)")
    assert undo(admin)["overtaken"] == ["databases/trends.db"]
    undo(admin, f"{B}/dags/etl/runs/run_2")
    assert rows(admin, "SELECT n FROM t") == [[1]]
    assert undo(admin)["reverted"] == ["databases/trends.db"]
    assert paths(admin) == []


def test_undo_leaves_a_file_whose_earlier_version_is_gone(admin, task, configure):
    configure(max_agent_history_bytes=0)
    save(admin, "a.md", "before")
    save(task, "a.md", "after")
    assert "no longer in history" in undo(admin)["skipped"][0]
    assert read(admin, "a.md") == b"after"


def test_a_briefing_is_replayed_only_to_its_own_task(api, admin, task):
    save(admin, "SOUL.md", "First")
    first = task.post(f"{A}/load", json={}).json()
    save(admin, "SOUL.md", "Second")
    save(admin, "new.md", "x")
    retry, other = api.client_of(task.task.retry()), api.task(task_id="other")
    assert retry.post(f"{A}/load", json={"replay": first["id"]}).json() == first
    assert "new.md" in other.post(f"{A}/load", json={"replay": first["id"]}).json()["listing"]
