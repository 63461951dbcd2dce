"""What Airflow sees of the provider, and installs of it outside the checkout."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from airflow_agent_memory import __version__, settings
from dev.local_airflow import MEMORY_API
from tests.harness.servers import find_program

ROOT = Path(__file__).parents[2]

# The model "test" is pydantic-ai's own, so that nothing is needed beside the package's dependencies.
DAG = """
from airflow.sdk import DAG, task
from airflow_agent_memory import AgentMemoryHook, AgentOperator

with DAG("installed"):
    @task
    def save():
        AgentMemoryHook().remember("The install works.")

    save() >> AgentOperator(task_id="agent", prompt="Does it work?", memory={"write": "off"})
"""


def run(program, *arguments):
    result = subprocess.run([find_program(program), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def listed(airflow, *command):
    return json.loads(airflow.cli(*command, "--output", "json").stdout)


def test_airflow_lists_the_provider(airflow):
    providers = {row["package_name"]: row["version"] for row in listed(airflow, "providers", "list")}
    assert providers["airflow-agent-memory"] == __version__


def test_airflow_lists_the_connection_type(airflow):
    hooks = {row["connection_type"]: row["class"] for row in listed(airflow, "providers", "hooks")}
    assert hooks["agent_memory"].endswith(".AgentMemoryHook")


def test_airflow_lists_the_plugin(airflow):
    assert "agent_memory" in [row["name"] for row in listed(airflow, "plugins")]


def test_airflow_lists_every_setting(airflow):
    output = airflow.cli("config", "list", "--section", "agent_memory").stdout
    assert set(re.findall(r"(\w+) =", output)) == {setting.name for setting in settings.ALL}


def test_airflow_lists_the_command_group(airflow):
    assert "agent-memory" in airflow.cli("--help").stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--python", sys.executable, "--out-dir", folder)  # By way of the source archive.
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Installs into one clean environment, with the versions of dependencies that the other tests ran on."""
    folder = tmp_path_factory.mktemp("install")
    python, versions = folder / "venv/bin/python", folder / "versions.txt"
    run("uv", "venv", "--python", sys.executable, folder / "venv")
    versions.write_text(run("uv", "pip", "freeze", "--python", sys.executable, "--exclude-editable"))

    def install_package(requirement):
        run("uv", "pip", "uninstall", "--python", python, "airflow-agent-memory")
        run("uv", "pip", "install", "--python", python, "--constraint", versions, requirement)
        return python

    return install_package


def test_the_wheel_holds_the_packages_files_and_no_others(wheel):
    tracked = set(run("git", "ls-files", "airflow_agent_memory").splitlines())
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert tracked - packed == set()
    assert {name.split("/")[0] for name in packed} == {"airflow_agent_memory"}


@pytest.fixture
def installed_airflow(install, new_airflow, tmp_path):
    (tmp_path / "installed.py").write_text(DAG)
    model = json.dumps({"conn_type": "pydanticai", "extra": {"model": "test"}})
    env = {"PYTHONPATH": "", "AIRFLOW_CONN_PYDANTICAI_DEFAULT": model}
    return lambda source: new_airflow(python=install(source), migrate=True, dag_folders=[tmp_path], env=env)


def test_an_installed_wheel_migrates_and_serves_a_run(installed_airflow, wheel):
    with installed_airflow(wheel) as airflow:
        log = airflow.run("installed").log("agent")
        memory = airflow.client().get(f"{MEMORY_API}/dags/installed").json()
        import_errors = airflow.client().get("/api/v2/plugins/importErrors").json()["import_errors"]

    assert memory["content"] == "- The install works.\n"
    assert "loaded 1 note" in log
    assert import_errors == []


def test_an_install_from_a_git_url_migrates_and_runs_a_dag(installed_airflow):
    airflow = installed_airflow(f"airflow-agent-memory @ git+{ROOT.as_uri()}")
    airflow.cli("db", "migrate")

    result = airflow.cli("dags", "test", "installed", env={"AIRFLOW__LOGGING__LOGGING_LEVEL": "INFO"})

    assert "loaded 1 note" in result.stdout + result.stderr
