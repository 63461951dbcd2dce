"""Agents, their files with every kept version, and the changes to files that wait for review."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import BYTES, ID, TEXT, Moment, author_columns, metadata, string
from airflow_agent_memory.store.tables.notes import task_try

# Each key of an agent has a row too, so that all that refers to an agent is apart by key.
agent = sa.Table(
    "agent_memory_agent",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("name", string(250), nullable=False, unique=True),
    sa.Column("admits_all", sa.Boolean, nullable=False),
    sa.Column("file_count", sa.Integer, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("history_size", sa.BigInteger, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    *author_columns(),
    # In a key's row: the agent's name, and the key. Its own `name` is then a hash of the two.
    sa.Column("partition_of", string(250)),
    sa.Column("partition_key", string(250)),
    sa.Index("idx_agent_memory_agent_partition", "partition_of", "partition_key"),
    sqlite_autoincrement=True,
)


def _agent_id(*, primary_key: bool = False) -> sa.Column[Any]:
    key = sa.ForeignKey(agent.c.id, ondelete="CASCADE")
    return sa.Column("agent_id", ID, key, nullable=False, primary_key=primary_key)


admission = sa.Table(
    "agent_memory_admission",
    metadata,
    _agent_id(primary_key=True),
    sa.Column("dag_id", string(250), primary_key=True),
)

file_version = sa.Table(
    "agent_memory_file_version",
    metadata,
    sa.Column("id", ID, primary_key=True),
    _agent_id(),
    sa.Column("path", string(500), nullable=False),
    # NULL for a deletion.
    sa.Column("digest", string(64)),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("is_text", sa.Boolean, nullable=False),
    # A skill's description, so that a prompt is built without reading the file.
    sa.Column("summary", TEXT),
    sa.Column("action", string(20), nullable=False),
    sa.Column("reason", TEXT),
    sa.Column("created_at", Moment, nullable=False),
    # The versions of this path before and after. 0 if there was no file, and while this is the latest.
    sa.Column("previous", sa.BigInteger, nullable=False),
    sa.Column("replaced_by", sa.BigInteger, nullable=False),
    # The bytes that are freed when this version is dropped from history.
    sa.Column("history_size", sa.BigInteger, nullable=False),
    *author_columns(),
    sa.Index("idx_agent_memory_file_version_path", "agent_id", "path", "replaced_by"),
    sa.Index("idx_agent_memory_file_version_age", "agent_id", "replaced_by"),
    sa.Index("idx_agent_memory_file_version_run", "author_dag_id", "author_run_id"),
    sqlite_autoincrement=True,
)

chunk = sa.Table(
    "agent_memory_chunk",
    metadata,
    _agent_id(primary_key=True),
    sa.Column("digest", string(64), primary_key=True),
    sa.Column("data", BYTES, nullable=False),
)

# Maps a position in a file to a chunk, for a range of versions. A write adds rows only for changed chunks.
piece = sa.Table(
    "agent_memory_piece",
    metadata,
    _agent_id(primary_key=True),
    # The hash of a path, or the id of a proposal or of a held file.
    sa.Column("owner", string(32), primary_key=True),
    sa.Column("removed", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("added", sa.BigInteger, nullable=False),
    sa.Column("digest", string(64), nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Index("idx_agent_memory_piece_chunk", "agent_id", "digest"),
)

file_proposal = sa.Table(
    "agent_memory_file_proposal",
    metadata,
    sa.Column("id", string(12), primary_key=True),
    _agent_id(),
    sa.Column("path", string(500), nullable=False),
    # Equal for repeats of one proposal.
    sa.Column("digest", string(64), nullable=False),
    sa.Column("action", string(20), nullable=False),
    sa.Column("text", TEXT, nullable=False),
    sa.Column("old_text", TEXT),
    sa.Column("editable", sa.Boolean, nullable=False),
    # The digest of the file that the proposal was made against.
    sa.Column("base", string(64)),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("status", string(20), nullable=False),
    sa.Column("repeats", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("decided_at", Moment),
    sa.Column("decided_by", string(500)),
    *author_columns(),
    # Why a reviewer rejected it.
    sa.Column("reason", TEXT),
    sa.Index("idx_agent_memory_file_proposal_digest", "agent_id", "digest"),
    sa.Index("idx_agent_memory_file_proposal_status", "status", "created_at"),
    sa.Index("idx_agent_memory_file_proposal_run", "author_dag_id", "author_run_id"),
)

file_read = sa.Table(
    "agent_memory_file_read",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("ti_id", string(36), sa.ForeignKey(task_try.c.ti_id, ondelete="CASCADE"), nullable=False),
    _agent_id(),
    sa.Column("kind", string(20), nullable=False),
    sa.Column("path", string(500), nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Index("idx_agent_memory_file_read_try", "ti_id"),
    sa.Index("idx_agent_memory_file_read_agent", "agent_id"),
    sqlite_autoincrement=True,
)

# The agent's part of a try's prompt, kept so that a retry or a resume gets the same text.
briefing = sa.Table(
    "agent_memory_briefing",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("ti_id", string(36), sa.ForeignKey(task_try.c.ti_id, ondelete="CASCADE"), nullable=False),
    _agent_id(),
    sa.Column("content", TEXT, nullable=False),
    sa.Index("idx_agent_memory_briefing_try", "ti_id"),
    sa.Index("idx_agent_memory_briefing_agent", "agent_id"),
    sqlite_autoincrement=True,
)

# Recent responses by idempotency key, so that a repeated request is not applied twice.
file_request = sa.Table(
    "agent_memory_file_request",
    metadata,
    _agent_id(primary_key=True),
    sa.Column("request_key", string(64), primary_key=True),
    sa.Column("answer", TEXT, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Index("idx_agent_memory_file_request_age", "agent_id", "created_at"),
)
