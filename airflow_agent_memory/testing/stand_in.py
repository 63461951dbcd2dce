"""A running task for code that a test calls directly. The server checks it as it checks a real one."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

import httpx
import sqlalchemy as sa
from airflow.models import DagRun, TaskInstance
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState

from airflow_agent_memory.core import proof
from airflow_agent_memory.hooks.task import RunningTask
from airflow_agent_memory.service.runs import task_identity


@dataclass
class _Instance:
    """What an agent operator reads of its task instance."""

    dag_id: str
    task_id: str
    run_id: str = field(default_factory=lambda: f"temporary_memory__{uuid4().hex}")
    id: UUID = field(default_factory=uuid4)
    start_date: datetime = field(default_factory=lambda: datetime.now(UTC))
    state: str = "running"
    map_index: int = -1
    try_number: int = 1
    max_tries: int = 0
    region_id: UUID = field(default_factory=lambda: UUID(int=0))

    def xcom_push(self, key: str, value: Any) -> None:
        """There is no later task to pull it."""


class _StateStore(dict[str, Any]):
    def set(self, key: str, value: Any, **options: Any) -> None:
        self[key] = value

    def delete(self, key: str) -> None:
        self.pop(key, None)


class StandInTask(RunningTask):
    """The only try of a task, in a DAG run of its own."""

    def __init__(self, transport: httpx.BaseTransport, dag_id: str, operator: Any = None) -> None:
        instance = _Instance(dag_id, "test" if operator is None else operator.task_id)
        super().__init__(
            {"ti": instance, "task_instance": instance, "task": operator, "task_state_store": _StateStore()}
        )
        self.transport = transport
        run: dict[str, Any] = {"dag_id": dag_id, "run_id": instance.run_id}
        row = {
            name: getattr(instance, name) for name in ("id", "task_id", "state", "try_number", "map_index")
        }
        with create_session() as session:
            # A finished run, so that it does not count against the DAG's limits in a later dag.test().
            session.add(
                DagRun(**run, run_after=instance.start_date, run_type="manual", state=DagRunState.SUCCESS)
            )
            session.flush()
            # The model's constructor needs a serialized DAG.
            session.execute(sa.insert(TaskInstance).values(**run, **row, pool="default_pool"))

    def finish(self, state: str) -> None:
        self.instance.state = state
        update = sa.update(TaskInstance).where(TaskInstance.id == self.instance.id)
        with create_session() as session:
            session.execute(update.values(state=state, end_date=datetime.now(UTC)))

    def _store_proof(self) -> str:
        ti_id, secret = str(self.instance.id), secrets.token_urlsafe()
        task_identity.enrol(ti_id, secret)
        return proof.authorization(ti_id, secret)
