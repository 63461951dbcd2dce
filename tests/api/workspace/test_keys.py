"""One agent with a key for each customer: nothing of one key is found under another, or under none."""

import pytest

from tests.api.conversing import said
from tests.api.memory import ok, refused, stored_anywhere
from tests.api.workspace.agent_files import (
    A,
    B,
    decide,
    edit,
    paths,
    proposals,
    put,
    read,
    save,
    sql,
    versions,
)

ACME, GLOBEX = {"key": "acme"}, {"key": "globex"}
ADDRESS = "12 Harbour Lane"
SKILL = "skills/reply/SKILL.md"


def talk(client, text, params):
    turn = {"session": "support", "messages": [said("user", text), said("assistant", "Noted.")]}
    begun = ok(client.post(f"{A}/turns", json={**turn, "key": text}, params=params))
    ok(client.put(f"{A}/turns/{begun['turn']}", json={**turn, "status": "done"}, params=params))
    return begun


@pytest.fixture
def task(api, admin):
    """It has told the agent Acme's address in a file, a database and a conversation."""
    save(admin, "SOUL.md", "Be kind.")
    save(admin, SKILL, "---\nname: reply\ndescription: How to reply\n---\n")
    save(admin, "unkeyed.md", "From before there were keys.")
    client = api.task("etl")
    save(client, "harbour.md", ADDRESS, params=ACME)
    ok(sql(client, f"CREATE TABLE places AS SELECT '{ADDRESS}' AS street", params=ACME))
    talk(client, ADDRESS, ACME)
    return client


def test_every_way_of_reading_finds_a_keys_data_under_that_key_alone(admin, task):
    [version] = (one["id"] for one in versions(admin, path="harbour.md", **ACME))
    save(task, "own.md", "Globex has a file too.", params=GLOBEX)
    reads = [
        (task, "GET", "files", {}, None),
        (task, "GET", "files/harbour.md", {}, None),
        (task, "GET", "files/harbour.md", {"version": version}, None),
        (task, "POST", "search", {}, {"q": "lane"}),
        (task, "POST", "load", {}, {}),
        (task, "POST", "sql", {}, {"database": "trends", "sql": "SELECT * FROM places"}),
        (task, "GET", "sessions/support", {}, None),
        (task, "POST", "sessions/search", {}, {"q": "lane"}),
        (task, "POST", "turns", {}, {"session": "support", "key": "2", "messages": [said("user", "Hi")]}),
        (admin, "GET", "history", {}, None),
        (admin, "GET", "sessions/support", {"dag_id": "etl"}, None),
        (admin, "POST", "restore", {}, {"version": version}),
    ]
    for client, method, path, params, body in reads:
        for key in (ACME, GLOBEX, {"key": "Acme"}, {}):
            answer = client.request(method, f"{A}/{path}", params=params | key, json=body)
            assert answer.status_code < 500
            assert (answer.is_success and "harbour" in answer.text.lower()) == (key == ACME), (path, key)


def test_a_key_reads_the_identity_and_skills_and_cannot_change_them(admin, task):
    assert paths(task, **ACME) == ["SOUL.md", "databases/trends.db", "harbour.md", SKILL]
    assert (read(task, "SOUL.md", **ACME), read(task, "unkeyed.md", **ACME)) == (b"Be kind.", None)
    for client in (task, admin):
        for path in ("SOUL.md", "USER.md", SKILL, "skills/new/SKILL.md"):
            for response in (
                put(client, path, ADDRESS, params=ACME),
                edit(client, path, "", ADDRESS, params=ACME),
                client.delete(f"{A}/files/{path}", params=ACME),
            ):
                refused(response, 403, "key")
    assert proposals(admin) == []


def test_proposed_held_and_undone_changes_stay_with_their_key(admin, task):
    proposed = save(task, "proposed.md", ADDRESS, params=ACME | {"review": True})
    ok(decide(admin, proposed["proposal_id"]))
    save(task, "held.md", ADDRESS, params=ACME | {"hold": "run"})
    assert read(task, "held.md", **GLOBEX, hold="run") is read(task, "held.md", hold="run") is None
    task.task.end()
    ok(task.post(f"{B}/held/apply", json={}))
    common = ["SOUL.md", SKILL]
    assert {"held.md", "proposed.md"} <= set(paths(admin, **ACME))
    assert (paths(admin, **GLOBEX), paths(admin)) == (common, [*common, "unkeyed.md"])
    ok(admin.post(f"{B}/dags/etl/runs/run_1/undo"))
    assert paths(admin, **ACME) == common


def test_a_key_does_not_get_past_admission_and_an_empty_one_is_refused(api, admin, task):
    for key in ("", " "):
        refused(put(task, "a.md", ADDRESS, params={"key": key}), 400, "key")
    refused(task.get(f"{A}/keys"), 403)
    refused(task.delete(A, params=ACME), 403)
    ok(admin.put(A, json={"admitted_dags": ["et*"]}))
    assert read(task, "harbour.md", **ACME) == ADDRESS.encode()
    refused(api.task("sales").get(f"{A}/files", params=ACME), 403, "does not admit")


def test_deleting_a_key_erases_its_data_and_no_others(database, admin, task):
    save(task, "own.md", "Globex has a file too.", params=GLOBEX)
    assert [(one["key"], one["file_count"]) for one in ok(admin.get(f"{A}/keys"))["keys"]] == [
        ("acme", 2),
        ("globex", 1),
    ]
    ok(admin.delete(A, params=ACME))
    assert stored_anywhere(database, ADDRESS) == []
    assert "own.md" in paths(admin, **GLOBEX)
    ok(admin.delete(A))
    assert stored_anywhere(database, "Globex has") == []
