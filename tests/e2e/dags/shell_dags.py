"""Shell tasks that are careless with their token, or call the command line."""

import logging
import sys

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

with DAG("careless_shell"):
    BashOperator(
        task_id="prints",
        env={"INNOCENT_NAME": "{{ macros.agent_memory.token() }}", "OUT": "{{ dag_run.conf.file }}"},
        bash_command="""
            set -x
            echo "$INNOCENT_NAME" | tee "$OUT"
            curl -sSfv -H "Authorization: Bearer {{ macros.agent_memory.token() }}" \\
                {{ macros.agent_memory.url() }}
        """,
        do_xcom_push=False,
    )
    BashOperator(task_id="command", bash_command=f"! {sys.executable} -m airflow agent-memory show")

    @task
    def logs(token):
        logging.getLogger(__name__).warning("Logged %s, and before a deferral %s", token, token[:-1])

    logs("{{ macros.agent_memory.token() }}")
