"""Tasks that use memory over HTTP, with the ``url()`` and ``token()`` macros."""

import json

from dev.local_airflow import MEMORY_API


def test_shell_and_virtualenv_tasks_write_and_read_as_the_task(airflow):
    run = airflow.run("shell_notes")

    assert run.xcom("read") == ["The export takes an hour at the end of a month."]
    history = airflow.client().get(f"{MEMORY_API}/dags/shell_notes/history").raise_for_status().json()
    assert [revision["author"]["task_id"] for revision in history["revisions"]] == ["save"]
    for task_id in ("save", "read"):
        assert "amtask_" not in run.log(task_id) + json.dumps(run.task(task_id))


def test_the_token_is_masked_and_the_command_line_says_what_to_use(airflow, tmp_path):
    run = airflow.run("careless_shell", {"file": str(tmp_path / "token")})
    token = (tmp_path / "token").read_text().strip()
    secret = token.partition(".")[2]

    assert len(secret) > 40
    assert run.task("prints")["rendered_fields"]["env"]["INNOCENT_NAME"] == "***"
    assert "Authorization: Bearer ***" in run.log("prints")
    assert "Logged ***, and before a deferral ***" in run.log("logs")
    assert b"Logged ***" in (airflow.home / "scheduler.log").read_bytes()
    for path in [*airflow.home.rglob("*.log"), *airflow.home.glob("airflow.db*")]:
        assert secret.encode() not in path.read_bytes(), path
    assert airflow.client(None).get("/api/v2/dags", headers={"Authorization": f"Bearer {token}"}).is_error

    assert "macros.agent_memory.token()" in run.log("command")
    assert "Traceback" not in run.log("command")
