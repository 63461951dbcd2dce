"""Tells a person where a row is: in which memory, agent, conversation or run."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import database
from airflow_agent_memory.store.agents import describe
from airflow_agent_memory.store.erasure import rows
from airflow_agent_memory.store.erasure.columns import AUDIT_LOG, SearchedTable
from airflow_agent_memory.store.erasure.rows import Row
from airflow_agent_memory.store.tables import conversations, failures, held, notes, workspace

_MOST_CACHED = 1000


class Location(NamedTuple):
    where: str
    #: The key that holds the row, if one does.
    key: str | None = None


class Locator:
    def __init__(self) -> None:
        self._ancestry = lru_cache(_MOST_CACHED)(_ancestry)

    def locate(self, source: SearchedTable, row: Row) -> Location:
        """Hold no connection while calling it."""
        if source.ours is not None:
            what = row["event"] if source is AUDIT_LOG else f"task {row['task_id']!r}, run {row['run_id']!r}"
            return Location(f"DAG {row['dag_id']!r}, {what}" if row["dag_id"] else what)
        related = {source.table.name: row}
        for name, parent in rows.parents(source).items():
            related |= self._ancestry(parent, row[name])
        if scope := related.get(notes.scope.name) or related.get(held.held_note.name):
            key = scope["partition_key"] or None
            return Location(str(Scope.from_owner(scope["dag_id"] or "", key)), key)
        if agent := related.get(workspace.agent.name):
            parts = [describe(agent["partition_of"] or agent["name"], agent["partition_key"])]
            if conversation := related.get(conversations.conversation.name):
                parts.append(f"conversation {conversation['name']!r}")
            return Location(", ".join(filter(None, [*parts, row.get("path")])), agent["partition_key"])
        if failure := related.get(failures.failure.name):
            return Location(f"DAG {failure['dag_id']!r}, task {failure['task_id']!r}")
        if run := related.get(notes.task_try.name):
            return Location(f"DAG {run['author_dag_id']!r}, run {run['author_run_id']!r}")
        return Location(row.get("path") or f"the {source.kind}")


def _ancestry(key: Any, value: object) -> dict[str, Row]:
    with database.reading() as connection:
        return rows.ancestry(connection, key, value)
