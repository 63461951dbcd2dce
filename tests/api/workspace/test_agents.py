"""Who may use an agent."""

import pytest

from tests.api.workspace.agent_files import A, B, at_once, chunk_bytes, paths, put, read, refusal, save, sql

FOR_USERS_OF_THE_AGENT = [
    ("GET", "", None),
    ("GET", "/files", None),
    ("GET", "/files/a.md", None),
    ("PUT", "/files/a.md", "x"),
    ("DELETE", "/files/a.md", None),
    ("POST", "/edit", {"path": "a.md", "new_text": "x"}),
    ("POST", "/sql", {"database": "d", "sql": "SELECT 1"}),
    ("POST", "/search", {"q": "x"}),
    ("POST", "/load", {}),
]
FOR_PEOPLE = [
    ("PUT", "", {"admitted_dags": None}),
    ("DELETE", "", None),
    ("GET", "/history", None),
    ("POST", "/restore", {"version": 1}),
    ("GET", "/proposals/0123456789ab", None),
]


def statuses(client, calls):
    return {client.request(method, A + path, json=body).status_code for method, path, body in calls}


def test_every_route_refuses_those_who_may_not_use_the_agent(api, admin, task):
    save(task, "a.md", "kept")
    ended = api.task("etl", task_id="ended")
    ended.task.end(minutes_ago=6)
    every_call = FOR_USERS_OF_THE_AGENT + FOR_PEOPLE

    assert statuses(api(None), every_call) == statuses(ended, every_call) == {401}
    for client in (api("viewer"), api("user"), api.task("billing")):
        assert statuses(client, every_call) == {403}
        assert client.get(f"{B}/agents").status_code == 403
    assert statuses(task, FOR_PEOPLE) == {403}
    assert read(admin, "a.md") == b"kept"
    assert (
        statuses(api("op"), FOR_USERS_OF_THE_AGENT) == statuses(task, FOR_USERS_OF_THE_AGENT) - {404} == {200}
    )


def test_an_admins_agent_admits_every_dag_until_it_is_narrowed(any_database, api, admin, task):
    save(admin, "a.md", "x")
    assert read(task, "a.md") == b"x"
    assert admin.put(A, json={"admitted_dags": ["ETL", "billing"]}).json()["admitted_dags"] == [
        "ETL",
        "billing",
    ]
    assert "does not admit DAG 'etl'" in refusal(task.get(f"{A}/files/a.md"), 403)
    assert read(api.task("billing"), "a.md") == b"x"
    admin.put(A, json={"admitted_dags": []}).raise_for_status()
    assert api.task("billing").get(A).status_code == 403


def test_of_two_dags_that_race_to_make_an_agent_one_is_admitted(any_database, api, admin):
    clients = [api.task(dag_id, map_index=index) for dag_id in ("etl", "billing") for index in range(3)]
    answers = at_once(lambda client: client.post(f"{A}/load", json={}).status_code, clients)
    [winner] = admin.get(A).json()["admitted_dags"]
    assert answers == [200 if client.task.dag_id == winner else 403 for client in clients]


def test_names_and_paths_are_case_sensitive(any_database, admin):
    for path in ("notes.md", "Notes.md", "notés.md", "R/a", "r/a", "r_/a"):
        save(admin, path, path)
    admin.put(f"{B}/agents/Scout/files/other.md", content="x").raise_for_status()
    assert [agent["name"] for agent in admin.get(f"{B}/agents").json()["agents"]] == ["Scout", "scout"]
    assert read(admin, "Notes.md") == b"Notes.md"
    assert len(paths(admin)) == 6
    assert paths(admin, prefix="r/") == ["r/a"]
    assert paths(admin, prefix="%") == []


def test_a_refused_first_write_makes_no_agent(admin):
    assert put(admin, "SOUL.md", "x" * 20_000).status_code == 413
    assert put(admin, "a.md", "x", headers={"If-Match": "*"}).status_code == 412
    assert "no agent 'scout'" in refusal(admin.get(A), 404)


@pytest.mark.parametrize("name", ["%2E%2E", ".hidden", "a%00b", "a b", "x" * 251])
def test_a_bad_name_is_refused(admin, task, name):
    assert admin.put(f"{B}/agents/{name}/files/a.md", content="x").status_code == 400
    assert task.post(f"{B}/agents/{name}/load", json={}).status_code == 400


def test_deleting_an_agent_leaves_nothing_and_is_audited(any_database, admin, task):
    save(task, "a.md", "x", headers={"Idempotency-Key": "k"})
    save(task, "SOUL.md", "proposed")
    sql(task, "CREATE TABLE t (n)").raise_for_status()
    task.post(f"{A}/load", json={}).raise_for_status()
    read(task, "a.md")

    admin.delete(A).raise_for_status()

    assert chunk_bytes(any_database) == 0
    assert admin.get(f"{B}/proposals").json()["total_entries"] == 0
    with any_database.engine.connect() as connection:
        events = connection.exec_driver_sql("SELECT event, owner FROM log").all()
    assert [tuple(event) for event in events] == [("agent_memory.delete_agent", "admin")]
