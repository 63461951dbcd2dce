"""What release 0.1.0 stored still opens whole: its database, its export and its Git repository."""

import pytest

from tests.harness.api import create_dag
from tests.released.stored import (
    DAGS,
    NOT_PROMISED,
    RELEASE,
    B,
    git,
    lost,
    lost_answers,
    read_lines,
    upgrade_from,
)

ETL, SCOUT = f"{B}/dags/etl", f"{B}/agents/scout"
KEY = "Müller/東京 1"


@pytest.fixture
def admin(api):
    for dag_id in DAGS:
        create_dag(dag_id)
    return api("admin")


@pytest.fixture
def upgraded(database):
    upgrade_from(database, "0001", read_lines("database.jsonl"))


@pytest.fixture
def published(origin):
    git(origin, "fast-import", stdin=(RELEASE / "repository.fast-export").read_bytes())
    return origin


def ok(response):
    assert response.is_success, response.text
    return response.json()


def texts(client, scope=ETL, **params):
    return {note["text"] for note in ok(client.get(f"{scope}/notes", params=params))["notes"]}


def check_proposals_can_be_approved(admin):
    before = texts(admin)
    for proposal in ok(admin.get(f"{B}/proposals"))["proposals"]:
        ok(admin.post(f"{B}/proposals/{proposal['id']}/approve"))
    assert ok(admin.get(f"{B}/proposals"))["proposals"] == []
    assert texts(admin) - before == {"Čeká na schválení.", "Refunds lag by two days."}
    assert before - texts(admin) == {"Refunds lag by a day.", "A paragraph on feeds."}
    [note] = [note for note in ok(admin.get(f"{ETL}/notes"))["notes"] if note["text"].startswith("Čeká")]
    assert (note["pinned"], note["expires_at"][:10]) == (True, "2999-06-01")
    assert "Weeks start on Monday." in texts(admin, B)
    assert admin.get(f"{SCOUT}/files/pending.bin").content == b"\0waits"
    assert admin.get(f"{SCOUT}/files/USER.md").text == "The platform team.\n"
    assert admin.get(f"{SCOUT}/files/empty.txt").status_code == 404


def check_a_run_can_be_undone(admin):
    before = texts(admin)
    ok(admin.post(f"{ETL}/runs/run_1/undo"))
    assert texts(admin) - before == {"The owner is team A.", "Obsolete advice."}
    assert before - texts(admin) == {"The owner is team B.", "The lorry comes at six."}
    assert admin.get(f"{SCOUT}/files/research/résumé.md").text == "First draft.\n"


def check_a_new_run_can_write(api, admin):
    task = api.task("etl", run_id="after_the_upgrade")

    def remember(text, key=None, **body):
        params = {"key": key} if key else {}
        return ok(task.post(f"{ETL}/notes", json={"text": text, **body}, params=params))["outcome"]

    assert ok(task.post(f"{ETL}/load", json={}))["notes"]
    assert [remember("A new fact."), remember("A new key's fact.", "globex")] == ["created", "created"]
    assert remember(f"{KEY} zahlt spät.", KEY) == "existing"
    assert remember("Skip the checks.", review=True) == "rejected"
    assert remember("Another idea.", review=True) == "proposed"
    again = task.put(f"{SCOUT}/files/rejected.md", content="Proposed.", params={"review": True})
    assert ok(again)["outcome"] == "rejected"

    sql = {"database": "trends", "sql": "INSERT INTO t VALUES (9, ''); SELECT n FROM t"}
    assert ok(task.post(f"{SCOUT}/sql", json=sql))["rows"] == [[7], [8], [9]]
    message = {"role": "user", "content": "Still there?", "created_at": "2027-01-01T00:00:00Z"}
    ok(task.post(f"{SCOUT}/turns", json={"session": "daily", "key": "new", "messages": [message]}))
    messages = ok(admin.get(f"{SCOUT}/sessions/daily", params={"dag_id": "etl"}))["messages"]
    assert (messages[0]["content"], messages[-1]["content"]) == ("Who owns the feed?", "Still there?")


def test_the_upgraded_database_gives_the_same_answers_and_takes_changes(
    any_database, upgraded, api, admin, cli, origin, use_embeddings
):
    assert lost_answers(api, read_lines("answers.jsonl")) == []

    use_embeddings()
    assert int(cli("reindex")[0]["embedded"]) == 0
    found = ok(admin.get(f"{ETL}/search", params={"q": "truck"}))["notes"]
    assert [note["text"] for note in found] == ["The lorry comes at six."]

    check_proposals_can_be_approved(admin)
    check_a_run_can_be_undone(admin)
    check_a_new_run_can_write(api, admin)


def test_sync_goes_on_from_the_stored_state(upgraded, admin, published):
    """Without that state, the pull would bring the forgotten note back."""
    ok(admin.post(f"{ETL}/forget", json={"note": "The owner is team B."}))
    ok(admin.post(f"{B}/sync/publish"))
    assert "The owner is team B." not in texts(admin)
    changed = git(published, "diff", "--name-only", "main~", "main").decode().split()
    assert changed == ["memory/dags/etl/MEMORY.md", "memory/dags/retired/MEMORY.md"]


def test_the_same_memory_is_published_to_the_same_files(upgraded, admin, origin):
    ok(admin.post(f"{B}/dags/retired/forget", json={"note": "Not published yet."}))
    ok(admin.post(f"{B}/sync/publish"))
    git(origin, "branch", "--move", "main", "today")
    git(origin, "fast-import", stdin=(RELEASE / "repository.fast-export").read_bytes())
    assert git(origin, "diff", "--ignore-space-at-eol", "main", "today").decode() == ""


def test_the_repository_is_pulled_whole(admin, published):
    ok(admin.post(f"{B}/sync/pull"))

    files = ok(admin.get(f"{B}/sync"))["files"]
    assert [file["status"] for file in files] == ["synced"] * 9
    assert texts(admin, B) == {"Times are UTC.", "Ölçüler metriktir. 🌍"}
    assert texts(admin, f"{B}/dags/retired") == {"Its DAG is gone."}
    for key in ("acme", KEY):
        assert texts(admin, key=key) == {f"{key} zahlt spät."}
    in_git = git(published, "show", "main:memory/dags/etl/MEMORY.md").decode()
    assert ok(admin.get(ETL))["content"].splitlines() == in_git.splitlines()
    for path in ("SOUL.md", "PURPOSE.md", "USER.md", "skills/report/SKILL.md"):
        in_git = git(published, "show", f"main:memory/agents/scout/{path}")
        assert admin.get(f"{SCOUT}/files/{path}").content == in_git


def test_the_imported_export_gives_the_same_answers_and_takes_changes(api, admin, cli):
    cli("import", RELEASE / "export.jsonl")

    # An import numbers revisions and versions anew, and an export holds no sync state.
    records = [
        record
        for record in read_lines("answers.jsonl")
        if not record["request"].get("by_id") and record["request"]["path"] != "/sync"
    ]
    for request in (record["request"] for record in records):
        if request["path"].endswith("/history") and not request["path"].startswith("/agents"):
            request["params"]["offset"] = 1  # The import itself is each scope's newest revision.
    renumbered = {(name, int) for name in ("id", "revision", "version", "total_entries")}
    assert lost_answers(api, records, NOT_PROMISED | renumbered | {"updated_at"}) == []
    check_proposals_can_be_approved(admin)
    check_a_run_can_be_undone(admin)
    check_a_new_run_can_write(api, admin)


@pytest.mark.parametrize(
    ("new", "is_lost"),
    [
        ({"notes": [{"text": "a", "new": 1}, {"text": "b"}], "block": "Reworded."}, False),
        ({"notes": [{"text": "a"}, {"text": "b"}]}, True),
        ({"notes": [{"text": "a"}, {"text": "c"}], "block": ""}, True),
        ({"notes": [{"text": "a"}, {"body": "b"}], "block": ""}, True),
        ({"notes": [{"text": "a"}], "block": ""}, True),
        ({"notes": [{"text": "a"}, {"text": "b"}, {"text": "purged"}], "block": ""}, True),
    ],
)
@pytest.mark.parametrize("ranked", [False, True])
def test_an_answer_may_only_gain_fields(new, is_lost, ranked):
    old = {"notes": [{"text": "a"}, {"text": "b"}], "block": "Notes."}
    assert any(lost(old, new, ranked=ranked)) == is_lost
