"""
A person reviews each draft, and the agent learns from what they say.

Request changes in the task's HITL Review tab. With `learn`, your feedback becomes a note for the next run,
even if you then reject the draft. With `write="on_success"`, what the model chose to save by itself takes
effect only if you approve.
"""

from datetime import timedelta

from airflow.sdk import DAG, Param

from airflow_agent_memory import AgentOperator

with DAG(
    "reviewed_update",
    doc_md=__doc__,
    tags=["agent-memory"],
    params={"incident": Param("The sales dashboard is two hours late.", type="string")},
):
    AgentOperator(
        task_id="draft",
        prompt="Draft a two-sentence status update for our users: {{ params.incident }}",
        enable_hitl_review=True,
        hitl_poll_interval=2,
        hitl_timeout=timedelta(hours=1),
        memory={"learn": True, "write": "on_success"},
    )
