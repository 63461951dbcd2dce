"""``tests/e2e/test_shell_tasks.py`` has the same on a real Airflow."""

import httpx
import pytest
from airflow.providers.standard.operators.bash import BashOperator
from starlette.testclient import TestClient

from airflow_agent_memory import AgentMemoryError, macros
from airflow_agent_memory.core import proof
from tests.operators.in_process import B, new_dag, notes, result, run


def test_a_token_has_its_tasks_rights_and_lifetime(api):
    task = api.task("etl").task
    token = proof.bearer_token(task.authorization)

    def status(method, path, bearer=token, **body):
        headers = {"Authorization": f"Bearer {bearer}"}
        return TestClient(api.app).request(method, B + path, headers=headers, json=body or None).status_code

    assert status("POST", "/dags/etl/notes", text="A fact") == 201
    assert status("POST", "/notes", text="For everyone") == 202
    assert status("GET", "/dags/other") == 403
    assert status("POST", "/dags/etl/notes", text=f"I was given {token}") == 400
    for wrong in (token[:-1], proof.TOKEN_PREFIX, f"{proof.TOKEN_PREFIX}{task.id}"):
        assert status("GET", "/dags/etl", wrong) == 401
    task.end(minutes_ago=6)
    assert status("GET", "/dags/etl") == 401


def test_a_container_keeps_its_token_while_its_task_is_deferred(api):
    client = api.task("etl")
    client.task.end(minutes_ago=60, state="deferred")
    assert client.get(f"{B}/dags/etl").status_code == 200
    client.task.end(minutes_ago=6, state="failed")
    assert client.get(f"{B}/dags/etl").status_code == 401


def test_curl_works_under_dag_test_until_the_task_ends(api):
    with new_dag() as dag:
        BashOperator(
            task_id="shell",
            env={"URL": "{{ macros.agent_memory.url() }}", "TOKEN": "{{ macros.agent_memory.token() }}"},
            bash_command="""
                curl -sSf $URL/notes -H "Authorization: Bearer $TOKEN" -H "Content-Type: application/json" \\
                    -d '{"text": "From curl"}'
                echo; echo $URL $(curl -s -o /dev/null -w '%{http_code}' $URL)
            """,
        )
    url, without_the_token = result(run(dag), "shell").split()
    assert notes(api) == ["From curl"]
    assert without_the_token == "401"
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False)


@pytest.mark.parametrize("macro", [macros.url, macros.token])
def test_the_macros_need_a_task(macro):
    with pytest.raises(AgentMemoryError, match="only in a running task"):
        macro()
