"""Postgres, two API servers, and a Celery worker that cannot reach the database."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import httpx2
import pytest
import sqlalchemy as sa

from dev.local_airflow import MEMORY_API as B
from tests.harness.assistant import Assistant
from tests.harness.model import Call

SHAPES = {"fab_under_a_path": {"auth": "fab", "base_path": "/airflow"}, "simple_at_the_root": {}}
# A slow machine must not make a task give up on a server that is starting.
PATIENCE = {"AIRFLOW__AGENT_MEMORY__RETRY_SECONDS": "300", "AIRFLOW__WORKERS__MAX_FAILED_HEARTBEATS": "100"}

# Pytest groups tests by a parameter's position, so these share the first deployment.
with_fab = pytest.mark.parametrize("cluster", ["fab_under_a_path"], indirect=True)


@pytest.fixture(scope="module", params=SHAPES)
def cluster(request, new_airflow, postgres, redis_url):
    with new_airflow(
        dag_folders=[Path(__file__).parent / "deployment_dags"],
        database_url=postgres.create_database(),
        celery_broker=redis_url,
        replicas=2,
        env=PATIENCE,
        **SHAPES[request.param],
    ) as cluster:
        yield cluster


def texts(client, scope):
    return [note["text"] for note in client.get(f"{scope}/notes").raise_for_status().json()["notes"]]


def views(client, scope):
    """Whether the document, a search and the prompt block each mention invoices."""
    answers = (
        client.get(scope),
        client.get(f"{scope}/search", params={"q": "invoices"}),
        client.post(f"{scope}/load", json={}),
    )
    return ["Invoices" in answer.raise_for_status().text for answer in answers]


def test_what_an_agent_saves_is_in_the_prompt_of_its_next_run(cluster, model):
    first, second = (
        model.script(Call("remember", text="Refunds arrive late."), "Saved."),
        model.script("Yes."),
    )
    cluster.run("deployment_agent", {"prompt": first.prompt})
    cluster.run("deployment_agent", {"prompt": second.prompt})
    assert "Refunds arrive late." not in "".join(first.requests[0].texts("user"))
    assert "Refunds arrive late." in "".join(second.requests[0].texts("user"))


@pytest.mark.parametrize(("writes", "reads"), [(0, 1), (1, 0)])
def test_a_change_through_one_replica_is_seen_at_once_through_the_other(cluster, writes, reads):
    writer, reader = cluster.client(replica=writes), cluster.client(replica=reads)
    scope = f"{B}/dags/replica_{writes}"
    writer.post(f"{scope}/notes", json={"text": "Orders come hourly"}).raise_for_status()
    assert views(reader, scope) == [False] * 3

    note = writer.post(f"{scope}/notes", json={"text": "Invoices come daily"}).raise_for_status().json()
    assert views(reader, scope) == [True] * 3
    writer.delete(f"{scope}/notes/{note['id']}").raise_for_status()
    assert views(reader, scope) == [False] * 3

    note = writer.post(f"{scope}/notes", json={"text": "Invoices come weekly"}).raise_for_status().json()
    assert views(reader, scope) == [True] * 3
    writer.delete(f"{scope}/notes/{note['id']}", params={"purge": True}).raise_for_status()
    assert views(reader, scope) == [False] * 3


class TakingTurns(httpx2.AsyncHTTPTransport):
    """A load balancer that sends each request to the next replica."""

    def __init__(self, ports):
        super().__init__(limits=httpx2.Limits(max_keepalive_connections=0))
        self.ports = cycle(ports)

    async def handle_async_request(self, request):
        request.url = request.url.copy_with(port=next(self.ports))
        return await super().handle_async_request(request)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_any_replica_answers_any_request_of_an_mcp_client(cluster, mode):
    token = cluster.client("user").headers["Authorization"].removeprefix("Bearer ")
    assistant = Assistant(f"{cluster.urls[0]}{B}/mcp", token, TakingTurns(cluster.ports), mode)
    dag_id = f"mcp_{mode}"

    assistant.call("remember", text="Invoices come daily", dag_id=dag_id)
    (note,) = assistant.call("recall", query="invoices", dag_id=dag_id)["notes"]
    assistant.call("forget", note=note["id"], dag_id=dag_id)

    history = cluster.client().get(f"{B}/dags/{dag_id}/history").json()["revisions"]
    assert [(one["action"], one["author"]["user"]) for one in history] == [
        ("forget", "user"),
        ("remember", "user"),
    ]
    assert "You may not change" in assistant.refusal("remember", text="For every DAG")


def test_twenty_mapped_tasks_save_a_shared_fact_once_and_each_its_own(cluster):
    run = cluster.run("deployment_mapped")
    assert Counter(run.xcom("remember", index) for index in range(20)) == {"created": 1, "existing": 19}
    assert sorted(texts(cluster.client(replica=1), f"{B}/dags/deployment_mapped")) == sorted(
        ["The warehouse closes at noon", *(f"Shard {number} is loaded" for number in range(20))]
    )


def test_concurrent_calls_to_both_replicas_all_succeed_and_leave_no_transaction_open(cluster):
    scope = f"{B}/dags/crowded"
    clients = [cluster.client(user, replica) for user in ("admin", "op", "user") for replica in (0, 1)]

    def call(number):
        client = clients[number % len(clients)]
        answers = (
            client.post(f"{scope}/notes", json={"text": f"Fact {number // 2}"}),
            client.post(f"{scope}/load", json={}),
            client.get(f"{B}/dags"),
        )
        return [answer.status_code for answer in answers]

    with ThreadPoolExecutor(60) as pool:
        statuses = Counter(status for answered in pool.map(call, range(120)) for status in answered)
    assert statuses == {201: 60, 200: 300}
    assert sorted(texts(clients[0], scope)) == sorted(f"Fact {number}" for number in range(60))

    # Such a connection is lost to the pool, and its locks block the next migration.
    left_open = "SELECT query FROM pg_stat_activity WHERE state = 'idle in transaction' AND datname = %s"
    engine = sa.create_engine(cluster.database_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        cluster.wait_for(
            lambda: not connection.exec_driver_sql(left_open, (engine.url.database,)).all(),
            "every transaction to end",
            timeout=30,
        )


def allowed(client, scope):
    """Which of reading, adding, replacing and clearing the client may do."""
    answers = {
        "read": client.get(scope),
        "add": client.post(f"{scope}/notes", json={"text": "Added"}),
        "replace": client.put(scope, json={"content": "- Replaced\n"}),
        "clear": client.delete(scope),
    }
    assert all(answer.is_success or answer.status_code == 403 for answer in answers.values()), answers
    return [action for action, answer in answers.items() if answer.is_success]


EVERYTHING = ["read", "add", "replace", "clear"]


@with_fab
@pytest.mark.parametrize(
    ("role", "on_a_dag", "on_global"),
    [
        ("viewer", ["read"], []),
        ("user", EVERYTHING, []),
        ("op", EVERYTHING, EVERYTHING),
        ("admin", EVERYTHING, EVERYTHING),
    ],
)
def test_each_role_has_the_rights_that_it_has_on_dags_and_variables(cluster, role, on_a_dag, on_global):
    assert allowed(cluster.client(role), f"{B}/dags/roles") == on_a_dag
    assert allowed(cluster.client(role), B) == on_global


@with_fab
def test_a_role_with_one_dag_reaches_only_that_dags_memory(cluster):
    admin, own, other = cluster.client(), "deployment_restart", "payroll"
    cluster.wait_for_dag(own)
    actions = [
        {"action": {"name": action}, "resource": {"name": f"DAG:{own}"}}
        for action in ("can_read", "can_edit")
    ]
    admin.post("/auth/fab/v1/roles", json={"name": "one_dag", "actions": actions}).raise_for_status()
    user = dict.fromkeys(("username", "first_name", "last_name"), "owner")
    user |= {"email": "owner@example.com", "password": cluster.password, "roles": [{"name": "one_dag"}]}
    admin.post("/auth/fab/v1/users", json=user).raise_for_status()
    for scope in (B, f"{B}/dags/{own}", f"{B}/dags/{other}"):
        for review in (False, True):
            note = {"text": f"In {scope}, with review {review}", "review": review}
            admin.post(f"{scope}/notes", json=note).raise_for_status()

    owner = cluster.client("owner")
    assert [dag["dag_id"] for dag in owner.get(f"{B}/dags").json()["dags"]] == [own]
    assert [proposal["dag_id"] for proposal in owner.get(f"{B}/proposals").json()["proposals"]] == [own]
    assert [note["dag_id"] for note in owner.post(f"{B}/dags/{own}/load", json={}).json()["notes"]] == [own]
    assert allowed(owner, f"{B}/dags/{own}") == EVERYTHING
    assert allowed(owner, f"{B}/dags/{other}") == allowed(owner, B) == []
    admin.delete(B).raise_for_status()


@with_fab
def test_a_call_without_a_valid_login_is_refused(cluster):
    for headers in ({}, {"Authorization": "Bearer not-a-token"}):
        assert cluster.client(None).get(B, headers=headers).status_code == 401


@with_fab
def test_a_persons_change_is_in_airflows_audit_log_without_its_text(cluster):
    cluster.wait_for_dag("deployment_agent")  # Airflow shows no events of a DAG that it does not know.
    scope, where = f"{B}/dags/deployment_agent", {"dag_id": "deployment_agent", "owner": "op"}
    cluster.client("op").post(f"{scope}/notes", json={"text": "Quince"}).raise_for_status()
    log = cluster.client().get("/api/v2/eventLogs", params=where).raise_for_status()
    assert [event["event"] for event in log.json()["event_logs"]] == ["agent_memory.remember"]
    assert "Quince" not in log.text


def test_a_tasks_call_outlasts_a_restart_of_the_api_server(cluster, tmp_path):
    run = cluster.trigger("deployment_restart", {"folder": str(tmp_path)})
    cluster.wait_for(lambda: len(list(tmp_path.glob("*.waiting"))) == 2, "both tasks to start")
    cluster.kill_api_server()
    (tmp_path / "server_is_down").touch()
    cluster.wait_for(lambda: len(list(tmp_path.glob("*.calling"))) == 2, "both tasks to call")
    cluster.start_api_server()
    run.wait()
    saved = texts(cluster.client(), f"{B}/dags/deployment_restart")
    assert sorted(saved) == ["From a first call", "From a later call"]
    assert "Trying again" in run.log("remember", 1)
