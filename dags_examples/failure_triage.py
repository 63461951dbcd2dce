"""
Each hour, an agent proposes a fix for every new kind of failure, in any DAG.

It needs `[agent_memory] track_failures = True` and `triage_dags = failure_triage`. One model call serves
a kind, however often that failed. The agent is given the error and the failing DAG's notes. Its answer waits
for review on the Failures page, and once approved is in the log of the next such failure.

This DAG's XComs and logs quote other DAGs' errors, so let only those read it who may read every DAG's logs.
"""

import pendulum
from airflow.sdk import DAG, task, task_group

from airflow_agent_memory import AgentMemoryHook

KINDS_PER_RUN = 20

with DAG(
    "failure_triage",
    doc_md=__doc__,
    tags=["agent-memory"],
    schedule="@hourly",
    start_date=pendulum.datetime(2025, 1, 1),
    catchup=False,
    max_active_runs=1,
):

    @task
    def new_kinds():
        # A proposal, even a rejected one, keeps a kind from being asked about again.
        kinds = AgentMemoryHook().failures(unfixed=True, unproposed=True, limit=KINDS_PER_RUN)
        return [
            {name: getattr(kind, name) for name in ("id", "dag_id", "task_id", "count", "error")}
            for kind in kinds
        ]

    @task.memory_agent(
        system_prompt="You triage failed Airflow tasks. Say in two sentences what the likeliest cause is, "
        "and what to do about it. Your answer is shown each time that the task fails in this way.",
        memory={"dag_id": "{{ task.op_kwargs.kind.dag_id }}", "tools": False},
    )
    def diagnose(kind):
        return "The task {task_id} of the DAG {dag_id} failed {count} time(s) with:\n\n{error}".format(**kind)

    @task
    def propose(kind, fix):
        AgentMemoryHook(dag_id=kind["dag_id"]).save_fix(kind["id"], fix, review=True)

    # In a group, each answer stays with its kind even if the model fails on another.
    @task_group
    def triage(kind):
        propose(kind, diagnose(kind=kind))

    triage.expand(kind=new_kinds())
