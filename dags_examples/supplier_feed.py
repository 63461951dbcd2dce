"""
Memory with no model: a plain task and its failure callback use the hook.

Trigger it once without the column `price`, and again with it. The second run is told what broke the first.
"""

from airflow.sdk import DAG, Param, task

from airflow_agent_memory import AgentMemoryHook

REQUIRED_COLUMNS = {"sku", "price"}


def remember_failure(context):
    # The same text is one note, however often the task fails this way.
    context["agent_memory"].remember(
        f"The feed has failed before: {context['exception']}", expires_in_days=30
    )


with DAG(
    "supplier_feed",
    doc_md=__doc__,
    tags=["agent-memory"],
    params={"columns": Param(["sku", "price"], type="array")},
):

    @task(on_failure_callback=remember_failure)
    def check_columns(params):
        memory = AgentMemoryHook()
        known = [note.text for note in memory.recall("feed")]
        print("Known about this feed:", known)

        columns = set(params["columns"])
        if missing := REQUIRED_COLUMNS - columns:
            raise ValueError(f"it had no column {', '.join(sorted(missing))}")
        for column in sorted(columns - REQUIRED_COLUMNS):
            memory.remember(f"The feed may have the extra column {column}.")
        return known

    check_columns()
