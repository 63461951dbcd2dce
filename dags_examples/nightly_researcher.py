"""
A named agent does a little research every night, and picks up where it left off.

It keeps its backlog in `TASKS.md`, its findings in `research/` and its figures in a SQLite database. What it
wrote at night is there in the morning's chat, and a job that you give it in chat reaches the next run:

    airflow agent-memory chat researcher
"""

import pendulum
from airflow.sdk import DAG, task

from airflow_agent_memory import AgentMemoryHook, AgentOperator

AGENT = "researcher"

with DAG(
    "nightly_researcher",
    doc_md=__doc__,
    tags=["agent-memory"],
    schedule="0 2 * * *",
    start_date=pendulum.datetime(2025, 1, 1),
    catchup=False,
    max_active_runs=1,
    params={"topic": "ways to make our nightly loads faster"},
):
    research = AgentOperator(
        task_id="research",
        prompt=(
            "Today is {{ dag_run.run_after | ds }}, and your topic is: {{ params.topic }}.\n"
            "1. Read TASKS.md and take its first open item. If there is none, first plan three.\n"
            "2. Write what you find to a file in research/.\n"
            "3. Add a row to the table findings(day, subject, confidence) in the database `findings`.\n"
            "4. Tick the item off in TASKS.md, and add any new questions."
        ),
        memory={"agent": AGENT},
    )

    @task
    def count_findings() -> int:
        """Plain Python reads the same workspace."""
        hook = AgentMemoryHook(agent=AGENT)
        return int(hook.workspace_sql("findings", "SELECT count(*) FROM findings").rows[0][0])

    research >> count_findings()
