"""The demo's local Airflow, with the parts and the faults of a production one."""

import subprocess
from dataclasses import dataclass

from dev.local_airflow import ROLES, LocalAirflow
from dev.processes import LOOPBACK, Process, free_port
from tests.harness.databases import allow_pymysql

# One process for all users, as each `airflow users create` takes seconds.
CREATE_FAB_USERS = """
import sys
from airflow.providers_manager import ProvidersManager
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

ProvidersManager().initialize_providers_configuration()
with get_application_builder() as builder:
    builder.sm.sync_roles()
    for name in sys.argv[2:]:
        role = builder.sm.find_role(name.title())
        assert builder.sm.add_user(name, name, name, f"{name}@example.com", role, sys.argv[1])
"""

# A socket folder that does not exist: any attempt to connect fails.
UNUSABLE_DATABASE = "postgresql+psycopg2://nobody@/nothing?host={home}/no-such-folder"


@dataclass(kw_only=True)
class Deployment(LocalAirflow):
    """
    Takes the options of ``LocalAirflow`` too.

    :param auth: The auth manager: ``simple`` or ``fab``.
    :param replicas: How many API servers to run. Tasks call the first.
    :param celery_broker: A Redis URL. Tasks then run on a Celery worker that cannot reach the database.
    :param triggerer: Whether to run one from the start. ``start_triggerer`` adds one later.
    """

    auth: str = "simple"
    replicas: int = 1
    celery_broker: str | None = None
    triggerer: bool = False

    def __post_init__(self):
        super().__post_init__()
        self.ports = [self.port, *(free_port() for _ in range(1, self.replicas))]
        self.urls = [f"http://{LOOPBACK}:{port}{self.base_path}" for port in self.ports]

    def settings(self):
        settings = super().settings()
        if self.auth == "fab":
            manager = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
            settings["AIRFLOW__CORE__AUTH_MANAGER"] = manager
            settings["AIRFLOW__FAB__AUTH_RATE_LIMITED"] = "False"
        if self.celery_broker:
            settings["AIRFLOW__CORE__EXECUTOR"] = "CeleryExecutor"
            settings["AIRFLOW__CELERY__BROKER_URL"] = self.celery_broker
            settings["AIRFLOW__CELERY__RESULT_BACKEND"] = self.celery_broker
            settings["AIRFLOW__CELERY__SYNC_PARALLELISM"] = "1"
            settings["AIRFLOW__CELERY__OPERATION_TIMEOUT"] = "30"
            # Deployments may share a Redis.
            settings["AIRFLOW__OPERATORS__DEFAULT_QUEUE"] = f"queue-{self.port}"
        return settings

    def prepare(self):
        if self.database_url.startswith("mysql"):
            allow_pymysql(self.home)
        super().prepare()
        if self.auth == "fab":
            command = [self.python, "-c", CREATE_FAB_USERS, self.password, *ROLES]
            Process(command, self.home / "users.log", self.environment).finish()

    def start_services(self):
        super().start_services()
        if self.celery_broker:
            env = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": UNUSABLE_DATABASE.format(home=self.home)}
            options = ["--concurrency", "4", "--skip-serve-logs", "--without-mingle", "--without-gossip"]
            self.start("worker", "celery", "worker", *options, forks=True, env=env)
        if self.triggerer:
            self.start_triggerer()
        for replica in range(1, self.replicas):
            # One by one: FAB's first start creates permissions, and two at once collide.
            self.wait_until_serving(self.urls[replica - 1])
            self.start_api_server(replica)

    def client(self, user="admin", replica=0):
        return self._client_at(self.urls[replica], user)

    def cli(self, *arguments, check=True, input=None, env=None):
        """Run ``airflow ARGUMENTS``, and return the ``CompletedProcess``."""
        result = subprocess.run(
            [self.python, "-m", "airflow", *map(str, arguments)],
            env={**self.environment, "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", **(env or {})},
            cwd=self.home,
            input=input or "",
            capture_output=True,
            text=True,
        )
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def start_triggerer(self):
        if "triggerer" not in self.services:
            self.start("triggerer", "triggerer", "--skip-serve-logs")

    def kill_api_server(self, replica=0):
        """SIGKILL it."""
        self.services.pop(_api_server(replica)).kill()

    def start_api_server(self, replica=0):
        """Start it on the port that it had, and wait until it answers. Tokens stay valid."""
        self.start(_api_server(replica), "api-server", "--port", str(self.ports[replica]))
        self.wait_until_serving(self.urls[replica])


def _api_server(replica):
    return f"api-server-{replica}" if replica else "api-server"
