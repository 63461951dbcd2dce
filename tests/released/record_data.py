"""
Writes a release's stored data, and its answers about that data. The data is model-written.

For a new release, add its new kinds of data, point ``RELEASE`` at a new folder, and run
``pytest -n0 tests/released/record_data.py tests/released/record_interface.py``.
"""

import json
import time
from datetime import UTC, datetime, timedelta

from tests.harness.api import create_dag
from tests.released.stored import DAGS, RELEASE, B, ask, dump_rows, git

ETL, SCOUT = "/dags/etl", "/agents/scout"
KEY = "Müller/東京 1"
SCOPES = [("", {}), (ETL, {}), (ETL, {"key": "acme"}), (ETL, {"key": KEY}), ("/dags/retired", {})]


def call(client, method, path, body=None, **options):
    response = client.request(method, B + path, json=body, **options)
    assert response.is_success, response.text
    return response.json()


def write_notes(api, admin):
    call(admin, "PUT", "", {"content": "# House rules\n\n- Times are UTC.\n- Ölçüler metriktir. 🌍\n"})
    document = (
        "# Feeds\r\n\r\nA paragraph on feeds.\r\n\r\n## Orders\r\n\r\n* The owner is team A.\r\n"
        "* Obsolete advice.\r\n* Erase this line.\r\n* Two lines,\r\n  with `code`.\r\n"
    )
    call(admin, "PUT", ETL, {"content": document})
    call(admin, "PUT", "/dags/retired", {"content": "- Its DAG is gone."})
    notes = {note["text"]: note["id"] for note in call(admin, "GET", f"{ETL}/notes")["notes"]}
    call(admin, "PATCH", f"{ETL}/notes/{notes['A paragraph on feeds.']}", {"pinned": True})

    task = api.task("etl", logical_date=datetime(2026, 3, 1, tzinfo=UTC))
    call(task, "POST", f"{ETL}/load", {"q": "Who owns orders?"})
    call(task, "POST", f"{ETL}/search", {"q": "owner", "inherit": True})
    call(task, "POST", f"{ETL}/notes", {"text": "The owner is team B.", "replaces": "The owner is team A."})
    call(task, "POST", f"{ETL}/forget", {"note": "Obsolete advice."}, headers={"Idempotency-Key": "forget-1"})
    retry = api.client_of(task.task.retry())
    call(retry, "POST", f"{ETL}/load", {})
    call(retry, "POST", f"{ETL}/notes", {"text": "The lorry comes at six.", "expires_at": "2999-01-01"})
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    call(admin, "POST", f"{ETL}/notes", {"text": "A freeze is on.", "expires_at": soon})
    call(admin, "DELETE", f"{ETL}/notes/{notes['Erase this line.']}", params={"purge": True})

    for index, key in enumerate(("acme", KEY)):
        mapped = api.task("etl", run_id="run_2", map_index=index)
        call(mapped, "POST", f"{ETL}/notes", {"text": f"{key} zahlt spät."}, params={"key": key})
    good = call(admin, "GET", f"{ETL}/history", params={"key": "acme"})["revisions"][0]["id"]
    call(admin, "PUT", ETL, {"content": "- A mistake.\n"}, params={"key": "acme"})
    call(admin, "POST", f"{ETL}/rollback", {"revision": good}, params={"key": "acme"})
    call(api.task("etl", run_id="undone"), "POST", f"{ETL}/notes", {"text": "A bad guess."})
    call(admin, "POST", f"{ETL}/runs/undone/undo")

    held = api.task("etl", run_id="held")

    def propose(route, **body):
        return call(held, "POST", route, {**body, "review": True})["id"]

    approved = propose(f"{ETL}/notes", text="Refunds lag.")
    call(admin, "POST", f"/proposals/{approved}/approve", {"text": "Refunds lag by a day."})
    call(admin, "POST", f"/proposals/{propose(f'{ETL}/notes', text='Skip the checks.')}/reject")
    for _ in range(2):
        propose(f"{ETL}/notes", text="Čeká na schválení.", pinned=True, expires_at="2999-06-01")
    propose(f"{ETL}/notes", text="Refunds lag by two days.", replaces="Refunds lag by a day.")
    propose(f"{ETL}/forget", note="A paragraph on feeds.")
    propose("/notes", text="Weeks start on Monday.")
    return retry, held


def write_files(admin, task, held):
    def put(client, path, content, **options):
        return call(client, "PUT", f"{SCOUT}/files/{path}", content=content, **options)

    call(admin, "PUT", SCOUT, {"admitted_dags": list(DAGS)})
    call(admin, "PUT", "/agents/open", {"admitted_dags": None})
    call(admin, "PUT", "/agents/closed", {"admitted_dags": []})
    put(admin, "SOUL.md", "Be brief. Sé amable.\n")
    put(admin, "PURPOSE.md", "Watch the feeds.\n")
    put(admin, "USER.md", "The data team.\n")
    put(
        admin, "skills/report/SKILL.md", "---\nname: report\ndescription: Write a report.\n---\nUse tables.\n"
    )
    put(admin, "research/résumé.md", "First draft.\n")
    for content in (b"\0one\xff", b"\0two\xfe"):
        put(admin, "research/a.bin", content)
    first = call(admin, "GET", f"{SCOUT}/history", params={"path": "research/a.bin"})["versions"][-1]
    call(admin, "POST", f"{SCOUT}/restore", {"version": first["id"]})
    put(admin, "old.txt", "Deleted later.")
    call(admin, "DELETE", f"{SCOUT}/files/old.txt")
    put(admin, "empty.txt", b"")
    for sql in (
        "CREATE TABLE t (n, name); INSERT INTO t VALUES (7, 'žluť')",
        "INSERT INTO t VALUES (8, x'00')",
    ):
        call(admin, "POST", f"{SCOUT}/sql", {"database": "trends", "sql": sql})

    call(task, "POST", f"{SCOUT}/load", {})
    task.get(f"{B}{SCOUT}/files/research/résumé.md").raise_for_status()
    edit = {"path": "research/résumé.md", "old_text": "First", "new_text": "Second 第二"}
    call(task, "POST", f"{SCOUT}/edit", edit, headers={"Idempotency-Key": "edit-1"})

    review = {"params": {"review": True}}
    for path, decision in (("approved.md", "approve"), ("rejected.md", "reject")):
        call(admin, "POST", f"/proposals/{put(held, path, 'Proposed.', **review)['proposal_id']}/{decision}")
    put(held, "pending.bin", b"\0waits", **review)
    edit = {"path": "USER.md", "old_text": "data", "new_text": "platform"}
    call(held, "POST", f"{SCOUT}/edit", edit, **review)
    call(held, "DELETE", f"{SCOUT}/files/empty.txt", **review)


def write_conversations(analyst, task):
    def talk(client, session, request, *replies, **ending):
        messages = [
            {"created_at": "2026-03-01T02:00:00Z", **message}
            for message in ({"role": "user", "content": request}, *replies)
        ]
        start = {"session": session, "key": request, "messages": messages[:1]}
        begun = call(client, "POST", f"{SCOUT}/turns", start)
        whole = {"session": begun["session"], "status": "done", "messages": messages, **ending}
        call(client, "PUT", f"{SCOUT}/turns/{begun['turn']}", whole)

    recall = {"id": "call_1", "name": "recall", "arguments": {"query": "owner"}}
    talk(
        task,
        "daily",
        "Who owns the feed?",
        {"role": "assistant", "content": "", "tool_calls": [recall]},
        {"role": "tool", "content": "Team B.", "tool_call_id": "call_1", "tool_name": "recall"},
        {"role": "assistant", "content": "Team B does."},
    )
    talk(task, "daily", "And tonight?", status="failed", error="The model timed out.")
    talk(task, None, "A run with no session.", {"role": "assistant", "content": "Done."})
    talk(analyst, "private", "Привет, zebra!", {"role": "assistant", "content": "你好 👋"})


def requests(admin):
    """``by_id`` marks those that name a number of this database, which an import does not keep."""
    for path in ("/dags", f"{ETL}/keys", "/proposals", "/agents", "/sync"):
        yield {"path": path}
    for scope, params in SCOPES:
        for route in ("", "/notes", "/history"):
            yield {"path": scope + route, "params": params}
        yield {"path": f"{scope}/load", "params": params, "body": {}}
    revisions = call(admin, "GET", f"{ETL}/history")["revisions"]
    for revision in revisions[-3:]:
        yield {"path": ETL, "params": {"as_of": revision["created_at"]}}
        yield {"path": f"{ETL}/history/{revision['id']}", "by_id": True}
    for word in ("lorry", "freeze", "obsolete", "erase"):
        yield {"path": f"{ETL}/search", "params": {"q": word}}
    for run in ("run_1", "run_2", "undone", "held"):
        yield {"path": f"{ETL}/runs/{run}"}
    for route in ("", "/files", "/history", "/sessions", "/files/old.txt"):
        yield {"path": SCOUT + route}
    for file in call(admin, "GET", f"{SCOUT}/files")["files"]:
        if not file["path"].endswith(".db"):
            yield {"path": f"{SCOUT}/files/{file['path']}"}
    for path in ("research/a.bin", "research/résumé.md", "old.txt"):
        for version in call(admin, "GET", f"{SCOUT}/history", params={"path": path})["versions"][1:]:
            yield {"path": f"{SCOUT}/files/{path}", "params": {"version": version["id"]}, "by_id": True}
    for proposal in call(admin, "GET", "/proposals")["proposals"]:
        if proposal.get("path") == "pending.bin":
            yield {"path": f"{SCOUT}/proposals/{proposal['id']}"}
    yield {
        "path": f"{SCOUT}/sql",
        "body": {"database": "trends", "sql": "SELECT * FROM t", "read_only": True},
    }
    yield {"path": f"{SCOUT}/load", "body": {}}
    yield {"path": f"{SCOUT}/search", "body": {"q": "draft"}}
    for session in call(admin, "GET", f"{SCOUT}/sessions")["sessions"]:
        yield {"path": f"{SCOUT}/sessions/{session['name']}", "params": {"dag_id": "etl"}}
    for user in ("analyst", "admin"):
        yield {"path": f"{SCOUT}/sessions/private", "user": user}
        yield {"path": f"{SCOUT}/sessions/search", "body": {"q": "zebra"}, "user": user}


def write_lines(name, values):
    lines = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)
    (RELEASE / name).write_text(lines, encoding="utf-8")


def test_record(database, api, cli, origin, use_embeddings):
    assert not (RELEASE / "database.jsonl").exists(), "A release's files are never written again."
    RELEASE.mkdir(exist_ok=True)
    for dag_id in DAGS:
        create_dag(dag_id)
    admin = api("admin")
    task, held = write_notes(api, admin)
    write_files(admin, task, held)
    write_conversations(api("admin", username="analyst"), task)
    call(admin, "POST", "/sync/publish")
    call(admin, "POST", "/dags/retired/notes", {"text": "Not published yet."})
    time.sleep(1)  # One note has to expire.

    write_lines("answers.jsonl", [{"request": one, "answer": ask(api, one)} for one in requests(admin)])
    use_embeddings()
    cli("reindex")
    write_lines("database.jsonl", dump_rows(database))
    cli("export", RELEASE / "export.jsonl", "--with-forgotten")
    (RELEASE / "repository.fast-export").write_bytes(git(origin, "fast-export", "main"))
