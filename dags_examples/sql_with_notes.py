"""
Notes for one of common.ai's own operators, which have no `memory` argument.

The first task saves a convention. The second puts the DAG's notes in its prompt. Airflow renders that prompt
as a template, but the `{{ ref(...) }}` in the note stays text.
"""

from airflow.sdk import DAG, Param, task

from airflow_agent_memory import AgentMemoryHook

with DAG(
    "sql_with_notes",
    doc_md=__doc__,
    tags=["agent-memory"],
    params={"question": Param("How do I count yesterday's orders?", type="string")},
) as dag:

    @task
    def save_convention():
        AgentMemoryHook().remember("Read orders from {{ ref('stg_orders') }}, never from the raw table.")

    @task.llm(llm_conn_id="pydanticai_default", system_prompt="You help with a dbt project.")
    def answer():
        notes = AgentMemoryHook().load("orders")
        return f"{notes}\n\n" + "{{ params.question }}"

    save_convention() >> answer()
