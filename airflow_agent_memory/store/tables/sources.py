"""What each file of an imported folder gave to a scope. It holds ids and hashes, and no note's text."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import ID, TEXT, metadata, string
from airflow_agent_memory.store.tables.notes import scope

source = sa.Table(
    "agent_memory_source",
    metadata,
    sa.Column("scope_id", ID, sa.ForeignKey(scope.c.id, ondelete="CASCADE"), primary_key=True),
    # A hash, because a path can be longer than an index allows.
    sa.Column("item", string(16), primary_key=True),
    sa.Column("path", TEXT, nullable=False),
    sa.Column("digest", string(16), nullable=False),
    # A JSON list. ``core.importing.folders.Source`` explains it.
    sa.Column("blocks", TEXT, nullable=False),
)
