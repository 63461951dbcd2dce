"""Notes, their history, proposals, and what each try of a task was given."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import (
    BYTES,
    ID,
    TEXT,
    Moment,
    author_columns,
    evidence_columns,
    metadata,
    string,
)

scope = sa.Table(
    "agent_memory_scope",
    metadata,
    sa.Column("id", ID, primary_key=True),
    # `Scope.owner`, so "shared:NAME" for a shared memory. Read it with `scopes.scope_of`.
    # Empty for global memory and for no partition, because NULLs are never equal in a unique key.
    sa.Column("dag_id", string(250), nullable=False),
    sa.Column("partition_key", string(250), nullable=False),
    # The DAG's team at the last write, which still guards the memory after the DAG is deleted.
    sa.Column("team", string(250)),
    # Changes when history is rewritten, which tells every replica to drop its index.
    sa.Column("generation", string(32), nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    # The oldest revision that can still be read, or 0 if none was cleaned away.
    sa.Column("kept_from", sa.BigInteger, nullable=False),
    sa.Column("note_count", sa.Integer, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("last_position", sa.BigInteger, nullable=False),
    sa.Column("updated_at", Moment),
    # How many revisions can still be read.
    sa.Column("revision_count", sa.BigInteger, nullable=False, server_default="0"),
    sa.UniqueConstraint("dag_id", "partition_key"),
    sqlite_autoincrement=True,
)

# Who may use each shared memory. One exists for as long as it has a row here.
shared = sa.Table(
    "agent_memory_shared",
    metadata,
    sa.Column("name", string(100), primary_key=True),
    # DAG ids and globs, as a JSON list.
    sa.Column("admitted_dags", TEXT, nullable=False),
    sa.Column("team", string(250)),
    sa.Column("task_writes", string(20), nullable=False),
)

revision = sa.Table(
    "agent_memory_revision",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("scope_id", ID, sa.ForeignKey(scope.c.id), nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("action", string(20), nullable=False),
    sa.Column("reason", TEXT),
    sa.Column("request_key", string(64)),
    sa.Column("note_count", sa.Integer, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    *author_columns(),
    *evidence_columns(),
    sa.Index("idx_agent_memory_revision_time", "scope_id", "created_at"),
    sa.Index("idx_agent_memory_revision_run", "author_dag_id", "author_run_id"),
    sa.Index("idx_agent_memory_revision_request", "request_key"),
    sqlite_autoincrement=True,
)

entry = sa.Table(
    "agent_memory_entry",
    metadata,
    sa.Column("version", ID, primary_key=True),
    sa.Column("scope_id", ID, sa.ForeignKey(scope.c.id), nullable=False),
    sa.Column("note_id", string(12), nullable=False),
    sa.Column("is_note", sa.Boolean, nullable=False),
    sa.Column("raw", TEXT, nullable=False),
    sa.Column("text", TEXT, nullable=False),
    sa.Column("heading", TEXT, nullable=False),
    sa.Column("fingerprint", string(32), nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("expires_at", Moment),
    sa.Column("origin_revision", sa.BigInteger, nullable=False),
    sa.Column("added_revision", sa.BigInteger, nullable=False),
    sa.Column("removed_revision", sa.BigInteger, nullable=False),
    sa.Index("idx_agent_memory_entry_order", "scope_id", "removed_revision", "position"),
    sa.Index("idx_agent_memory_entry_added", "added_revision", "position"),
    sa.Index("idx_agent_memory_entry_lineage", "note_id", "removed_revision"),
    sa.Index("idx_agent_memory_entry_fingerprint", "fingerprint", "scope_id"),
    sqlite_autoincrement=True,
)

proposal = sa.Table(
    "agent_memory_proposal",
    metadata,
    sa.Column("id", string(12), primary_key=True),
    sa.Column("scope_id", ID, sa.ForeignKey(scope.c.id), nullable=False),
    # Equal for repeats of one proposal.
    sa.Column("digest", string(32), nullable=False),
    sa.Column("action", string(20), nullable=False),
    sa.Column("note_id", string(12)),
    sa.Column("old_text", TEXT),
    sa.Column("text", TEXT, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("expires_at", Moment),
    sa.Column("status", string(20), nullable=False),
    sa.Column("repeats", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("decided_at", Moment),
    sa.Column("decided_by", string(500)),
    *author_columns(),
    *evidence_columns(),
    # The changes after the first, as a JSON list. NULL if there is only one.
    sa.Column("more_changes", TEXT),
    # Why a reviewer rejected it.
    sa.Column("reason", TEXT),
    sa.UniqueConstraint("scope_id", "digest"),
    sa.Index("idx_agent_memory_proposal_status", "status", "created_at"),
    sa.Index("idx_agent_memory_proposal_waiting", "status", "scope_id"),
    sa.Index("idx_agent_memory_proposal_run", "author_dag_id", "author_run_id"),
)

task_try = sa.Table(
    "agent_memory_try",
    metadata,
    sa.Column("ti_id", string(36), primary_key=True),
    sa.Column("proof", string(64), nullable=False),
    sa.Column("writes", sa.Integer, nullable=False),
    sa.Column("replay_state", TEXT),
    sa.Column("created_at", Moment, nullable=False),
    *author_columns(),
    sa.Index("idx_agent_memory_try_run", "author_dag_id", "author_run_id"),
)

read = sa.Table(
    "agent_memory_read",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("ti_id", string(36), sa.ForeignKey(task_try.c.ti_id, ondelete="CASCADE"), nullable=False),
    sa.Column("kind", string(20), nullable=False),
    sa.Column("left_out", sa.Integer, nullable=False),
    sa.Column("as_of", Moment),
    sa.Column("created_at", Moment, nullable=False),
    # See packed_notes.py. NULL for none.
    sa.Column("notes", BYTES),
    sa.Index("idx_agent_memory_read_try", "ti_id"),
    sqlite_autoincrement=True,
)

last_read = sa.Table(
    "agent_memory_last_read",
    metadata,
    sa.Column("note_id", string(12), primary_key=True),
    sa.Column("read_at", Moment, nullable=False),
)
