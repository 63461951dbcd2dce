"""The state of Git sync. It holds hashes and no text, so purge has nothing to erase here."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import TEXT, Moment, metadata, string

# One row. ``store.sync.SyncState`` explains its columns.
state = sa.Table(
    "agent_memory_sync",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("target", string(64)),
    sa.Column("head", string(64)),
    sa.Column("sending", string(32)),
    sa.Column("sent", string(32)),
    sa.Column("merged_tip", string(64)),
    sa.Column("holder", string(32)),
    sa.Column("lease_until", Moment),
    sa.Column("unattended_at", Moment),
    sa.Column("last_action", string(20)),
    sa.Column("last_user", string(500)),
    sa.Column("last_at", Moment),
    sa.Column("last_ok", sa.Boolean),
    sa.Column("last_message", TEXT),
    sa.Column("last_incomplete", sa.Boolean),
    sa.Column("strays", TEXT),
)

version = sa.Table(
    "agent_memory_sync_version",
    metadata,
    # A hash, because a path can be longer than an index allows.
    sa.Column("item", string(64), primary_key=True),
    sa.Column("role", string(10), primary_key=True),
    sa.Column("path", TEXT, nullable=False),
    sa.Column("blob_id", string(64)),
    sa.Column("digest", string(64), nullable=False),
    sa.Column("stamp", string(100)),
    sa.Column("problem", TEXT),
    sa.Column("outline", TEXT, nullable=False),
)
