"""The hook in each place that Airflow runs user code."""

import json
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

from airflow.sdk import BaseHook, dag, task
from airflow.sdk.exceptions import AirflowSkipException

from airflow_agent_memory import AgentMemoryError, AgentMemoryHook


def note(kind):
    return lambda context: context["agent_memory"].remember(f"From the {kind} callback")


def in_the_dag_processor(context):
    AgentMemoryHook("memory_user", context["dag"].dag_id).remember("From the dag callback")
    try:
        AgentMemoryHook().remember("This must be refused")
    except AgentMemoryError as error:
        report = {"refusal": str(error), "preloaded": "airflow_agent_memory.operators.agent" in sys.modules}
        Path(context["dag_run"].conf["report"]).write_text(json.dumps(report))


@dag(on_failure_callback=in_the_dag_processor)
def hook_callbacks():
    @task(on_execute_callback=note("execute"))
    def starts():
        pass

    @task(on_success_callback=lambda context: AgentMemoryHook().remember("From the success callback"))
    def succeeds():
        pass

    @task(on_skipped_callback=note("skipped"))
    def skips():
        raise AirflowSkipException

    @task(
        retries=1,
        retry_delay=timedelta(0),
        on_retry_callback=note("retry"),
        on_failure_callback=note("failure"),
    )
    def fails():
        raise RuntimeError("As planned")

    starts(), succeeds(), skips(), fails()


@dag
def hook_tasks():
    @task
    def uses_no_memory():
        return "airflow_agent_memory.hooks.client" in sys.modules

    @task
    def leaks(agent_memory=None):
        password = BaseHook.get_connection("warehouse").password
        try:
            agent_memory.remember(f"{password} gets you in")
        except AgentMemoryError as error:
            return str(error)

    @task
    def reads(block, **context):
        context["agent_memory"].remember("A task wrote this")
        return block

    uses_no_memory(), leaks(), reads("{{ macros.agent_memory.load() }}")


@dag
def hook_holds():
    def hold(name):
        hook = AgentMemoryHook(agent="holder")._holding("run")
        hook.remember(f"Held by a task that {name}")
        hook.workspace_write(f"{name}.md", "Held")
        return hook.get_memory()

    @task
    def succeeds():
        return hold("succeeds")

    @task
    def fails():
        hold("fails")
        raise RuntimeError("As planned")

    @task
    def dies():
        hold("dies")
        os.kill(os.getpid(), signal.SIGKILL)

    succeeds(), fails(), dies()


hook_callbacks()
hook_tasks()
hook_holds()
