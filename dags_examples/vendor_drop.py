"""
A plain shell task that always fails, to show known failures. It uses no model, and does not mention memory.

With `[agent_memory] track_failures` on, trigger it and write a fix in the failed task's Memory tab. The log
of the next run then ends with that fix, although its file has another name.
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("vendor_drop", doc_md=__doc__, tags=["agent-memory"]):
    BashOperator(
        task_id="check_file",
        bash_command="""
            file=orders_$(date +%Y%m%d_%H%M%S).csv.gz
            seq 1000 | gzip | head -c 100 > "$file"  # An upload that was cut short.
            gzip --test "$file"
        """,
    )
