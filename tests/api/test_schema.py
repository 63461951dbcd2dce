"""Requests generated from the OpenAPI document get no server error, and answers of the documented shape."""

import random
import subprocess
from collections import defaultdict
from urllib.parse import quote

import hypothesis
import pytest
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api.memory import ETL, B, history, ok, remember
from tests.harness.api import MOUNT

AGENT = f"{B}/agents/scout"
# Values that the schema allows, and that a database, a date or an encoder may not.
AWKWARD = {
    str: ["a\0b", "\ud800", "%", "x" * 5000, "😀" * 300, "0001-01-01T00:00+14:00", "9999-12-31T23:59-12:00"],
    int: [-1, 0, 2**31 - 1, 2**31, 2**53, 2**63 - 1, 2**63],
}


def generate(operation):
    """Valid and invalid requests for one route: 10, or with the thorough profile 500."""
    cases = []

    @hypothesis.settings(
        max_examples=hypothesis.settings().max_examples // 10,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE))
    def collect(case):
        cases.append(case)

    collect()
    return cases


@pytest.fixture(scope="module")
def requests_by_route():
    """Generating takes longer than calling, so every caller and database is sent the same requests."""
    from airflow_agent_memory.api.app import create_app

    schema = schemathesis.openapi.from_dict(create_app().openapi())
    schema.config.generation.update(with_security_parameters=False)
    return {result.ok().label: generate(result.ok()) for result in schema.get_all_operations()}


def create_things(route, admin, task, caller, tag):
    """Create what a route works on. Returns values that name it, by the parameter that takes them."""
    things = {"dagName": ["etl"], "dag_id": [None, "etl"], "q": ["fact"], "limit": [10], "offset": [0]}
    things |= {"shared": [None], "heading": [None], "evidence": [None], "hold": [False]}
    if "/agents/" in route:
        return things | create_agent(admin, task, caller, tag)
    scope = ETL if "{dagName}" in route else B
    if "/shared/" in route:
        scope, things["name"] = f"{B}/shared/warehouse", ["warehouse"]
        ok(admin.put(f"{scope}/access", json={"admitted_dags": ["etl"]}))
    note = remember(admin, f"Fact {tag}", scope)
    things |= {
        "key": [None, None, None, "acme"],
        "id": [note["id"]],
        "note": [note["text"]],
        "replaces": [None, note["id"]],
        "notes": [note["id"]],
        "revision": [revision["id"] for revision in history(admin, scope, limit=2)],
        "text": [f"Another fact {tag}"],
        "as_of": [None, "2020-01-01", "2100-01-01"],
        "expires_at": [None, "2100-01-01"],
    }
    if "/runs/" in route:
        remember(task, f"Fact of a run {tag}", key="acme")
        ok(task.post(f"{ETL}/load", json={}))
        things |= {"run_id": [task.task.run_id], "task_id": [task.task.task_id]}
    if "/failures" in route:
        failure = ok(task.post(f"{B}/failures/report", json={"error": "KeyError: 'day'"}))
        things |= {"id": [failure["id"]], "scope": ["dag"], "new_since": [None]}
    if "/sync/" in route:
        things |= {"path": ["memory/MEMORY.md"], "paths": ["memory/MEMORY.md"]}
    if "/proposals" in route:
        things["id"] = [remember(task, f"Proposal {tag} {number}", review=True)["id"] for number in range(3)]
    return things


def create_agent(admin, task, caller, tag):
    ok(admin.put(AGENT, json={"admitted_dags": None}))
    ok(admin.put(f"{AGENT}/files/facts.md", content=f"Fact {tag}"))
    proposed = ok(task.put(f"{AGENT}/files/SOUL.md", content=f"Soul {tag}"), 202)
    messages = [{"role": "user", "content": "A fact", "created_at": "2024-01-01T00:00:00Z"}]
    begun = ok(
        caller.post(f"{AGENT}/turns", json={"session": "daily", "key": str(tag), "messages": messages})
    )
    return {
        "name": ["scout"],
        "path": ["facts.md"],
        "old_text": ["", "Fact"],
        "version": [ok(admin.get(f"{AGENT}/history"))["versions"][-1]["id"]],
        "id": [proposed["proposal_id"]],
        "database": ["trends"],
        "sql": ["SELECT 1", "SELECT ?", "CREATE TABLE IF NOT EXISTS trend (day)"],
        "session": ["daily", "daily", "other"],
        "turn": [begun["turn"]],
        "content": ["Hello"],
        "created_at": ["2024-01-01T00:00:00Z"],
    }


def mix(value, things, dice, name=None):
    """Generated values name nothing that exists, so most give way to one that does, or to an awkward one."""
    if isinstance(value, dict):
        return {name: mix(inner, things, dice, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [mix(inner, things, dice, name) for inner in value]
    roll = dice.random()
    if roll < 0.12 and type(value) in AWKWARD:
        return dice.choice(AWKWARD[type(value)])
    return dice.choice(things[name]) if roll < 0.95 and name in things else value


def encoded(value):
    if isinstance(value, list):
        return list(map(encoded, value))
    return value.encode(errors="surrogatepass") if isinstance(value, str) else value


def call(generated, client, things, dice):
    path, query = mix([generated.path_parameters, generated.query], things, dice)
    case = generated.operation.Case(
        path_parameters={name: quote(encoded(str(value)), safe="%") for name, value in path.items()},
        query={name: encoded(value) for name, value in query.items()},
        # Seldom, as a generated If-Match is always stale.
        headers=generated.headers if dice.random() < 0.3 else {},
        body=mix(generated.body, things, dice),
        media_type=generated.media_type,
    )
    login = {"Authorization": client.headers["Authorization"]}
    response = case.call(
        app=client.app, base_url=str(client.base_url.join(MOUNT)), headers=login, timeout=120
    )
    # A path with a line break never reaches the app, so its 404 is not in our shape.
    shape = [] if response.status_code == 404 else [response_schema_conformance]
    case.validate_response(response, checks=[not_a_server_error, *shape])
    return response.status_code


@pytest.fixture
def repository(configure, tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", tmp_path], check=True)
    configure(git_url=tmp_path, track_failures=True)


@pytest.mark.usefixtures("model_connection", "repository")
@pytest.mark.parametrize("any_database", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize("caller", ["admin", "task"])
def test_no_generated_request_gets_a_server_error(any_database, requests_by_route, admin, task, caller):
    client, dice = {"admin": admin, "task": task}[caller], random.Random(f"{caller} {any_database.dialect}")
    statuses = defaultdict(set)
    for route, cases in requests_by_route.items():
        for number, case in enumerate(cases):
            if number % 10 == 0:
                things = create_things(route, admin, task, client, dice.getrandbits(32))
            statuses[route].add(call(case, client, things, dice))
    # A test whose requests were all refused at the door would prove nothing.
    unreached = [route for route, seen in statuses.items() if min(seen) >= 300 and 403 not in seen]
    assert len(unreached) < len(statuses) / 5, "\n".join(unreached)


def test_every_route_declares_the_bearer_token():
    from airflow_agent_memory.api.app import create_app

    document = create_app().openapi()
    [(name, scheme)] = document["components"]["securitySchemes"].items()
    assert (scheme["type"], scheme["scheme"]) == ("http", "bearer")
    operations = [one for path in document["paths"].values() for one in path.values()]
    assert {str(one["security"]) for one in operations} == {str([{name: []}])}
