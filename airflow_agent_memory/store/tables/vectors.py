"""Embeddings of notes."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import BYTES, ID, metadata, string
from airflow_agent_memory.store.tables.notes import entry

vector = sa.Table(
    "agent_memory_vector",
    metadata,
    # Rises with each commit in a scope, so a server can ask for what came after the last that it saw.
    sa.Column("id", ID, primary_key=True),
    sa.Column("scope_id", ID, nullable=False),
    # Purging or cleaning away a version takes its embedding along.
    sa.Column("version", ID, sa.ForeignKey(entry.c.version, ondelete="CASCADE"), nullable=False),
    sa.Column("model", string(32), nullable=False),
    sa.Column("embedding", BYTES, nullable=False),
    sa.UniqueConstraint("version"),
    sa.Index("idx_agent_memory_vector_scope", "scope_id", "model", "id"),
    sqlite_autoincrement=True,
)
