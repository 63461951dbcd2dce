"""What a plain task does, and is told, with ``track_failures`` on."""

import logging

import httpx
import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import task

from airflow_agent_memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import RunningTask
from tests.api.failing import fail, fix, kinds
from tests.operators.in_process import new_dag, run

# People copy a command from the log, so it must not be escaped there as it is for a template.
FIX = "Check the mount with `docker inspect -f '{{.Mounts}}' loader`."


@pytest.fixture(autouse=True)
def tracking(api, configure):
    configure(track_failures=True)


@pytest.fixture
def calls(monkeypatch):
    """The requests of tasks, to a memory that answers each with an error."""
    sent = []
    transport = httpx.MockTransport(lambda request: sent.append(request) or httpx.Response(500))
    monkeypatch.setattr(RunningTask, "dag_test_transport", lambda: transport)
    return sent


def alert(told):
    return lambda context: told.append((context["exception"], AgentMemoryHook().known_failure()))


def test_a_shell_task_is_told_the_fix_in_its_callback_and_its_log(api, caplog):
    told = []
    with new_dag() as dag:
        command = "echo Reading; cat /nowhere/orders_$$.csv"
        BashOperator(task_id="load", bash_command=command, on_failure_callback=alert(told))
    run(dag, "failed")
    [kind] = kinds(api("admin"))
    assert kind["headline"].endswith("No such file or directory")
    fix(api("admin"), kind, FIX)
    with caplog.at_level(logging.INFO):
        run(dag, "failed")
    assert [(known.count, known.fix) for _, known in told] == [(1, None), (2, FIX)]
    assert "This failure was seen 2 times, first on 2" in caplog.text
    assert f"Known fix: {FIX}" in caplog.text


def test_a_task_that_fails_in_its_templates_is_counted(api):
    with new_dag() as dag:
        BashOperator(task_id="load", bash_command="echo {{ params.nothing }}")
    run(dag, "failed")
    assert "nothing" in kinds(api("admin"))[0]["error"]


def test_only_a_failure_makes_a_call_and_its_error_is_not_changed_by_that_of_memory(calls, configure):
    told, error = [], KeyError("price")
    with new_dag() as dag:

        @task(on_failure_callback=alert(told))
        def fails():
            assert calls == []
            raise error

        BashOperator(task_id="succeeds", bash_command="true") >> fails()
    run(dag, "failed")
    assert ([call.url.path.rpartition("/")[2] for call in calls], told) == (["report"], [(error, None)])
    calls.clear()
    configure(track_failures=False)
    run(dag, "failed")
    assert (calls, told[1:]) == ([], [(error, None)])


def test_a_fix_from_a_hook_with_a_key_waits_for_review(api):
    kind = fail(api)
    with new_dag() as dag:

        @task
        def save():
            AgentMemoryHook(key="acme").save_fix(kind["id"], "Acme's own fix.")

        save()
    run(dag)
    [kind] = kinds(api("admin"))
    assert (kind["fix"], [one["text"] for one in kind["proposed_fixes"]]) == (None, ["Acme's own fix."])
