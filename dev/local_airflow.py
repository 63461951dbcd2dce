"""A real Airflow in a folder of its own, on free loopback ports."""

from __future__ import annotations

import json
import os
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import httpx
from cryptography.fernet import Fernet

from dev.dag_run import DagRun
from dev.processes import LOOPBACK, Process, free_port, wait_for

ROLES = ("admin", "op", "user", "viewer")
MEMORY_API = "/api/v1/settings/agent/memory"

# Tasks and DAG parsers are forked, so what their parent has imported saves each of them seconds.
_PRELOADING_MAIN = """
import contextlib, pydantic_ai
with contextlib.suppress(ImportError):
    import openai.resources.chat, pydantic_ai.models.openai
from airflow.__main__ import main
main()
"""


@dataclass(kw_only=True)
class LocalAirflow:
    """
    Runs while it is entered. Each of ``ROLES`` is also a user, whose password is ``password``.

    :param home: An existing folder, for ``AIRFLOW_HOME``. Each service logs to a file in it.
    :param dag_folders: One DAG bundle each. Their files are parsed once. With none, only the API is served.
    :param model_connection: The ``pydanticai_default`` connection, as JSON.
    :param database_url: By default, SQLite in ``home``.
    :param migrate: Whether to run ``airflow db migrate`` first.
    :param base_path: The path of ``[api] base_url``, such as ``/airflow``.
    :param env: More environment variables, which win.
    :param preload: Import the model's libraries once, and not in each task. Turn it off to time tasks.
    :param python: The interpreter that has Airflow installed.
    :param report: Told of each step of the start.
    """

    home: Path
    dag_folders: Sequence[Path] = ()
    model_connection: str | None = None
    database_url: str | None = None
    migrate: bool = True
    base_path: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    preload: bool = True
    python: str | Path = sys.executable
    report: Callable[[str], None] = lambda step: None

    def __post_init__(self) -> None:
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}{self.base_path}"
        self.password = secrets.token_hex(8)
        self.database_url = self.database_url or f"sqlite:///{self.home / 'airflow.db'}?timeout=30"
        self.services: dict[str, Process] = {}
        self._clients: dict[tuple[str | None, str], httpx.Client] = {}
        self._cleanup = ExitStack()
        inherited = {
            name: value
            for name, value in os.environ.items()
            # Without cached bytecode, each service would compile Airflow afresh.
            if not name.startswith("AIRFLOW") and name != "PYTHONDONTWRITEBYTECODE"
        }
        self.environment = {**inherited, **self.settings(), **self.env}

    def __enter__(self) -> Self:
        try:
            self.prepare()
            self.report("Starting Airflow")
            self.start_services()
            self.wait_until_serving(self.url)
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def settings(self) -> dict[str, str]:
        bundles = [
            {
                "name": f"{folder.parent.name}-{folder.name}",
                "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
                "kwargs": {"path": str(folder)},
            }
            for folder in self.dag_folders
        ]
        sections: dict[str, dict[str, Any]] = {
            "core": {
                "load_examples": False,
                "parallelism": 8,
                "fernet_key": Fernet.generate_key().decode(),
                "simple_auth_manager_users": ",".join(f"{role}:{role}" for role in ROLES),
                "simple_auth_manager_passwords_file": self.home / "passwords.json",
                "dagbag_import_timeout": 180,
            },
            "database": {"sql_alchemy_conn": self.database_url},
            "api": {"base_url": self.url, "host": LOOPBACK, "secret_key": secrets.token_hex(16)},
            "api_auth": {"jwt_secret": secrets.token_hex(32)},
            "logging": {"colored_console_log": False},
            "scheduler": {"scheduler_idle_sleep_time": 0.5},
            "dag_processor": {
                "dag_bundle_config_list": json.dumps(bundles),
                "dag_bundle_storage_path": self.home / "bundles",
                "dag_file_processor_timeout": 180,
                "min_file_process_interval": 24 * 3600,
            },
        }
        variables = {
            f"AIRFLOW__{section}__{name}".upper(): str(value)
            for section, options in sections.items()
            for name, value in options.items()
        }
        if self.model_connection:
            variables["AIRFLOW_CONN_PYDANTICAI_DEFAULT"] = self.model_connection
        no_proxy = ",".join(
            filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK])
        )
        return {**variables, "AIRFLOW_HOME": str(self.home), "no_proxy": no_proxy}

    def prepare(self) -> None:
        users = self.environment["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS"].split(",")
        passwords = {user.partition(":")[0]: self.password for user in users}
        (self.home / "passwords.json").write_text(json.dumps(passwords))
        if self.migrate:
            self.report("Creating the database")
            command = [self.python, "-m", "airflow", "db", "migrate"]
            Process(command, self.home / "migration.log", self.environment).finish()

    def start_services(self) -> None:
        self.start("api-server", "api-server", "--port", str(self.port))
        if self.dag_folders:
            self.start("scheduler", "scheduler", "--skip-serve-logs", forks=True)
            self.start("dag-processor", "dag-processor", forks=True)

    def start(
        self, name: str, *arguments: str, forks: bool = False, env: Mapping[str, str] | None = None
    ) -> None:
        """Start ``airflow ARGUMENTS`` as a service."""
        main = ["-c", _PRELOADING_MAIN] if forks and self.preload else ["-m", "airflow"]
        environment = {**self.environment, **(env or {})}
        self.services[name] = Process(
            [self.python, *main, *arguments], self.home / f"{name}.log", environment
        )
        # Nothing here is worth the many seconds of a graceful stop.
        self._cleanup.callback(self.services[name].kill)

    def check_running(self) -> None:
        for service in list(self.services.values()):
            service.check_running()

    def wait_for(self, check: Callable[[], Any], what: str, timeout: float = 300) -> Any:
        """Poll until ``check`` returns something true, but fail as soon as a service has died."""

        def checked() -> Any:
            self.check_running()
            return check()

        return wait_for(checked, f"{what} (the logs are in {self.home})", timeout, interval=0.3)

    def wait_until_serving(self, url: str) -> None:
        def answers() -> bool:
            try:
                return self._client_at(url, None).get("/api/v2/version").is_success
            except httpx.TransportError:
                return False

        self.wait_for(answers, f"the API server at {url}")

    def client(self, user: str | None = "admin") -> httpx.Client:
        """A shared client, signed in unless ``user`` is None. It takes paths such as ``/api/v2/dags``."""
        return self._client_at(self.url, user)

    def wait_for_dag(self, dag_id: str) -> None:
        def parsed() -> bool:
            if self.client().get(f"/api/v2/dags/{dag_id}").is_success:
                return True
            for error in self.client().get("/api/v2/importErrors").json()["import_errors"]:
                files = [folder / error["filename"] for folder in self.dag_folders]
                if any(file.exists() and dag_id in file.read_text() for file in files):
                    raise RuntimeError(f"{error['filename']} cannot be imported:\n{error['stack_trace']}")
            return False

        self.wait_for(parsed, f"the DAG {dag_id} to be parsed")

    def unpause(self, dag_id: str) -> None:
        self.wait_for_dag(dag_id)
        self.client().patch(f"/api/v2/dags/{dag_id}", json={"is_paused": False}).raise_for_status()

    def trigger(self, dag_id: str, conf: Mapping[str, Any] | None = None, **fields: Any) -> DagRun:
        """Unpause the DAG and start a run. ``fields`` are the REST API's, such as ``logical_date``."""
        self.unpause(dag_id)
        body = {"logical_date": None, "conf": conf or {}, **fields}
        response = self.client().post(f"/api/v2/dags/{dag_id}/dagRuns", json=body)
        if response.is_error:
            raise RuntimeError(f"{dag_id} was not triggered: {response.text}")
        return DagRun(self, dag_id, response.json()["dag_run_id"])

    def run(self, dag_id: str, conf: Mapping[str, Any] | None = None, **fields: Any) -> DagRun:
        """Trigger a run and wait for it to succeed."""
        return self.trigger(dag_id, conf, **fields).wait()

    def _client_at(self, url: str, user: str | None) -> httpx.Client:
        if (user, url) not in self._clients:
            client = self._cleanup.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False))
            if user:
                login = client.post("/auth/token", json={"username": user, "password": self.password})
                client.headers["Authorization"] = f"Bearer {login.raise_for_status().json()['access_token']}"
                client.cookies.clear()
            self._clients[user, url] = client
        return self._clients[user, url]
