"""
One agent triages the failures of every DAG, and recognises an error that it has seen before.

Its memory is keyed by the DAG that failed, so what it learns about one does not colour the next. To send it
a failure, trigger it with `failed_dag_id` and `log`, for example from a `TriggerDagRunOperator` whose
trigger rule is `one_failed`.
"""

from airflow.sdk import DAG, Param

from airflow_agent_memory import AgentOperator

with DAG(
    "failure_triage",
    doc_md=__doc__,
    tags=["agent-memory"],
    params={
        "failed_dag_id": Param("orders_load", type="string", minLength=1),
        "log": Param("ERROR - DatabaseError: ORA-01555: snapshot too old", type="string", format="multiline"),
    },
):
    AgentOperator(
        task_id="triage",
        messages=[
            {
                "role": "system",
                "content": "You triage failed Airflow runs. Say in two sentences what went wrong, and "
                "whether you have seen it before. When a log shows the cause of an error, remember it.",
            },
            {"role": "user", "content": "The DAG {{ params.failed_dag_id }} failed:\n\n{{ params.log }}"},
        ],
        memory={"key": "{{ params.failed_dag_id }}"},
    )
