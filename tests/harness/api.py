"""The memory API in this process, called by real users and by tasks that have real rows."""

import secrets
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from airflow.api_fastapi.app import init_auth_manager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from airflow.models import DagModel, DagRun, TaskInstance
from airflow.models.dag import clear_team_name_cache
from airflow.models.dagbundle import DagBundleModel
from airflow.models.team import Team
from airflow.state import TaskScope, get_state_backend
from airflow.utils.session import create_session
from fastapi import FastAPI
from starlette.testclient import TestClient

from airflow_agent_memory.core import proof

MOUNT = "/api/v1/settings/agent"


class Api:
    """Makes clients. They take whole paths, such as ``/api/v1/settings/agent/memory/dags/etl``."""

    def __init__(self):
        self.restart()

    def restart(self):
        """Serve later clients from a new app, as a restart or another replica would."""
        from airflow_agent_memory.api.app import create_app

        self.app = FastAPI()
        self.app.state.auth_manager = init_auth_manager()
        self.app.mount(MOUNT, create_app())

    def __call__(self, role, *, teams=(), username=None):
        """A client signed in with a role (admin, op, user or viewer), or with ``None`` not signed in."""
        if role is None:
            return TestClient(self.app)
        token = self.token(role, teams=teams, username=username)
        return TestClient(self.app, headers={"Authorization": f"Bearer {token}"})

    def token(self, role, *, teams=(), username=None):
        user = SimpleAuthManagerUser(username=username or role, role=role.upper(), teams=list(teams))
        return self.app.state.auth_manager.generate_jwt(user)

    def task(self, dag_id="etl", **options):
        """A client that calls as a running task, which is its ``.task``. Options are ``start_task``'s."""
        return self.client_of(start_task(dag_id, **options))

    def client_of(self, task):
        client = TestClient(self.app, headers={"Authorization": task.authorization})
        client.task = task
        return client


@dataclass(frozen=True)
class Task:
    """One try of a task instance."""

    id: uuid.UUID
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    secret: str

    @property
    def authorization(self):
        return proof.authorization(str(self.id), self.secret)

    def end(self, minutes_ago=0, state="success"):
        with create_session() as session:
            self._ended(session, state, minutes_ago)

    def fail_for_retry(self, minutes_ago=0):
        """As Airflow does before ``on_retry_callback``: the try goes to history, the row gets a new id."""
        with create_session() as session:
            instance = self._ended(session, "failed", minutes_ago)
            instance.prepare_db_for_next_try(session)
            instance.state = "up_for_retry"

    def retry(self, minutes_ago=0):
        """Fail this try and return the next, which is running."""
        self.fail_for_retry(minutes_ago)
        return start_task(self.dag_id, run_id=self.run_id, task_id=self.task_id, map_index=self.map_index)

    def clear_state_store(self):
        """As ``[state_store] clear_on_success`` does."""
        get_state_backend().clear(TaskScope(self.dag_id, self.run_id, self.task_id, self.map_index))

    def _ended(self, session, state, minutes_ago):
        instance = session.get(TaskInstance, self.id)
        instance.state = state
        instance.end_date = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        instance.start_date = instance.end_date - timedelta(seconds=1)
        return instance


def create_dag(dag_id, *, team=None):
    """Register a DAG, unless it is there. Teams count only with ``[core] multi_team`` on."""
    with create_session() as session:
        if session.get(DagModel, dag_id):
            return
        name = f"bundle-of-{team}" if team else "dags-folder"
        if not session.get(DagBundleModel, name):
            bundle = DagBundleModel(name=name)
            bundle.teams = [session.get(Team, team) or Team(name=team)] if team else []
            session.add(bundle)
            session.flush()
        session.add(DagModel(dag_id=dag_id, bundle_name=name, is_stale=False, is_paused=False))
    clear_team_name_cache()


def start_task(dag_id="etl", *, run_id="run_1", task_id="agent", map_index=-1, logical_date=None, team=None):
    """Start a task instance's next try, with its proof in the state store, creating its DAG and run."""
    create_dag(dag_id, team=team)
    now = datetime.now(UTC)
    run = {"dag_id": dag_id, "run_id": run_id}
    key = {**run, "task_id": task_id, "map_index": map_index}
    with create_session() as session:
        if not session.scalar(sa.select(DagRun.id).filter_by(**run)):
            times = {"run_after": now, "start_date": now, "logical_date": logical_date}
            session.add(DagRun(**run, **times, run_type="manual", state="running"))
            session.flush()
        if not session.scalar(sa.select(TaskInstance.id).filter_by(**key)):
            # The model's constructor needs a serialized DAG.
            session.execute(sa.insert(TaskInstance).values(**key, try_number=0, pool="default_pool"))
        instance = session.scalars(sa.select(TaskInstance).filter_by(**key)).one()
        instance.state, instance.start_date, instance.end_date = "running", now, None
        instance.try_number += 1
        task = Task(id=instance.id, try_number=instance.try_number, secret=secrets.token_urlsafe(), **key)
    get_state_backend().set(TaskScope(**key), proof.state_key(str(task.id), task.secret), "true")
    return task
