"""One run that uses each thing in ``version_compat``."""

from datetime import timedelta

from airflow.sdk import DAG, task

from airflow_agent_memory import AgentMemoryHook, AgentOperator

RETRY = {"retries": 1, "retry_delay": timedelta(0)}


def remember_that_the_try(what):
    return lambda context: AgentMemoryHook().remember(f"Try {context['ti'].try_number} {what}.")


with DAG("versions"):

    @task.memory_agent(memory={"write": "on_success"})
    def first(dag_run=None):
        return dag_run.conf["first"]

    @task(
        on_retry_callback=remember_that_the_try("will be retried"),
        on_failure_callback=remember_that_the_try("failed"),
        **RETRY,
    )
    def failing():
        raise RuntimeError("It always fails.")

    @task(map_index_template="region {{ ti.map_index }}", trigger_rule="all_done")
    def check(region):
        AgentMemoryHook().remember(f"Checked {region}.")

    second = AgentOperator(
        task_id="second",
        prompt="{{ dag_run.conf.second }}",
        memory={"agent": "analyst", "session": "daily"},
        durable=True,
        **RETRY,
    )
    # Held changes are applied just after a task's success, so `second` does not follow `first` directly.
    first() >> failing() >> check.expand(region=["east", "west"]) >> second
