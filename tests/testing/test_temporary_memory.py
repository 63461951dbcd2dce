import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from airflow import settings
from airflow.providers.common.ai.operators.agent import AgentOperator as StockAgentOperator
from airflow.sdk import DAG, task
from airflow.sdk.execution_time.context import set_current_context

from airflow_agent_memory import AgentMemory, AgentMemoryError, AgentMemoryHook, AgentOperator
from airflow_agent_memory.hooks import task as tasks
from airflow_agent_memory.testing import temporary_memory
from tests.harness.model import Call, Failure
from tests.operators.in_process import notes, save

EXAMPLE = Path(__file__).parents[2] / "dags_examples/tests/test_with_memory.py"


def texts(hook):
    return [note.text for note in hook.load().notes]


def test_the_example_passes_in_a_users_pytest_with_an_empty_airflow_home(tmp_path):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    home.mkdir(), scratch.mkdir()
    (tmp_path / EXAMPLE.name).write_text(EXAMPLE.read_text())
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "PYTEST"))}
    env |= {"AIRFLOW_HOME": str(home), "TMPDIR": str(scratch), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    result = subprocess.run(
        [sys.executable, "-m", "pytest", EXAMPLE.name], cwd=tmp_path, env=env, capture_output=True, text=True
    )

    assert "3 passed" in result.stdout, result.stdout + result.stderr
    assert list(home.rglob("*.db")) == list(scratch.rglob("*.db")) == []


def test_nothing_passes_between_blocks_or_reaches_the_real_memory(api):
    save(api, "- A real note\n")
    before = settings.engine, settings.Session, dict(os.environ), DAG.test

    with pytest.raises(ZeroDivisionError), temporary_memory("etl", ["First"]) as first:  # noqa: PT012
        AgentMemoryHook(conn_id="production", dag_id="etl").remember("As a user")
        with set_current_context({"ti": object()}):
            AgentMemoryHook().remember("As a task")
        with temporary_memory("etl") as inner:
            assert texts(inner) == []
        assert texts(first) == ["First", "As a user", "As a task"]
        raise ZeroDivisionError
    with temporary_memory("etl", "# Feeds\n\n- Second\n"):
        assert [(note.heading, note.text) for note in AgentMemoryHook().load().notes] == [("Feeds", "Second")]

    assert (settings.engine, settings.Session, dict(os.environ), DAG.test) == before
    with pytest.raises(AgentMemoryError, match="has ended"):
        first.remember("Too late")
    with pytest.raises(AgentMemoryError, match="No task is running"):
        AgentMemoryHook().load()
    assert notes(api) == ["A real note"]


def test_a_task_that_an_earlier_test_left_is_not_used(monkeypatch):
    monkeypatch.setattr(tasks, "_running", tasks.RunningTask({"ti": object()}))
    with temporary_memory(notes=["A note"]):
        assert texts(AgentMemoryHook()) == ["A note"]


def test_a_hook_has_a_tasks_rights_and_the_given_one_an_admins():
    with temporary_memory() as memory:
        assert AgentMemoryHook().remember("Times are local.", "global").outcome == "proposed"
        assert memory.remember("Times are UTC.", "global").outcome == "created"
        assert texts(AgentMemoryHook()) == ["Times are UTC."]
        with pytest.raises(AgentMemoryError, match="password"):
            AgentMemoryHook().remember("password=Xk29sLq0vTz81mWp")


def test_shared_memories_are_created_with_their_notes():
    with temporary_memory(shared={"warehouse": ["Times are UTC."], "style": "- Be brief.\n"}) as memory:
        hook = AgentMemoryHook(shared="warehouse")
        assert texts(hook) == ["Times are UTC."]
        assert hook.remember("Amounts are in cents.", "shared:warehouse").outcome == "proposed"
        assert memory.get_memory("shared:style") == "- Be brief.\n"
    with pytest.raises(AgentMemoryError, match="map each name"), temporary_memory(shared=["warehouse"]):
        pass


@pytest.mark.parametrize("extra", [{}, {"agent_params": {"capabilities": []}}])
def test_execute_does_not_change_the_operator(model_connection, extra):
    script = model_connection.script("Hello.")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": script.prompt}]
    operator = AgentOperator(task_id="agent", messages=messages, memory=True, **extra)
    fields = (*operator.template_fields, "capabilities")
    before = [getattr(operator, name) for name in fields]

    with temporary_memory(notes=["A note"]):
        assert [operator.execute({}), operator.execute({})] == ["Hello.", "Hello."]

    assert [getattr(operator, name) for name in fields] == before
    assert script.requests[0].messages == script.requests[1].messages
    assert "A note" in script.requests[0].prompt


def test_a_decorated_task_executes_twice_with_the_memory_of_its_dag(model_connection):
    script = model_connection.script(Call("remember", text="Saved by the agent"))
    with DAG("other") as dag:

        @task.memory_agent(memory=True)
        def ask(agent_memory=None):
            return [{"role": "user", "content": f"{script.prompt} {len(agent_memory.load().notes)}"}]

        ask()

    with temporary_memory("etl", ["Of another DAG"]):
        dag.get_task("ask").execute({}), dag.get_task("ask").execute({})
        assert texts(AgentMemoryHook(dag_id="other")) == ["Saved by the agent"]

    assert [request.texts("user")[-1].split()[1] for request in script.requests[::2]] == ["0", "1"]
    assert dag.get_task("ask").messages is None


def test_held_changes_follow_the_outcome_of_execute(model_connection):
    def execute(note, last_reply):
        script = model_connection.script(Call("remember", text=note), last_reply)
        AgentOperator(task_id="agent", prompt=script.prompt, memory={"write": "on_success"}).execute({})

    with temporary_memory() as memory:
        with pytest.raises(Exception, match="told to fail"):
            execute("From a failure", Failure())
        execute("From a success", "Done.")
        assert texts(memory) == ["From a success"]


def test_the_stock_operator_with_the_capability_is_served_too(model_connection):
    script = model_connection.script(Call("remember", text="Saved"))
    operator = StockAgentOperator(
        task_id="agent", llm_conn_id="pydanticai_default", prompt=script.prompt, capabilities=[AgentMemory()]
    )
    with temporary_memory() as memory:
        operator.execute({"task_instance": MagicMock()})
        assert texts(memory) == ["Saved"]
