"""Kinds of task failure, their tries and their fixes. Only ``failure.error`` holds free text."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import ID, TEXT, Moment, metadata, string

failure = sa.Table(
    "agent_memory_failure",
    metadata,
    sa.Column("id", string(12), primary_key=True),
    sa.Column("dag_id", string(250), nullable=False),
    sa.Column("task_id", string(250), nullable=False),
    # A hash of the error without its times, ids and the like.
    sa.Column("signature", string(32), nullable=False),
    # The DAG's team at the last failure, which still guards the row after the DAG is deleted.
    sa.Column("team", string(250)),
    # The latest error, masked.
    sa.Column("error", TEXT, nullable=False),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Column("retried", sa.BigInteger, nullable=False),
    sa.Column("cured", sa.BigInteger, nullable=False),
    sa.Column("first_seen", Moment, nullable=False),
    sa.Column("last_seen", Moment, nullable=False),
    # A JSON object with the count of each recent day.
    sa.Column("days", TEXT, nullable=False),
    # For sorting and counting: whether a fix was found in memory as it stood at `checked_revision`.
    sa.Column("has_fix", sa.Boolean, nullable=False),
    sa.Column("checked_revision", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("dag_id", "task_id", "signature"),
    sa.Index("idx_agent_memory_failure_signature", "signature"),
)

failed_try = sa.Table(
    "agent_memory_failed_try",
    metadata,
    sa.Column("ti_id", string(36), primary_key=True),
    sa.Column("failure_id", string(12), sa.ForeignKey(failure.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("run_id", string(250), nullable=False),
    sa.Column("map_index", sa.Integer, nullable=False),
    sa.Column("try_number", sa.Integer, nullable=False),
    sa.Column("failed_at", Moment, nullable=False),
    # Until it is known whether a retry cured it.
    sa.Column("awaits_retry", sa.Boolean, nullable=False),
    # When the task instance's note was written that was last proposed as the fix.
    sa.Column("noted_at", Moment),
    sa.Index("idx_agent_memory_failed_try_kind", "failure_id", "failed_at"),
    sa.Index("idx_agent_memory_failed_try_run", "run_id", "map_index"),
    sa.Index("idx_agent_memory_failed_try_retry", "awaits_retry", "failed_at"),
)

fix = sa.Table(
    "agent_memory_fix",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("failure_id", string(12), sa.ForeignKey(failure.c.id, ondelete="CASCADE"), nullable=False),
    # The id of a note, or of a proposal that may become one.
    sa.Column("target_id", string(12), nullable=False),
    sa.Index("idx_agent_memory_fix_kind", "failure_id"),
    sqlite_autoincrement=True,
)
