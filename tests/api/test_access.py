import re

import pytest
import sqlalchemy as sa

from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    found,
    load,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
)
from tests.harness.api import MOUNT, create_dag

#: Bodies that pass validation, by the end of the route's path.
BODIES = {
    "/notes": {"text": "New."},
    "/forget": {"note": "Of the DAG."},
    "/search": {"q": "a"},
    "/rollback": {"revision": 1},
    "/messages": {"content": "Hello."},
    "/{name}": {"admitted_dags": None},
    "/edit": {"path": "a", "new_text": "New."},
    "/sql": {"database": "a", "sql": "SELECT 1"},
    "/restore": {"version": 1},
    "/fix": {"text": "New."},
    "/propose": {"notes": [{"id": digit * 12, "text": "a"} for digit in "12"], "keep": "1" * 12},
    "/lookup": {"error": "KeyError: 'a'"},
    "/report": {"error": "KeyError: 'a'"},
    "/resolve": {"path": "memory/MEMORY.md", "keep": "live"},
}
READS_BY_POST = ("/search", "/load", "/lookup")


@pytest.fixture
def walk(api, admin, configure):
    """Calls every route in the OpenAPI document, on things that exist, and gives each one's status."""
    configure("core", multi_team=True)
    configure(track_failures=True)
    create_dag("etl", team="sales")
    put(admin, "- Global.\n", B)
    note = remember(admin, "Of the DAG.")
    proposal = remember(api.task("etl"), "Proposed.", review=True)
    ok(admin.put(f"{B}/agents/a", json={"admitted_dags": ["etl"]}))
    failure = ok(api.task("etl", task_id="load").post(f"{B}/failures/report", json=BODIES["/report"]))
    names = {"dagName": "etl", "run_id": "run_1", "revision": 1}

    def statuses(client):
        answers = {}
        for path, methods in ok(admin.get(f"{MOUNT}/openapi.json"))["paths"].items():
            names["id"] = (proposal if "proposals" in path else failure if "failures" in path else note)["id"]
            url = MOUNT + re.sub(r"\{(\w+)\}", lambda name: str(names.get(name[1], "a")), path)
            for method, operation in methods.items():
                body = BODIES.get(
                    path[path.rindex("/") :], {"content": "- New.\n"} if method == "put" else {}
                )
                query = {
                    p["name"]: "a"
                    for p in operation.get("parameters", ())
                    if p["in"] == "query" and p["required"]
                }
                sends = {"json": body} if "requestBody" in operation else {}
                answers[f"{method.upper()} {path}"] = client.request(
                    method, url, params=query, **sends
                ).status_code
        assert len(answers) >= 35
        assert (content(admin), content(admin, B)) == ("- Of the DAG.\n", "- Global.\n")
        return answers

    return statuses


def other_than(answers, *statuses):
    return {route: status for route, status in answers.items() if status not in statuses}


def is_read(route):
    return route.startswith("GET") or route.endswith(READS_BY_POST)


def test_every_route_refuses_a_caller_with_no_login(api, walk):
    assert other_than(walk(api(None)), 401) == {}


def test_every_route_refuses_a_task_that_ended_over_five_minutes_ago(api, walk):
    client = api.task("etl", task_id="ended")
    ok(client.get(ETL))
    client.task.end(minutes_ago=6)
    assert other_than(walk(client), 401) == {}


def test_every_route_refuses_a_viewer_who_writes(api, walk):
    answers = walk(api("viewer", teams=["sales"]))
    assert other_than({route: status for route, status in answers.items() if not is_read(route)}, 403) == {}
    assert answers["GET /memory/dags/{dagName}"] == 200


def test_every_route_refuses_another_teams_user(api, walk):
    stranger = api("user", teams=["finance"])
    assert other_than(walk(stranger), 403) == {
        # These list only what the caller may read.
        "GET /memory/dags": 200,
        "GET /memory/shared": 200,
        "GET /memory/proposals": 200,
        "GET /memory/proposals/readable": 200,
        "GET /memory/failures": 200,
        "POST /memory/failures/lookup": 200,
    }
    assert ok(stranger.get(f"{B}/proposals/readable"))["proposals"] == []
    assert ok(stranger.get(f"{B}/dags"))["dags"] == pending(stranger) == []
    assert ok(api("op", teams=["finance"]).get(B))["dagMemories"] == []


def test_every_route_refuses_another_dags_task_all_but_reading_and_proposing_global_notes(api, walk):
    assert other_than(walk(api.task("other")), 403) == {
        "GET /memory": 200,
        "GET /memory/notes": 200,
        "GET /memory/search": 200,
        "POST /memory/search": 200,
        "POST /memory/load": 200,
        "GET /memory/history": 200,
        "GET /memory/history/{revision}": 200,
        "GET /memory/health": 200,
        "POST /memory/notes": 202,
        # These list only what the task may read.
        "GET /memory/proposals/readable": 200,
        "GET /memory/failures": 200,
        "POST /memory/failures/lookup": 200,
        # These name the DAG's note, which is not in global memory.
        "DELETE /memory/notes/{id}": 404,
        "POST /memory/forget": 404,
        "POST /memory/health/propose": 409,
        "GET /memory/notes/{id}/runs": 404,
        # These reach only what the calling task holds, and it has not succeeded.
        "POST /memory/held/apply": 409,
        "POST /memory/held/drop": 200,
        # The calling task's own.
        "GET /memory/replay-state": 200,
        "POST /memory/replay-state": 204,
        "POST /memory/failures/report": 200,
    }


def test_a_task_cannot_approve_purge_roll_back_or_undo_in_its_own_dag(task):
    note = remember(task, "Mine.")
    proposal = remember(task, "Proposed.", review=True)
    refused(task.post(f"{B}/proposals/{proposal['id']}/approve"), 403, "A task may not")
    refused(task.delete(f"{ETL}/notes/{note['id']}?purge=true"), 403, "A task may not")
    refused(task.post(f"{ETL}/rollback", json={"revision": 1}), 403, "A task may not")
    refused(task.post(f"{ETL}/runs/run_1/undo"), 403, "A task may not")


def test_someone_who_may_not_read_global_notes_never_sees_one(api, admin, task):
    remember(admin, "Zanzibar note.", B)
    remember(task, "Zanzibar proposal.", B)
    remember(task, "Plain note.")
    load(task)
    user = api("user")
    refused(user.get(B), 403, "Variables")
    assert found(user, "note", inherit=True) == ["Plain note."]
    assert "Zanzibar" not in str([load(user), pending(user), ok(user.get(f"{ETL}/runs/run_1"))])
    refused(user.post(f"{ETL}/forget", json={"note": "Zanzibar note.", "inherit": True}), 404)


@pytest.mark.parametrize("review", [False, True])
def test_a_deleted_dags_memory_stays_with_its_team(api, admin, database, review):
    create_dag("etl", team="sales")
    remember(admin, "Sales only.", review=review)
    with database.engine.begin() as connection:
        connection.execute(sa.text("DELETE FROM dag"))
    refused(api("user", teams=["finance"]).get(ETL), 403)
    assert pending(api("user", teams=["finance"])) == []
    sales = api("user", teams=["sales"])
    assert "Sales only." in (pending(sales)[0]["text"] if review else content(sales))


@pytest.mark.parametrize(
    "header", ["Bearer nonsense", "AgentMemoryTask nonsense", "AgentMemoryTask {id}.wrong"]
)
def test_wrong_credentials_are_refused(api, task, header):
    ok(task.get(ETL))
    refused(api(None).get(ETL, headers={"Authorization": header.format(id=task.task.id)}), 401)


def test_a_task_is_served_in_its_callbacks(api, any_database):
    succeeded, retrying = api.task("etl", task_id="succeeds"), api.task("etl", task_id="retries")
    for client in (succeeded, retrying):
        ok(client.get(ETL))
    succeeded.task.end(minutes_ago=4)
    succeeded.task.clear_state_store()
    retrying.task.retry(minutes_ago=4)
    assert [remember(client, client.task.task_id)["outcome"] for client in (succeeded, retrying)] == [
        "created"
    ] * 2


def test_an_earlier_try_is_refused_although_the_next_one_runs(task):
    ok(task.get(ETL))
    task.task.retry(minutes_ago=6)
    refused(task.get(ETL), 401, "5 minutes")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://testserver"}, 200),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_cookie_authorises_a_change_only_from_airflows_own_pages(api, headers, status):
    browser = api(None)
    browser.cookies.set("_token", api.token("admin"))
    assert browser.delete(ETL, headers=headers).status_code == status


def test_a_secret_is_refused_as_a_key(admin, task, database):
    for client in (admin, task):
        for method, route, body in (
            ("PUT", "", {"content": "- A."}),
            ("DELETE", "", None),
            ("POST", "/notes", {"text": "A.", "review": True}),
            ("POST", "/load", {}),
        ):
            response = client.request(method, ETL + route, params={"key": AWS_KEY}, json=body)
            assert AWS_KEY not in refused(response, 400, "The key")["message"]
    assert stored_anywhere(database, AWS_KEY) == []


def test_a_runs_record_does_not_show_memory_that_was_moved_to_another_team(api, admin, configure):
    from airflow_agent_memory.service.callers import Trusted
    from airflow_agent_memory.service.upkeep.move import move

    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    create_dag("ledger", team="finance")
    task, sales = api.task("etl"), api("user", teams=["sales"])
    remember(task, "Zanzibar, written.")
    remember(task, "Zanzibar, proposed.", review=True)
    load(task)
    assert "Zanzibar" in sales.get(f"{ETL}/runs/run_1").text
    move(Trusted("tests"), "etl", "ledger")
    (record,) = ok(sales.get(f"{ETL}/runs/run_1"))["tries"]
    assert "Zanzibar" not in str(record)
    assert record["loaded"][0]["hidden"] == 1
    assert "Zanzibar" in admin.get(f"{ETL}/runs/run_1").text
