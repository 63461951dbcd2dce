"""
Tasks that cannot import this package use memory over HTTP, with a URL and a token from two macros.

The shell task gets only those two variables, as a container would. The virtualenv has no Airflow in it.
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

URL = "{{ macros.agent_memory.url() }}"
TOKEN = "{{ macros.agent_memory.token() }}"

with DAG("shell_notes", doc_md=__doc__, tags=["agent-memory"]):
    save = BashOperator(
        task_id="save",
        env={"MEMORY_URL": URL, "MEMORY_TOKEN": TOKEN},
        bash_command="""
            curl --silent --show-error --fail-with-body --retry 5 "$MEMORY_URL/notes" \\
                -H "Authorization: Bearer $MEMORY_TOKEN" -H "Content-Type: application/json" \\
                -d '{"text": "The export takes an hour at the end of a month."}'
        """,
    )

    @task.virtualenv(system_site_packages=False, expect_airflow=False)
    def read(url, token):
        import json
        from urllib.request import Request, urlopen

        with urlopen(Request(f"{url}/notes", headers={"Authorization": f"Bearer {token}"})) as response:
            return [note["text"] for note in json.load(response)["notes"]]

    save >> read(URL, TOKEN)
