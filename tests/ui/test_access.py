"""Who reaches the pages, and what no request can do to them."""

import asyncio
import re
import subprocess
import sys

import pytest

from airflow_agent_memory.ui.rendering import _templates
from tests.harness.api import create_dag
from tests.ui.visitors import API, PAGES

SCRIPT = "<script>alert(1)</script>"
FIELDS = {
    "text": "x",
    "content": "x",
    "before": "",
    "prompt": "x",
    "budget": "9",
    "pinned": "",
    "when": "now",
    "revision": "1",
    "count": "1",
    "team": "",
    "write": "review",
    "version": "1",
    "new_dag_id": "other",
    "to_dag_id": "etl",
    "to_key": "acme",
    "decision": "approve",
    "keep": "live",
    "admits": "all",
    "dag_ids": "",
    "q": "x",
    "sql": "SELECT 1",
}
READ_ONLY_ACTIONS = {"preview/load"}


@pytest.fixture
def names(api, ui, repository):
    """A query that names something on every page, each of which has markup in its name or text."""
    admin, task = api("admin"), api.task("etl", task_id="<i>task")
    task.post(f"{API}/notes", json={"text": f"Proposed {SCRIPT}"}).raise_for_status()
    admin.put(f"{API}/shared/warehouse/access", json={"admitted_dags": ["etl"]}).raise_for_status()
    admin.put(API, json={"content": "- The global word is zebra.\n"}).raise_for_status()
    task.post(f"{API}/dags/etl/load", json={}).raise_for_status()
    task.post(f"{API}/dags/etl/notes", params={"key": SCRIPT}, json={"text": SCRIPT}).raise_for_status()
    note = task.post(f"{API}/dags/etl/notes", json={"text": f"x {SCRIPT}"}).json()
    admin.put(f"{API}/agents/scout/files/<script>.md", content=f"x {SCRIPT}").raise_for_status()
    said = [{"role": "user", "content": f"x {SCRIPT}", "created_at": "2026-01-01T00:00:00Z"}]
    turn = {"session": "<script>", "key": "1", "messages": said}
    task.post(f"{API}/agents/scout/turns", json=turn).raise_for_status()
    revision = admin.get(f"{API}/dags/etl/history").json()["revisions"][0]["id"]
    return {
        "dag_id": "etl",
        "run_id": "run_1",
        "task_id": "<i>task",
        "id": note["id"],
        "revision": revision,
        "agent": "scout",
        "path": "<script>.md",
        "session": "<script>",
    }


def pages_of(routes):
    return [path for method, path in routes if method == "GET" and "download" not in path]


def actions_of(routes):
    return [path for method, path in routes if method == "POST"]


def for_page(path, names):
    if path.startswith("shared/"):
        return {"shared": "warehouse"}
    return {**names, "path": "memory/dags/etl/MEMORY.md"} if path.startswith("sync") else names


def test_without_a_login_a_page_leads_to_the_login_and_a_change_gets_401(ui, routes):
    for method, path in routes:
        if method == "POST":
            assert ui(None).post(path).status_code == 401, path
        else:
            assert ui(None).get(path).headers["Location"].startswith("/api/v2/auth/login?next=%2Fplugins"), (
                path
            )
            assert ui(None).http.get(PAGES + path).status_code == 401, path


def test_a_task_may_not_use_the_pages(api, ui):
    assert api.task("etl").get(PAGES + "notes", params={"dag_id": "etl"}).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Sec-Fetch-Site": "same-origin"},
        {"X-Agent-Memory": "1", "Sec-Fetch-Site": "cross-site"},
        {"X-Agent-Memory": "1", "Sec-Fetch-Site": "same-site"},
        {"X-Agent-Memory": "1", "Origin": "https://example.com"},
    ],
)
def test_a_change_that_our_own_page_did_not_send_is_refused(ui, routes, headers):
    for path in actions_of(routes):
        assert ui("admin").post(path, headers=headers, **FIELDS).status_code == 403, path


def test_a_viewer_is_refused_every_change(api, ui, routes, names, configure):
    configure(track_failures=True)
    proposal = api("admin").get(f"{API}/proposals").json()["proposals"][0]
    failure = api.task("etl").post(f"{API}/failures/report", json={"error": "KeyError: 'day'"}).json()
    ids = {"review": proposal["id"], "failures": failure["id"]}
    extra = {"health": {"finding": "a", "kind": "unused"}, "agents": {"key": "acme"}}
    statuses = {}
    for path in set(actions_of(routes)) - READ_ONLY_ACTIONS:
        section = path.split("/")[0]
        query = for_page(path, names) | extra.get(section, {})
        statuses[path] = (
            ui("viewer").post(path, query, **FIELDS, id=ids.get(section, names["id"])).status_code
        )
    assert {path: status for path, status in statuses.items() if status != 403} == {}


def test_a_viewer_sees_no_control_and_nothing_global(ui, routes, names):
    viewer, seen = ui("viewer"), set()
    for path in pages_of(routes):
        for query in (names, {**names, "q": "zebra"}, {}):
            page = viewer.get(path, **query)
            seen |= {path} if page.status_code == 200 else set()
            assert "global word" not in page.text, path
            assert "Proposed &lt;" not in page.text, path
            forms = re.findall(r'method="post" action="/pluginsv2/agent-memory/([\w/]+)', page.text)
            assert set(forms) <= READ_ONLY_ACTIONS, path
            assert f'{PAGES}agents"' not in page.text, path
    assert seen == {
        "",
        "notes",
        "partitions",
        "markdown",
        "preview",
        "history",
        "revision",
        "removed",
        "review",
        "task",
        "failures",
        "health",
        "health/runs",
        "shared",
    }
    assert "global word" not in viewer.do("preview/load", names, prompt="zebra", budget=2000)
    assert "global word" in ui("op").do("preview/load", names, prompt="zebra", budget=2000)


def test_another_teams_user_sees_nothing_of_a_dag(api, ui, routes, configure):
    configure("core", multi_team=True)
    create_dag("payroll", team="hr")
    api.task("payroll").post(f"{API}/dags/payroll/notes", json={"text": "Salaries"}).raise_for_status()
    outsider, query = (
        ui("user", teams=["sales"]),
        {"dag_id": "payroll", "run_id": "run_1", "task_id": "agent"},
    )
    for path in ("notes", "partitions", "markdown", "preview", "history", "review", "task"):
        assert outsider.get(path, **query).status_code == 403, path
    assert "payroll" not in outsider.page("") + outsider.page("", q="Salaries")
    assert "payroll" in ui("user", teams=["hr"]).read("", q="Salaries")


def test_every_page_escapes_what_it_shows_and_has_a_strict_policy(ui, routes, names):
    for path in pages_of(routes):
        for extra in ({}, {"q": f"x {SCRIPT}"}):
            page = ui("admin").get(path, **for_page(path, names), **extra)
            assert page.status_code == 200, (path, page.text)
            assert "<script>" not in page.text, path
            assert "<i>" not in page.text, path
            assert page.headers["Content-Security-Policy"].startswith(
                "default-src 'none'; script-src 'self';"
            )
            assert "unsafe" not in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize("bad", ["\0", "9" * 300, "-1", "../²", ""])
def test_no_input_gives_a_server_error(ui, routes, names, bad):
    admin = ui("admin")
    keeping_the_rest = [route for route in routes if route[1] not in ("agents/delete", "notes/move")]
    for method, path in keeping_the_rest:
        for kept in ((), ("dag_id", "agent"), ("dag_id", "agent", "id", "path", "run_id", "session")):
            query = dict.fromkeys((*names, *FIELDS, "table", "folder", "skip", "map_index"), bad)
            query |= {name: names[name] for name in kept}
            response = admin.get(path, **query) if method == "GET" else admin.post(path, query)
            assert response.status_code < 500, (path, query)


def test_a_body_past_the_limit_is_refused_with_or_without_a_declared_length(ui, configure):
    configure(max_scope_bytes=1000, max_agent_bytes=1000)
    http, body = ui("admin").http, b"x" * 1_100_000
    for content in (body, iter([body])):
        response = http.post(PAGES + "markdown/save", content=content, headers={"X-Agent-Memory": "1"})
        assert response.status_code == 413
        assert "Send less" in response.json()["message"]


def test_registering_the_pages_imports_no_web_framework():
    code = "import sys, airflow_agent_memory.ui.registration; print({'flask', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_long_form_is_not_read_without_the_right_to_change_its_scope(ui):
    read = []

    def body():
        read.append(True)
        yield b"x" * 2_000_000

    address = PAGES + "markdown/save?dag_id=etl"
    response = ui("viewer").http.post(address, content=body(), headers={"X-Agent-Memory": "1"})
    assert (response.status_code, read) == (403, [])


def test_pages_queue_in_the_bulkhead_with_the_routes(ui, monkeypatch):
    from airflow_agent_memory.service import bulkhead

    async def while_the_scope_is_written():
        async with bulkhead.admitted(bulkhead.writing("etl", None)):
            return [admin.post("notes/add", {"dag_id": dag}, text="A note.") for dag in ("etl", "other")]

    admin = ui("admin")
    monkeypatch.setattr(bulkhead, "MAX_WAITING", 0)
    busy, free = asyncio.run(while_the_scope_is_written())
    assert (busy.status_code, busy.headers["Retry-After"], free.status_code) == (503, "1", 200)


def test_every_template_compiles():
    """Some are shown only after a rare refusal, which no walk through the pages meets."""
    for name in _templates.list_templates():
        assert _templates.get_template(name).name == name
