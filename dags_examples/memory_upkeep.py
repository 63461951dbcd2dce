"""
Each week, a model proposes merges for notes that repeat or contradict each other, and people are told by
email that proposals wait. Nothing changes until someone approves one.

It needs `[agent_memory] triage_dags = memory_upkeep` to read other DAGs' memory, and the connection
`smtp_default`. Any other notifier, such as Slack's, goes in the same place.
"""

import pendulum
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

from airflow_agent_memory import AgentMemoryHook, MemoryUpkeepOperator

# Only a count, since notes should not reach people who may not read them.
tell_reviewers = SmtpNotifier(
    to="data-team@example.com",
    from_email="airflow@example.com",
    subject="Agent memory: {{ ti.xcom_pull(task_ids='count_waiting') }} proposal(s) wait for review",
    html_content="Approve or reject them in Airflow, on the Review page of Agent Memory.",
)

with DAG(
    "memory_upkeep",
    doc_md=__doc__,
    tags=["agent-memory"],
    schedule="@weekly",
    start_date=pendulum.datetime(2025, 1, 1),
    catchup=False,
    max_active_runs=1,
):
    tidy = MemoryUpkeepOperator(
        task_id="tidy",
        dag_ids=["nightly_review", "supplier_feed"],
        global_memory=True,
        max_requests=20,
    )

    @task(on_success_callback=tell_reviewers)
    def count_waiting():
        # This also counts what agents proposed, and what earlier weeks left undecided.
        if waiting := AgentMemoryHook().proposals(limit=1000):
            return len(waiting)
        raise AirflowSkipException("No proposal waits.")

    tidy >> count_waiting()
