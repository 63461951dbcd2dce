"""The official MCP client against the routes in this process. ``tests/e2e`` has it on real API servers."""

import asyncio
import logging
import subprocess
import sys
import threading

import anyio.to_thread
import httpx2
import pytest
from mcp import MCPError

from airflow_agent_memory.api.routes import mcp as route
from airflow_agent_memory.core import proof
from airflow_agent_memory.service import bulkhead
from airflow_agent_memory.service.notes import writing
from tests.api.memory import AWS_KEY, ETL, B, history, ok, pending, put, remember, stored_anywhere, texts
from tests.harness.api import create_dag
from tests.harness.assistant import Assistant

MCP = f"{B}/mcp"
READING = ["list_memories", "load", "recall", "known_failures"]
ACCEPT = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
NOTE = "Read {{ ref('stg_orders') }}, never the raw orders."


@pytest.fixture
def assistant(api, configure):
    configure(track_failures=True)
    create_dag("etl")

    def connect(role="admin", query="", mode="auto", token=None, **user):
        token = token or api.token(role, **user)
        return Assistant(f"http://testserver{MCP}{query}", token, httpx2.ASGITransport(api.app), mode)

    return connect


def places(answer):
    """Where each note or memory is, in the words that the tools take."""
    return [
        {name: one[name] for name in ("global", "shared", "dag_id", "key") if name in one}
        for one in answer.get("notes") or answer["memories"]
    ]


def cannot_connect(assistant, message):
    with pytest.raises(ExceptionGroup) as raised:
        assistant.tools()
    assert raised.group_contains(MCPError, match=message)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_note_is_saved_found_corrected_and_forgotten_under_the_users_name(assistant, admin, mode):
    maya = assistant("user", mode=mode, username="maya")
    assert maya.call("load", dag_id="etl") == "There are no notes in the memory of DAG 'etl'."

    saved = maya.call("remember", text=NOTE, dag_id="etl", key="", shared=None)
    (found,) = maya.call("recall", query="orders", dag_id="etl")["notes"]
    assert saved == f"In the memory of DAG 'etl': Saved as note {found['id']}."
    assert found["text"] == NOTE
    assert NOTE in maya.call("load", dag_id="etl")
    assert "Corrected" in maya.call("remember", text="Read the view.", dag_id="etl", replaces=found["id"])
    assert texts(admin) == ["Read the view."]
    assert "Forgot" in maya.call("forget", note=found["id"], dag_id="etl")

    assert maya.call("recall", query="view") == "No note matches."
    assert [revision["author"]["user"] for revision in history(admin)] == ["maya"] * 3


def test_the_tools_say_what_they_need_and_whether_they_change_memory(assistant):
    tools = assistant().tools()
    assert {name: tool.input_schema.get("required") for name, tool in tools.items()} == {
        **dict.fromkeys(READING),
        "recall": ["query"],
        "remember": ["text"],
        "forget": ["note"],
    }
    assert [name for name, tool in tools.items() if tool.annotations.read_only_hint] == READING


def test_each_kind_of_memory_is_listed_searched_and_changed_only_by_name(assistant, admin):
    ok(admin.put(f"{B}/shared/warehouse/access", json={"admitted_dags": ["etl"]}))
    client = assistant()
    kinds = [{}, {"shared": "warehouse"}, {"dag_id": "etl"}, {"dag_id": "etl", "key": "acme"}]
    for number, kind in enumerate(kinds):
        client.call("remember", text=f"Invoice rule {number}", **kind)
    kinds[0] = {"global": True}

    assert places(client.call("list_memories")) == kinds[:3]
    assert places(client.call("list_memories", offset=2)) == kinds[2:3]
    assert places(client.call("list_memories", dag_id="etl")) == kinds[3:]
    assert sorted(places(client.call("recall", query="invoice")), key=kinds.index) == kinds
    assert sorted(places(client.call("recall", query="invoice", dag_id="etl")), key=kinds.index) == kinds[:3]
    assert places(client.call("recall", query="invoice", dag_id="other")) == kinds[:1]
    assert client.call("load", dag_id="etl", key="acme").count("Invoice rule") == 4
    assert "Invoice rule" not in client.call("load", dag_id="etl", budget=1)
    assert "No note in the memory of DAG" in client.refusal("forget", note="Invoice rule 0", dag_id="etl")
    assert "check the spelling" in client.call("remember", text="A fact", dag_id="elt")


def test_what_an_assistant_loads_or_recalls_counts_as_used(assistant, admin):
    put(admin, "- Acme pays late.\n- Globex pays early.\n- Initech ships by sea.\n- Hooli is new.\n")
    one = assistant()
    one.call("load", dag_id="etl", query="Acme")
    one.call("recall", dag_id="etl", query="Globex")
    one.call("recall", query="Hooli")
    used = [note["text"] for note in ok(admin.get(f"{ETL}/notes", params={"sort": "least_used"}))["notes"]]
    assert used == ["Initech ships by sea.", "Acme pays late.", "Globex pays early.", "Hooli is new."]


@pytest.mark.parametrize("where", [{"dag_id": "etl"}, {}])
def test_the_steps_around_several_matches_are_given_once(assistant, admin, where):
    put(admin, "To restart:\n\n1. Stop the loader.\n2. Clear the lock.\n3. Start the loader.\n")
    first, second = assistant().call("recall", query="loader", **where)["notes"]
    assert "2. Clear the lock." in first["context"]
    assert "context" not in second


def test_an_assistant_has_only_its_users_rights(api, assistant, admin, configure):
    configure("core", multi_team=True)
    create_dag("sales", team="sales")
    create_dag("ledger", team="finance")
    for scope in (B, f"{B}/dags/sales", f"{B}/dags/ledger"):
        remember(admin, f"Invoices of {scope}", scope)
    ok(api.task("ledger").post(f"{B}/failures/report", json={"error": "KeyError: 'price'"}))
    viewer = assistant("viewer", teams=["sales"])

    assert places(viewer.call("list_memories")) == [{"dag_id": "sales"}]
    assert places(viewer.call("recall", query="invoices")) == [{"dag_id": "sales"}]
    assert viewer.call("load", dag_id="sales").count("Invoices") == 1
    assert viewer.call("known_failures")["failures"] == []
    for tool in READING:
        query = {"query": "invoices"} if tool == "recall" else {}
        assert "You may not read" in viewer.refusal(tool, dag_id="ledger", **query)
    for address in ("", "?write=review"):
        viewer = assistant("viewer", address, teams=["sales"])
        assert "You may not change" in viewer.refusal("remember", text="A fact", dag_id="sales")
        assert "You may not change" in viewer.refusal("forget", note="Any", dag_id="sales")


def test_a_tasks_token_acts_as_the_task(assistant, admin, task):
    client = assistant(token=proof.bearer_token(task.task.authorization))
    assert client.call("remember", text="A fact").startswith("In the memory of DAG 'etl': Saved")
    assert places(client.call("recall", query="fact")) == [{"dag_id": "etl"}]
    assert history(admin)[0]["author"]["task_id"] == "agent"
    assert "You may not read" in client.refusal("load", dag_id="other")
    assert "A task may not" in client.refusal("list_memories")


def test_the_address_makes_it_read_only_or_sends_changes_to_review(assistant, admin):
    remember(admin, "Old.")
    reader, proposer = assistant(query="?write=off"), assistant("user", "?write=review", username="maya")

    assert list(reader.tools()) == READING
    assert "read only" in reader.refusal("remember", text="New.", dag_id="etl")
    assert "read only" in reader.refusal("forget", note="Old.", dag_id="etl")
    assert "Proposed" in proposer.call("remember", text="New.", dag_id="etl")
    assert "Proposed" in proposer.call("forget", note="Old.", dag_id="etl")

    assert texts(admin) == ["Old."]
    assert {(one["action"], one["author"]["user"]) for one in pending(admin)} == {
        ("add", "maya"),
        ("forget", "maya"),
    }


def test_a_known_failure_is_found_by_its_error_with_its_fix(assistant, admin, task, configure):
    error = "OSError: the volume /data/{} has no space left"
    failure = ok(task.post(f"{B}/failures/report", json={"error": error.format(17)}))
    ok(admin.post(f"{ETL}/failures/{failure['id']}/fix", json={"text": "Empty the staging area."}))
    client = assistant(query="?write=off")

    found = client.call("known_failures", error=error.format(23))

    assert found["fix"] == "Empty the staging area."
    assert [(one["dag_id"], one["task_id"], one["count"]) for one in found["failures"]] == [
        ("etl", "agent", 1)
    ]
    assert client.call("known_failures", dag_id="etl")["failures"] == found["failures"]
    assert client.call("known_failures", error="KeyError: 'price'") == {"failures": [], "fix": None}
    configure(track_failures=False)
    assert "track_failures is off" in client.call("known_failures")["remark"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_bad_call_is_explained_and_its_values_are_kept_nowhere(assistant, admin, database, caplog, mode):
    client = assistant(mode=mode)
    caplog.set_level(logging.INFO)
    for tool, arguments, words in [
        ("remember", {"text": f"The key is {AWS_KEY}"}, "AWS"),
        ("remember", {"text": "A fact", "dag": AWS_KEY}, "remember takes: dag_id"),
        ("remember", {"text": [AWS_KEY]}, "valid string"),
        ("remember", {}, "'text': Field required"),
        ("remember", {"text": "a\0b"}, "NUL"),
        ("remember", {"text": "A fact", "key": "acme"}, "no partitions"),
        ("remember", {"text": "A fact", "shared": "nothing"}, "nothing"),
        ("load", {"dag_id": "a/b"}, "not a DAG id"),
        ("purge", {}, "no tool"),
    ]:
        refusal = client.refusal(tool, **arguments)
        assert words in refusal
        assert AWS_KEY not in refusal + caplog.text
    assert texts(admin, B) == stored_anywhere(database, AWS_KEY) == []


def test_a_crash_is_logged_and_not_shown(assistant, monkeypatch, caplog):
    monkeypatch.setattr(writing, "remember", lambda *arguments, **options: {}["internal detail"])
    assert "internal detail" not in assistant().refusal("remember", text="A fact")
    assert "internal detail" in caplog.text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_client_shows_why_it_cannot_connect(assistant, mode):
    cannot_connect(assistant(token="expired", mode=mode), "get a token from POST /auth/token")
    cannot_connect(assistant(query="?readonly=true", mode=mode), "This route takes: write")
    cannot_connect(assistant(query="?write=no", mode=mode), "'direct', 'review' or 'off'")


def test_without_the_extra_the_answer_says_what_to_install(assistant, admin, monkeypatch):
    route._import_server.cache_clear()
    monkeypatch.delitem(sys.modules, "airflow_agent_memory.api.mcp.server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.server", None)

    cannot_connect(assistant(), r"Install `airflow-agent-memory\[mcp\]`")
    assert ok(admin.post(MCP, json={}), 503)["code"] == "not_configured"


def test_nothing_imports_the_sdk_before_the_first_mcp_request():
    script = (
        "import sys, airflow_agent_memory.plugin, airflow_agent_memory.cli.definition;"
        "from airflow_agent_memory.api.app import create_app; create_app();"
        "sys.exit('mcp' in sys.modules or 'mcp_types' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_requests_are_checked_and_bounded_and_hold_no_stream_open(api, admin):
    def status(content, client=admin):
        return client.post(MCP, content=content, headers=ACCEPT).status_code

    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    assert "mcp-session-id" not in admin.post(MCP, content=ping, headers=ACCEPT).headers
    assert [status(ping), status(ping, api(None)), status(ping + " " * 3_000_000)] == [200, 401, 413]
    assert [status(body) for body in ("", "{", "[]", b"\xff", "[" * 100 + "]" * 100)] == [400] * 5
    version = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "subscriptions/listen"}
    about = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}
    params = {"_meta": meta, "notifications": {"toolsListChanged": True}}
    listen = {"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params}
    assert "Method not found" in admin.post(MCP, json=listen, headers=ACCEPT | version).text
    assert admin.get(MCP, headers=ACCEPT).status_code == admin.delete(MCP).status_code == 405


def test_calls_wait_in_the_bulkhead_behind_http_writes_and_use_none_of_airflows_threads(
    api, assistant, admin, monkeypatch
):
    released, started, save = threading.Event(), threading.Event(), writing.remember

    def stalled(*arguments, **options):
        started.set()
        released.wait(120)
        return save(*arguments, **options)

    monkeypatch.setattr(writing, "remember", stalled)
    client = assistant()

    async def scenario():
        airflows = anyio.to_thread.current_default_thread_limiter()
        airflows.total_tokens = 1
        http = httpx2.AsyncClient(transport=client.transport, headers=client.headers)
        async with (
            airflows,
            asyncio.timeout(120),
            client.connected() as session,
            asyncio.TaskGroup() as calls,
        ):
            calls.create_task(http.post(f"http://testserver{ETL}/notes", json={"text": "First."}))
            while not started.is_set():
                await asyncio.sleep(0.01)
            calls.create_task(session.call_tool("remember", {"text": "Second.", "dag_id": "etl"}))
            while not bulkhead._queue.waiting:
                await asyncio.sleep(0.01)
            assert not (await session.call_tool("load", {"dag_id": "etl"})).is_error
            released.set()

    asyncio.run(scenario())
    assert texts(admin) == ["First.", "Second."]
