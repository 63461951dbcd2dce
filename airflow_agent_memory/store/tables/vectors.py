"""Embeddings of notes."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import BYTES, ID, metadata, string
from airflow_agent_memory.store.tables.notes import entry

vector = sa.Table(
    "agent_memory_vector",
    metadata,
    # A sequence number per scope, so that a replica can fetch only the embeddings that are new to it.
    sa.Column("id", ID, primary_key=True),
    sa.Column("scope_id", ID, nullable=False),
    # Deleting a note's version, by purge or clean, cascades to its embedding.
    sa.Column("version", ID, sa.ForeignKey(entry.c.version, ondelete="CASCADE"), nullable=False),
    sa.Column("model", string(32), nullable=False),
    sa.Column("embedding", BYTES, nullable=False),
    sa.UniqueConstraint("version"),
    sa.Index("idx_agent_memory_vector_scope", "scope_id", "model", "id"),
    sqlite_autoincrement=True,
)
