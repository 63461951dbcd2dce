"""Memory keeps to its share of the API server's threads, connections and memory."""

import asyncio
import json
import re
import threading
from contextlib import contextmanager

import anyio.to_thread
import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.api import bodies
from airflow_agent_memory.api.app import create_app
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import bulkhead
from airflow_agent_memory.service.notes import documents, history, writing
from airflow_agent_memory.service.workspace import files
from airflow_agent_memory.store import scopes
from tests.api.memory import ETL, B, content, ok, put, refused, remember, texts
from tests.harness.api import MOUNT

JSON = {"Content-Type": "application/json"}
AGENT = f"{B}/agents/analyst"


def concurrent(api, client):
    """The same caller as ``client``, for requests that overlap on one event loop."""
    transport = httpx.ASGITransport(api.app)
    return httpx.AsyncClient(transport=transport, base_url="http://testserver", headers=client.headers)


def waiting():
    return len(bulkhead._queue.waiting)


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture(autouse=True)
def patient(monkeypatch, configure):
    """No result may depend on the machine's speed."""
    monkeypatch.setattr(bulkhead, "MAX_WAIT_SECONDS", 300)
    configure(lock_timeout=300)


@pytest.fixture
def stall(monkeypatch):
    """In ``with stall(module, name) as calls:``, calls that name ``mark`` block until the block ends."""

    @contextmanager
    def stalled(module, name, mark="etl"):
        original, released, calls = getattr(module, name), threading.Event(), []

        def blocking(*arguments, **options):
            if mark in repr(arguments[1:]):
                calls.append(arguments)
                released.wait()
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, blocking)
        try:
            yield calls
        finally:
            released.set()

    return stalled


def start(count, request):
    return asyncio.gather(*(request(number) for number in range(count)))


def test_no_route_needs_one_of_airflows_threads(api, admin, task):
    ok(admin.put(f"{AGENT}/files/a.md", content="a"))
    paths = create_app().openapi()["paths"]

    async def scenario():
        airflows = anyio.to_thread.current_default_thread_limiter()
        airflows.total_tokens = 1
        async with airflows, asyncio.timeout(300):
            for caller in (task, admin):
                for path, operations in paths.items():
                    url = MOUNT + re.sub(r"{\w+}", "etl", path.replace("{name}", "analyst"))
                    for method in operations:
                        response = await concurrent(api, caller).request(method, url, json={})
                        assert response.status_code != 500

    asyncio.run(scenario())


@pytest.mark.parametrize("any_database", ["postgres", "mysql"], indirect=True)
def test_a_locked_scope_holds_up_only_its_own_writers(api, any_database, admin, task):
    remember(admin, "First.")
    other = api.task("other")

    async def scenario():
        ours, theirs = concurrent(api, task), concurrent(api, other)
        with any_database.engine.begin() as connection:
            scopes.lock(connection, Scope("etl"))
            writers = start(20, lambda n: ours.post(f"{ETL}/notes", json={"text": f"Fact {n}"}))
            await until(lambda: waiting() == 19)
            assert "First." in ok(await ours.post(f"{ETL}/load", json={}))["block"]
            ok(await ours.post(f"{ETL}/notes?key=eu", json={"text": "A partition's."}), 201)
            ok(await theirs.post(f"{B}/dags/other/notes", json={"text": "Another DAG's."}), 201)
            # This test's own, and the first writer's.
            await until(lambda: (waiting(), any_database.engine.pool.checkedout()) == (19, 2))
        assert {response.status_code for response in await writers} == {201}

    asyncio.run(scenario())
    assert len(texts(admin)) == 21


@pytest.mark.parametrize("any_database", ["postgres", "mysql"], indirect=True)
@pytest.mark.parametrize("change", ["correct", "forget", "apply held"])
def test_changes_from_many_dags_wait_for_a_locked_wider_scope_in_one_thread(api, any_database, admin, change):
    put(admin, "".join(f"- Fact {number}\n" for number in range(6)), B)
    tasks = [api.task(f"dag_{number}") for number in range(6)]

    def request(number):
        client, url = concurrent(api, tasks[number]), f"{B}/dags/dag_{number}"
        if change == "correct":
            return client.post(f"{url}/notes", json=correction(number))
        if change == "forget":
            return client.post(f"{url}/forget", json={"note": f"Fact {number}", "inherit": True})
        return client.post(f"{B}/held/apply", json={"holds": ["run"]})

    def correction(number):
        return {"text": f"New fact {number}", "replaces": f"Fact {number}", "inherit": True}

    for number, task in enumerate(tasks if change == "apply held" else ()):
        assert task.post(f"{B}/dags/dag_{number}/notes", json=correction(number) | {"hold": "run"}).is_success
        task.task.end()

    async def scenario():
        with any_database.engine.begin() as connection:
            scopes.lock(connection, Scope())
            changes = start(6, request)
            await until(lambda: (waiting(), any_database.engine.pool.checkedout()) == (5, 2))
            ok(await concurrent(api, admin).post(f"{ETL}/notes", json={"text": "Elsewhere."}), 201)
        assert all(response.is_success for response in await changes)

    asyncio.run(scenario())
    assert len(ok(admin.get(f"{B}/proposals"))["proposals"]) == 6


def test_a_slow_file_holds_up_only_its_own_writers(api, admin, stall):
    ok(admin.put(f"{AGENT}/files/slow.md", content="Start\n"))

    async def scenario():
        def append(path, text):
            return concurrent(api, admin).post(f"{AGENT}/edit", json={"path": path, "new_text": text})

        with stall(files, "edit", "slow.md") as calls:
            writers = start(10, lambda n: append("slow.md", f"Line {n}\n"))
            await until(lambda: (len(calls), waiting()) == (1, 9))
            ok(await append("other.md", "Line"))
        await writers

    asyncio.run(scenario())
    assert admin.get(f"{AGENT}/files/slow.md").text.count("Line") == 10


def test_slow_reads_of_many_dags_leave_a_thread_for_loads(api, admin, task, stall):
    async def scenario():
        with stall(history, "page") as calls:
            readers = start(12, lambda n: concurrent(api, admin).get(f"{ETL}{n}/history"))
            await until(lambda: len(calls) + waiting() == 12)
            assert len(calls) == bulkhead.THREADS - 1
            ok(await concurrent(api, task).post(f"{ETL}/load", json={}))
        assert {response.status_code for response in await readers} == {200}

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("bound", "value"), [("MAX_WAITING_ALIKE", 3), ("MAX_WAITING", 3), ("MAX_WAIT_SECONDS", 0)]
)
def test_past_the_queue_a_request_is_told_when_to_return(api, admin, stall, monkeypatch, bound, value):
    async def scenario():
        def write(number):
            return concurrent(api, admin).post(f"{ETL}/notes", json={"text": f"Fact {number}"})

        with stall(writing, "remember") as calls:
            writers = start(4, write)
            await until(lambda: (len(calls), waiting()) == (1, 3))
            monkeypatch.setattr(bulkhead, bound, value)
            response = await write(99)
            refused(response, 503, "busy", "nothing was changed")
            assert (response.headers["Retry-After"], waiting()) == ("1", 3)
        await writers

    asyncio.run(scenario())
    assert sorted(texts(admin)) == [f"Fact {number}" for number in range(4)]


def test_a_request_that_is_cancelled_leaves_the_queue():
    async def scenario():
        claims = bulkhead.writing("etl", None)
        async with bulkhead.admitted(claims):
            waiter = asyncio.create_task(bulkhead.run(claims, lambda: pytest.fail("It ran.")))
            await until(waiting)
            waiter.cancel()
            await until(lambda: not waiting())
        assert await bulkhead.run(claims, lambda: "free") == "free"

    asyncio.run(scenario())


def test_no_route_reads_the_body_of_a_caller_who_may_not_use_it(api, admin, task):
    proposal = remember(task, "For everyone.", B)["id"]
    read, checked = [], 0

    async def body():
        read.append(True)
        yield b"{}"

    for path, operations in create_app().openapi()["paths"].items():
        for method, operation in operations.items():
            if "requestBody" in operation:
                url = MOUNT + re.sub(r"{\w+}", "etl", path.replace("{id}", proposal))
                # A viewer may read every DAG, so a task of another DAG calls those routes.
                caller = api.task("other") if "dagName" in path else api("viewer")
                if path in ("/memory/load", "/memory/search") and caller.get(B).is_success:
                    continue
                if path == "/memory/failures/lookup":  # Open to all, and answers only what they may read.
                    continue
                request = concurrent(api, caller).request(method, url, content=body(), headers=JSON)
                assert (asyncio.run(request).status_code, read) == (403, []), (method, path)
                checked += 1
    assert checked > 25


def test_a_tasks_own_memory_is_not_written_under_a_bad_key_and_the_body_stays_unread(api, task):
    async def body():
        pytest.fail("The body was read.")
        yield b"{}"

    request = concurrent(api, task).put(ETL, params={"key": "k" * 5000}, content=body(), headers=JSON)
    refused(asyncio.run(request), 400, "key")


def test_large_bodies_wait_unread_for_their_part_of_memory(api, admin, stall, monkeypatch):
    monkeypatch.setattr(bulkhead, "_BODY_BYTES", 400_000)
    data, read = json.dumps({"content": "word " * 60_000}).encode(), []

    async def body():
        read.append(True)
        yield data

    async def scenario():
        client, headers = concurrent(api, admin), JSON | {"Content-Length": str(len(data))}
        with stall(documents, "put") as calls:
            uploads = start(3, lambda n: client.put(f"{ETL}{n}", content=body(), headers=headers))
            await until(lambda: (len(calls), waiting()) == (1, 2))
            ok(await client.post(f"{B}/notes", json={"text": "A small body does not wait."}), 201)
            assert len(read) == 1
        assert [response.status_code for response in await uploads] == [200] * 3

    asyncio.run(scenario())


def test_a_body_that_stalls_is_given_up(api, admin, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_ARRIVAL_SECONDS", 0.01)

    async def body():
        yield b" " * 100_000
        await asyncio.Event().wait()

    refused(asyncio.run(concurrent(api, admin).put(ETL, content=body(), headers=JSON)), 400, "did not arrive")


def test_a_large_body_is_parsed_in_one_of_memorys_threads(admin, monkeypatch):
    parse, threads = bodies.parse_json, []
    monkeypatch.setattr(
        bodies, "parse_json", lambda body: threads.append(threading.current_thread().name) or parse(body)
    )
    put(admin, "word " * 20_000)
    assert [name.startswith("agent-memory") for name in threads] == [True]


def test_json_that_would_swell_in_memory_is_refused_unparsed(admin):
    for value, status, words in (
        ("[" + "[]," * 200_000 + "[]]", 413, "100,000 JSON values"),
        ("[" + '"",' * 300_000 + '""]', 413, "100,000 JSON values"),
        ("[" * 65 + "]" * 65, 400, "nested"),
    ):
        refused(admin.put(ETL, content=f'{{"content": {value}}}', headers=JSON), status, words)


@given(st.lists(st.text('[]{}",\\ a'), max_size=5), st.integers(60, 68))
def test_only_brackets_outside_strings_count_as_depth(value, depth):
    for _ in range(depth - 1):
        value = ['\\"[', "\\", value]
    if depth <= bodies.MAX_DEPTH:
        assert bodies.parse_json(json.dumps(value).encode()) == value
    else:
        with pytest.raises(InvalidInput, match="nested"):
            bodies.parse_json(json.dumps(value).encode())


def test_a_document_that_costs_far_more_than_its_size_is_refused(admin, configure):
    configure(max_scope_notes=5000, max_scope_bytes=2_000_000)
    for document, words in (
        ("- a\n" * 400_000, "100,000 lines"),
        ("# a\n" * 6000, "5,100 headings"),
        (f"# {'数' * 500}\n" + "- a\n" * 4000, "very long headings"),
        ("数" * 500_001, "paragraph"),
    ):
        refused(admin.put(ETL, json={"content": document}), 413, words)
    assert content(admin) == ""
