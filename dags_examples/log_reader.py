"""
An agent reads a log that it is given, and recognises an error that it has seen before.

After each run, `learn` saves the causes and fixes that the log showed. Memory is keyed by the DAG that
failed, so what it learns about one does not colour the next. Trigger it with `failed_dag_id` and `log`.
To have every DAG's failures diagnosed with no trigger, see `failure_triage`.
"""

import os

from airflow.sdk import DAG, Param

from airflow_agent_memory import AgentOperator

# A small model does better with no memory tools and no sampling. The demo sets this for a local model.
SMALL_MODEL = os.environ.get("LOG_READER_SMALL_MODEL") == "true"

with DAG(
    "log_reader",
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
                "what to do about it.",
            },
            {"role": "user", "content": "The DAG {{ params.failed_dag_id }} failed:\n\n{{ params.log }}"},
        ],
        memory={"key": "{{ params.failed_dag_id }}", "learn": True, "tools": not SMALL_MODEL},
        agent_params={"model_settings": {"temperature": 0}} if SMALL_MODEL else {},
    )
