"""The access settings of shared memories. Their notes are stored like those of any scope."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa
from airflow.models.team import Team

from airflow_agent_memory.core import admission
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables import metadata
from airflow_agent_memory.store.tables.held import held_note
from airflow_agent_memory.store.tables.notes import scope as scope_table
from airflow_agent_memory.store.tables.notes import shared as table

TaskWrites = Literal["review", "direct"]


@dataclass(frozen=True, slots=True)
class SharedAccess:
    name: str
    #: DAG ids and globs.
    admitted_dags: tuple[str, ...] = ()
    team: str | None = None
    #: Whether tasks' changes are proposals.
    write: TaskWrites = "review"

    @property
    def scope(self) -> Scope:
        return Scope(shared=self.name)

    def admits(self, dag_id: str, dag_team: str | None) -> bool:
        """Another team's DAG has to be named in full, since that team could choose an id that fits a glob."""
        if self.team and dag_team and dag_team != self.team:
            return dag_id in self.admitted_dags
        return admission.admits(self.admitted_dags, dag_id)


def _access(row: Any) -> SharedAccess:
    return SharedAccess(row.name, tuple(json.loads(row.admitted_dags)), row.team, row.task_writes)


def get(connection: Connection, name: str) -> SharedAccess | None:
    row = connection.execute(table.select().where(table.c.name == name)).first()
    return _access(row) if row else None


def missing(name: str) -> NotFound:
    return NotFound(
        f"There is no shared memory {name!r}. Names are case-sensitive: see `airflow agent-memory shared "
        "list`. An admin creates one on the Shared page, or with `airflow agent-memory shared access`."
    )


def every(connection: Connection) -> list[SharedAccess]:
    """In order of name."""
    return sorted(map(_access, connection.execute(table.select())), key=lambda access: access.name)


def teams(connection: Connection) -> list[str]:
    """The teams that Airflow has."""
    return sorted(connection.scalars(sa.select(Team.name)))


def put(connection: Connection, access: SharedAccess) -> None:
    """Lock its scope first."""
    values = {
        "admitted_dags": json.dumps(access.admitted_dags),
        "team": access.team,
        "task_writes": access.write,
    }
    if not connection.execute(table.update().where(table.c.name == access.name), values).rowcount:
        connection.execute(table.insert(), values | {"name": access.name})


def delete(connection: Connection, state: ScopeState) -> None:
    """Delete a locked shared memory, and every row that refers to its scope."""
    for child in reversed(metadata.sorted_tables):
        for key in child.foreign_keys:
            if key.column is scope_table.c.id:
                connection.execute(child.delete().where(key.parent == state.id))
    connection.execute(held_note.delete().where(held_note.c.dag_id == state.scope.owner))
    connection.execute(scope_table.delete().where(scope_table.c.id == state.id))
    connection.execute(table.delete().where(table.c.name == state.scope.shared))
