"""
The main job, a retry and callbacks on the oldest and the newest Airflow, each in an environment of its own.

The other tests run on the Airflow between them.
"""

import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dev.local_airflow import MEMORY_API
from tests.harness.model import Call, Failure
from tests.harness.servers import find_program

ROOT = Path(__file__).parents[2]
INSTALLS = {
    "3.2.0": ["--resolution", "lowest-direct"],
    # Naming a pre-release admits later ones too.
    "3.4": ["apache-airflow>=3.4.0b2,<3.5"],
}
DAG_MEMORY = f"{MEMORY_API}/dags/versions"


def uv(*arguments):
    result = subprocess.run([find_program("uv"), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.fixture(scope="module", params=INSTALLS)
def airflow(request, new_airflow, tmp_path_factory):
    """Started as on a host that migrates its database without our package."""
    folder = tmp_path_factory.mktemp("version")
    python = folder / "bin/python"
    uv("venv", "--python", sys.executable, folder)
    requirements = ["-r", "pyproject.toml", "pydantic-ai-slim[openai]>=2", *INSTALLS[request.param]]
    uv("pip", "install", "--python", python, *requirements, ROOT)
    env = {
        "PYTHONPATH": "",
        "AIRFLOW__AGENT_MEMORY__AUTO_MIGRATE": "True",
        # Durable runs need it where there is no task state store.
        "AIRFLOW__COMMON_AI__DURABLE_CACHE_PATH": (folder / "durable").as_uri(),
    }
    airflow = new_airflow(python=python, migrate=True, dag_folders=[ROOT / "tests/e2e/version_dags"], env=env)
    airflow.prepare()
    drop_our_tables(airflow.home / "airflow.db")
    airflow.migrate = False
    with airflow:
        assert airflow.client().get("/api/v2/version").json()["version"].startswith(request.param)
        yield airflow


def drop_our_tables(path):
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE '%agent_memory%'"
        tables = connection.execute(query).fetchall()
        assert tables, "`airflow db migrate` did not create them."
        for (name,) in tables:
            connection.execute(f"DROP TABLE {name}")


@pytest.fixture(scope="module")
def scripts(airflow, model):
    outcomes = iter([Failure(), "Done on the second try."])
    return {
        "first": model.script(Call("remember", text="Refunds arrive late."), "Saved."),
        "second": model.script(Call("remember", text="Saved before the failure."), lambda _: next(outcomes)),
    }


@pytest.fixture(scope="module")
def run(airflow, scripts):
    airflow.client().put(
        f"{MEMORY_API}/agents/analyst", json={"admitted_dags": ["versions"]}
    ).raise_for_status()
    return airflow.run("versions", {name: script.prompt for name, script in scripts.items()})


def authors(airflow):
    """Each note's text, with the task, map index and try that the server took its writer for."""
    notes = airflow.client().get(f"{DAG_MEMORY}/notes").raise_for_status().json()["notes"]
    return {
        note["text"]: tuple(note["author"][name] for name in ("task_id", "map_index", "try_number"))
        for note in notes
    }


def test_an_agent_is_told_what_an_earlier_one_remembered(airflow, run, scripts):
    assert "Refunds arrive late." in scripts["second"].requests[0].prompt
    assert authors(airflow)["Refunds arrive late."] == ("first", -1, 1)


def test_a_durable_retry_is_told_the_same_and_is_one_turn(airflow, run, scripts):
    _, failed, retried = scripts["second"].requests
    assert retried.messages == failed.messages
    assert run.xcom("second") == "Done on the second try."
    session = airflow.client().get(f"{MEMORY_API}/agents/analyst/sessions/daily?dag_id=versions").json()
    assert [message["role"] for message in session["messages"]] == ["user", "assistant", "tool", "assistant"]


def test_callbacks_that_are_the_first_to_use_memory_act_as_their_try(airflow, run):
    written = authors(airflow)
    assert written["Try 1 will be retried."] == ("failing", -1, 1)
    assert written["Try 2 failed."] == ("failing", -1, 2)


def test_a_mapped_task_is_known_by_its_index_and_labels_are_kept(airflow, run):
    assert authors(airflow)["Checked west."] == ("check", 1, 1)
    assert run.task("check", 1)["rendered_map_index"] == "region 1"
    assert run.task("first")["rendered_map_index"] is None


def test_a_task_that_just_ended_cannot_be_claimed_without_its_secret(airflow, run):
    header = {"Authorization": f"AgentMemoryTask {run.task('check', 1)['id']}.guess"}
    answer = airflow.client(None).get(DAG_MEMORY, headers=header)
    assert answer.status_code == 401
    assert "proof of identity was not accepted" in answer.json()["message"]


def test_the_readmes_install_line_changes_no_package_of_an_airflow_that_has_its_needs(airflow):
    version = airflow.client().get("/api/v2/version").json()["version"]
    [line] = re.findall(r"^pip install .*\$AIRFLOW_VERSION.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    command = shlex.split(line.replace("$AIRFLOW_VERSION", version), comments=True)
    plan = uv(*command, "--python", airflow.python, "--dry-run")
    assert set(re.findall(r"^ [-+] ([\w-]+)", plan, re.MULTILINE)) <= {"airflow-agent-memory"}


def test_the_admin_view_shows_the_notes(airflow, run):
    page = airflow.client().get("/pluginsv2/agent-memory/notes?dag_id=versions")
    assert "Refunds arrive late." in page.text
