"""
Nightly runs learn, and backfills only read.

A backfilled run gets memory as it stood on its own date, so it neither learns from the future nor changes
what tonight's run is told.
"""

import pendulum
from airflow.sdk import DAG

from airflow_agent_memory import AgentOperator

with DAG(
    "nightly_review",
    doc_md=__doc__,
    tags=["agent-memory"],
    schedule="@daily",
    start_date=pendulum.datetime(2025, 1, 1),
    catchup=False,
):
    AgentOperator(
        task_id="review",
        prompt="Review the sales load of {{ dag_run.run_after | ds }}. Remember caveats that will last.",
        # Rendered as None, as_of is unset. Set, it makes the run read-only.
        memory={"as_of": "{{ logical_date if dag_run.run_type == 'backfill' else None }}"},
    )
