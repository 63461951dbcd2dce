"""What memory's health check keeps. It is ids, times and counts, and never a note's text."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import ID, Moment, metadata, string
from airflow_agent_memory.store.tables.notes import scope

# Apart from `last_read`, which `clean` empties with the run records: this must last as long as its note.
last_use = sa.Table(
    "agent_memory_last_use",
    metadata,
    sa.Column("note_id", string(12), primary_key=True),
    sa.Column("used_at", Moment, nullable=False),
)

dismissal = sa.Table(
    "agent_memory_dismissal",
    metadata,
    sa.Column("scope_id", ID, sa.ForeignKey(scope.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("finding_id", string(16), primary_key=True),
    # One of the finding's notes. Once that is gone, the dismissal can go too.
    sa.Column("note_id", string(12), nullable=False),
    sa.Column("dismissed_at", Moment, nullable=False),
    sa.Index("idx_agent_memory_dismissal_note", "note_id"),
)

# The counts of a scope's last check, for the overview.
health_check = sa.Table(
    "agent_memory_health_check",
    metadata,
    sa.Column(
        "scope_id", ID, sa.ForeignKey(scope.c.id, ondelete="CASCADE"), primary_key=True, autoincrement=False
    ),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("checked_at", Moment, nullable=False),
    sa.Column("conflict_count", sa.Integer, nullable=False),
    sa.Column("duplicate_count", sa.Integer, nullable=False),
    sa.Column("suspect_count", sa.Integer, nullable=False),
    sa.Column("unused_count", sa.Integer, nullable=False),
)
