"""Runs of a named agent that continue a conversation."""

from datetime import UTC, datetime

from airflow.sdk import DAG
from pydantic_ai import FunctionToolset

from airflow_agent_memory import AgentOperator

MEMORY = {"agent": "analyst", "session": "log"}
PROMPT = "{{ dag_run.conf.get('prompt', 'Review the night.') }}"


def refund() -> str:
    """Refund the order."""
    return "Refunded."


with DAG(
    "talk_nightly",
    schedule="@once",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    is_paused_upon_creation=True,
):
    AgentOperator(task_id="agent", prompt=PROMPT, memory=MEMORY)

with DAG("talk_resumed"):
    approved = FunctionToolset([refund], id="orders").approval_required()
    AgentOperator(task_id="approved", prompt=PROMPT, memory=MEMORY, toolsets=[approved]) >> AgentOperator(
        task_id="reviewed", prompt="Draft it.", memory=MEMORY, enable_hitl_review=True, hitl_poll_interval=0.3
    )
