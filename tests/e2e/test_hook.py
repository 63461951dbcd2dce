"""The hook under a real scheduler, API server and DAG processor."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_agent_memory import AgentMemoryHook
from airflow_agent_memory.core.errors import Forbidden

B = "/api/v1/settings/agent/memory"
WAREHOUSE_PASSWORD = "quince" + "-Ladder-93"


def add_connection(airflow, connection_id, **fields):
    body = {"connection_id": connection_id, **fields}
    airflow.client().post("/api/v2/connections", json=body).raise_for_status()


def user_connection(airflow, login):
    return {"conn_type": "agent_memory", "host": airflow.url, "login": login, "password": airflow.password}


def notes(airflow, dag_id):
    return {note["text"] for note in airflow.client().get(f"{B}/dags/{dag_id}/notes").json()["notes"]}


@pytest.fixture(scope="module")
def tasks(airflow):
    add_connection(airflow, "warehouse", conn_type="generic", password=WAREHOUSE_PASSWORD)
    airflow.wait_for_dag("hook_tasks")
    airflow.client().put(f"{B}/dags/hook_tasks", json={"content": "- Keep {{ ds }}\n"}).raise_for_status()
    return airflow.run("hook_tasks")


def test_a_task_reads_by_macro_and_writes_by_context_and_its_log_says_so(airflow, tasks):
    assert ") Keep {\u200b{ ds }}\n" in tasks.xcom("reads")
    assert notes(airflow, "hook_tasks") == {"Keep {{ ds }}", "A task wrote this"}
    assert "Memory: loaded 1 note(s), left out 0" in tasks.log("reads")
    assert "'A task wrote this'" in tasks.log("reads")


def test_a_task_that_uses_no_memory_does_not_even_load_the_client(tasks):
    assert tasks.xcom("uses_no_memory") is False


def test_the_password_of_a_connection_that_the_task_used_is_refused(tasks):
    assert "a value that Airflow knows to be secret on line 1" in tasks.xcom("leaks")
    assert WAREHOUSE_PASSWORD not in tasks.xcom("leaks") + tasks.log("leaks")


@pytest.fixture(scope="module")
def dag_callback(airflow, tmp_path_factory):
    """What the DAG's own callback found in the DAG processor, after each task's callbacks had run."""
    add_connection(airflow, "memory_user", **user_connection(airflow, "admin"))
    report = tmp_path_factory.mktemp("callbacks") / "report.json"
    airflow.trigger("hook_callbacks", {"report": str(report)}).wait("failed")
    return json.loads(airflow.wait_for(lambda: report.exists() and report.read_text(), "the DAG's callback"))


def test_every_kind_of_callback_works_or_says_at_once_what_it_needs(airflow, dag_callback):
    kinds = ("execute", "success", "skipped", "retry", "failure", "dag")
    expected = {f"From the {kind} callback" for kind in kinds}
    airflow.wait_for(lambda: notes(airflow, "hook_callbacks") == expected, "each callback's note", timeout=60)
    assert "needs a connection of type agent_memory" in dag_callback["refusal"]


def test_the_dag_processor_imports_the_operator_once_and_not_in_each_parse(dag_callback):
    assert dag_callback["preloaded"]


def test_held_changes_take_effect_after_success_and_not_after_a_failure_or_a_kill(airflow):
    run = airflow.trigger("hook_holds").wait("failed")
    airflow.wait_for(
        lambda: "2 held change(s) were applied" in run.log("succeeds"), "the changes", timeout=60
    )
    assert (run.xcom("succeeds"), notes(airflow, "hook_holds")) == ("", {"Held by a task that succeeds"})
    files = airflow.client().get(f"{B}/agents/holder/files").json()["files"]
    assert [file["path"] for file in files] == ["succeeds.md"]
    assert all("'holder': held" in run.log(task_id) for task_id in ("fails", "dies"))


def test_a_write_waits_for_an_api_server_that_is_restarting(airflow, monkeypatch, configure):
    configure(retry_seconds=300)
    monkeypatch.setenv("AIRFLOW_CONN_ADMIN", json.dumps(user_connection(airflow, "admin")))
    airflow.kill_api_server()
    with ThreadPoolExecutor() as thread:
        write = thread.submit(AgentMemoryHook("admin", "hook_restart").remember, "Sent while it was down")
        airflow.start_api_server()
    assert write.result().outcome == "created"
    assert notes(airflow, "hook_restart") == {"Sent while it was down"}


def test_a_script_has_the_rights_of_its_connections_user(airflow, monkeypatch):
    for login in ("admin", "viewer"):
        monkeypatch.setenv(f"AIRFLOW_CONN_{login.upper()}", json.dumps(user_connection(airflow, login)))
    admin, viewer = (AgentMemoryHook(login, "..", key="a/b & c") for login in ("admin", "viewer"))
    admin.remember("From a script")
    assert viewer.get_memory() == "- From a script\n"
    assert viewer.test_connection() == (True, "Connected to agent memory.")
    with pytest.raises(Forbidden):
        viewer.forget("From a script")


def test_airflow_dags_test_needs_no_server(new_airflow, tmp_path):
    (tmp_path / "lone.py").write_text(
        "from airflow.sdk import DAG, task\n"
        "with DAG('lone'):\n"
        "    write = task(task_id='write')(lambda agent_memory=None: agent_memory.remember('Offline').id)\n"
        "    read = task(task_id='read')(lambda block: print(block.upper()))\n"
        "    write() >> read('{{ macros.agent_memory.load() }}')\n"
    )
    never_started = new_airflow(dag_folders=[tmp_path])
    assert ") OFFLINE" in never_started.cli("dags", "test", "lone").stdout
