"""Changes that take effect only when their task succeeds."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import ID, TEXT, Moment, evidence_columns, metadata, string
from airflow_agent_memory.store.tables.workspace import agent


def _held_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("place", ID, primary_key=True),
        sa.Column("id", string(12), nullable=False),
        # A hash of the DAG, run, task and map index, which stay the same over the tries.
        sa.Column("task_instance", string(64), nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        # A hash of the name under which a later try can take the change over.
        sa.Column("hold", string(64), nullable=False),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("review", sa.Boolean, nullable=False),
    ]


held_note = sa.Table(
    "agent_memory_held_note",
    metadata,
    *_held_columns(),
    sa.Column("author_dag_id", string(250), nullable=False),
    # The scope by name, since a row for it would show in the lists of scopes.
    sa.Column("dag_id", string(250)),
    sa.Column("partition_key", string(250)),
    sa.Column("action", string(20), nullable=False),
    sa.Column("note_id", string(12)),
    sa.Column("old_text", TEXT),
    sa.Column("text", TEXT, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("expires_at", Moment),
    *evidence_columns(),
    sa.Index("idx_agent_memory_held_note_task", "task_instance"),
    sqlite_autoincrement=True,
)

# One row for all that a run did to one file. The content is in chunks, with the row's id as their owner.
held_file = sa.Table(
    "agent_memory_held_file",
    metadata,
    *_held_columns(),
    sa.Column("agent_id", ID, sa.ForeignKey(agent.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("path", string(500), nullable=False),
    sa.Column("base", string(64)),
    sa.Column("digest", string(64)),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("is_text", sa.Boolean, nullable=False),
    sa.Column("summary", TEXT),
    sa.Column("steps", TEXT, nullable=False),
    sa.Column("overwrites", sa.Boolean, nullable=False),
    sa.Index("idx_agent_memory_held_file_task", "task_instance"),
    sa.Index("idx_agent_memory_held_file_agent", "agent_id"),
    sqlite_autoincrement=True,
)
