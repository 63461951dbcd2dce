"""Agent tasks whose prompt, and so the stand-in model's script, comes with each run."""

from datetime import timedelta

from airflow.sdk import DAG
from pydantic_ai import FunctionToolset

from airflow_agent_memory import AgentOperator

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "How can I help?"},
    {"role": "user", "content": "{{ dag_run.conf.prompt }}"},
]


def charge() -> str:
    """Charge the card."""
    return "Charged."


billing = FunctionToolset([charge], id="billing")

with DAG("operator_keys"):
    AgentOperator(task_id="agent", messages=MESSAGES, memory={"key": "{{ dag_run.conf.key }}"})

with DAG("operator_durable", default_args={"retries": 1, "retry_delay": timedelta(0)}):
    AgentOperator(task_id="agent", messages=MESSAGES, memory=True, toolsets=[billing], durable=True)

with DAG("operator_approval"):
    AgentOperator(
        task_id="agent", messages=MESSAGES, memory={"learn": True}, toolsets=[billing.approval_required()]
    )

with DAG("operator_review"):
    AgentOperator(
        task_id="agent", messages=MESSAGES, memory=True, enable_hitl_review=True, hitl_poll_interval=0.3
    )
