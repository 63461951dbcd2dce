"""DAGs for a Celery worker that cannot reach the database."""

import time
from pathlib import Path

from airflow.sdk import DAG, dag, task

from airflow_agent_memory import AgentOperator

with DAG("deployment_agent"):
    AgentOperator(task_id="agent", prompt="{{ dag_run.conf.prompt }}", memory=True)


@dag
def deployment_mapped():
    @task
    def remember(number, agent_memory=None):
        agent_memory.remember(f"Shard {number} is loaded")
        return agent_memory.remember("The warehouse closes at noon").outcome

    remember.expand(number=list(range(20)))


@dag
def deployment_restart():
    @task
    def remember(moment, dag_run=None, agent_memory=None):
        folder = Path(dag_run.conf["folder"])
        if moment == "later":
            agent_memory.load()
        (folder / f"{moment}.waiting").touch()
        while not (folder / "server_is_down").exists():
            time.sleep(0.05)
        (folder / f"{moment}.calling").touch()
        agent_memory.remember(f"From a {moment} call")

    # A task's first call also has to store its proof of identity.
    remember.expand(moment=["first", "later"])


deployment_mapped()
deployment_restart()
