"""Plain tasks that fail in each way that known failures must count."""

import os
import signal
from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, BaseNotifier, task
from airflow.sdk.log import mask_secret


class Alert(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        self.log.info("ALERT %s", self.text)


ALERT = Alert("{{ macros.agent_memory.known_failure().fix }}")

with DAG("failing", default_args={"retry_delay": timedelta(0)}):
    BashOperator(
        task_id="shell",
        bash_command='echo "Loading batch $$"; echo "psql: error: FATAL: too many clients already"; exit 1',
    )

    @task(retries=1, on_retry_callback=ALERT)
    def flaky(ti):
        if ti.try_number == 1:
            mask_secret("plain" + "words")
            raise RuntimeError("The upload as plainwords failed") from ConnectionResetError(
                104, "Peer hung up"
            )

    @task
    def killed():
        os.kill(os.getpid(), signal.SIGKILL)

    flaky()
    killed()
