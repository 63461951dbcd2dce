"""Create the tables."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

revision = "0001"
down_revision = None

# The types are spelt out again, so that a later change to the models cannot change this migration.
EXACT = "utf8mb4_0900_bin"
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=EXACT), "mysql")
BYTES = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")
MOMENT = sa.TIMESTAMP(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql")


def string(length: int) -> TypeEngine[str]:
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation=EXACT), "mysql")


def author() -> list[sa.Column[Any]]:
    return [
        sa.Column("author_user", string(500)),
        sa.Column("author_dag_id", string(250)),
        sa.Column("author_run_id", string(250)),
        sa.Column("author_task_id", string(250)),
        sa.Column("author_map_index", sa.Integer),
        sa.Column("author_try_number", sa.Integer),
        sa.Column("author_logical_date", MOMENT),
    ]


def upgrade() -> None:
    op.create_table(
        "agent_memory_agent",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", string(250), nullable=False),
        sa.Column("admits_all", sa.Boolean, nullable=False),
        sa.Column("file_count", sa.Integer, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("history_size", sa.BigInteger, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        *author(),
        sa.UniqueConstraint("name", name="agent_memory_agent_name_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_scope",
        sa.Column("id", ID, primary_key=True),
        sa.Column("dag_id", string(250), nullable=False),
        sa.Column("partition_key", string(250), nullable=False),
        sa.Column("team", string(250)),
        sa.Column("generation", string(32), nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("kept_from", sa.BigInteger, nullable=False),
        sa.Column("note_count", sa.Integer, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("last_position", sa.BigInteger, nullable=False),
        sa.Column("updated_at", MOMENT),
        sa.UniqueConstraint("dag_id", "partition_key", name="agent_memory_scope_dag_id_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_sync",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("target", string(64)),
        sa.Column("head", string(64)),
        sa.Column("sending", string(32)),
        sa.Column("sent", string(32)),
        sa.Column("merged_tip", string(64)),
        sa.Column("holder", string(32)),
        sa.Column("lease_until", MOMENT),
        sa.Column("unattended_at", MOMENT),
        sa.Column("last_action", string(20)),
        sa.Column("last_user", string(500)),
        sa.Column("last_at", MOMENT),
        sa.Column("last_ok", sa.Boolean),
        sa.Column("last_message", TEXT),
    )
    op.create_table(
        "agent_memory_sync_version",
        sa.Column("item", string(64), primary_key=True),
        sa.Column("role", string(10), primary_key=True),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("blob_id", string(64)),
        sa.Column("digest", string(64), nullable=False),
        sa.Column("stamp", string(100)),
        sa.Column("problem", TEXT),
        sa.Column("outline", TEXT, nullable=False),
    )
    op.create_table(
        "agent_memory_try",
        sa.Column("ti_id", string(36), primary_key=True),
        sa.Column("proof", string(64), nullable=False),
        sa.Column("writes", sa.Integer, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        *author(),
        sa.Index("idx_agent_memory_try_run", "author_dag_id", "author_run_id"),
    )
    op.create_table(
        "agent_memory_admission",
        sa.Column(
            "agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("dag_id", string(250), primary_key=True),
    )
    op.create_table(
        "agent_memory_briefing",
        sa.Column("id", ID, primary_key=True),
        sa.Column(
            "ti_id", string(36), sa.ForeignKey("agent_memory_try.ti_id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), nullable=False),
        sa.Column("content", TEXT, nullable=False),
        sa.Index("idx_agent_memory_briefing_agent", "agent_id"),
        sa.Index("idx_agent_memory_briefing_try", "ti_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_chunk",
        sa.Column(
            "agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("digest", string(64), primary_key=True),
        sa.Column("data", BYTES, nullable=False),
    )
    op.create_table(
        "agent_memory_conversation",
        sa.Column("id", ID, primary_key=True),
        sa.Column("agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), nullable=False),
        sa.Column("owner", string(32), nullable=False),
        sa.Column("dag_id", string(250)),
        sa.Column("user_id", TEXT),
        sa.Column("name", string(250), nullable=False),
        sa.Column("team", string(250)),
        sa.Column("updated_at", MOMENT, nullable=False),
        sa.UniqueConstraint("agent_id", "owner", "name", name="agent_memory_conversation_agent_id_uq"),
        sa.Index("idx_agent_memory_conversation_dag", "dag_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_entry",
        sa.Column("version", ID, primary_key=True),
        sa.Column("scope_id", ID, sa.ForeignKey("agent_memory_scope.id"), nullable=False),
        sa.Column("note_id", string(12), nullable=False),
        sa.Column("is_note", sa.Boolean, nullable=False),
        sa.Column("raw", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("heading", TEXT, nullable=False),
        sa.Column("fingerprint", string(32), nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Column("expires_at", MOMENT),
        sa.Column("origin_revision", sa.BigInteger, nullable=False),
        sa.Column("added_revision", sa.BigInteger, nullable=False),
        sa.Column("removed_revision", sa.BigInteger, nullable=False),
        sa.Index("idx_agent_memory_entry_added", "added_revision", "position"),
        sa.Index("idx_agent_memory_entry_fingerprint", "fingerprint", "scope_id"),
        sa.Index("idx_agent_memory_entry_note", "note_id", "scope_id"),
        sa.Index("idx_agent_memory_entry_order", "scope_id", "removed_revision", "position"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_file_proposal",
        sa.Column("id", string(12), primary_key=True),
        sa.Column("agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), nullable=False),
        sa.Column("path", string(500), nullable=False),
        sa.Column("digest", string(64), nullable=False),
        sa.Column("action", string(20), nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("old_text", TEXT),
        sa.Column("editable", sa.Boolean, nullable=False),
        sa.Column("base", string(64)),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("status", string(20), nullable=False),
        sa.Column("repeats", sa.Integer, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("decided_at", MOMENT),
        sa.Column("decided_by", string(500)),
        *author(),
        sa.Index("idx_agent_memory_file_proposal_digest", "agent_id", "digest"),
        sa.Index("idx_agent_memory_file_proposal_run", "author_dag_id", "author_run_id"),
        sa.Index("idx_agent_memory_file_proposal_status", "status", "created_at"),
    )
    op.create_table(
        "agent_memory_file_read",
        sa.Column("id", ID, primary_key=True),
        sa.Column(
            "ti_id", string(36), sa.ForeignKey("agent_memory_try.ti_id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), nullable=False),
        sa.Column("kind", string(20), nullable=False),
        sa.Column("path", string(500), nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Index("idx_agent_memory_file_read_agent", "agent_id"),
        sa.Index("idx_agent_memory_file_read_try", "ti_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_file_request",
        sa.Column(
            "agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("request_key", string(64), primary_key=True),
        sa.Column("answer", TEXT, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Index("idx_agent_memory_file_request_age", "agent_id", "created_at"),
    )
    op.create_table(
        "agent_memory_file_version",
        sa.Column("id", ID, primary_key=True),
        sa.Column("agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), nullable=False),
        sa.Column("path", string(500), nullable=False),
        sa.Column("digest", string(64)),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("is_text", sa.Boolean, nullable=False),
        sa.Column("summary", TEXT),
        sa.Column("action", string(20), nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("previous", sa.BigInteger, nullable=False),
        sa.Column("replaced_by", sa.BigInteger, nullable=False),
        sa.Column("history_size", sa.BigInteger, nullable=False),
        *author(),
        sa.Index("idx_agent_memory_file_version_age", "agent_id", "replaced_by"),
        sa.Index("idx_agent_memory_file_version_path", "agent_id", "path", "replaced_by"),
        sa.Index("idx_agent_memory_file_version_run", "author_dag_id", "author_run_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_piece",
        sa.Column(
            "agent_id", ID, sa.ForeignKey("agent_memory_agent.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("owner", string(32), primary_key=True),
        sa.Column("removed", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("added", sa.BigInteger, nullable=False),
        sa.Column("digest", string(64), nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Index("idx_agent_memory_piece_chunk", "agent_id", "digest"),
    )
    op.create_table(
        "agent_memory_proposal",
        sa.Column("id", string(12), primary_key=True),
        sa.Column("scope_id", ID, sa.ForeignKey("agent_memory_scope.id"), nullable=False),
        sa.Column("digest", string(32), nullable=False),
        sa.Column("action", string(20), nullable=False),
        sa.Column("note_id", string(12)),
        sa.Column("old_text", TEXT),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Column("expires_at", MOMENT),
        sa.Column("status", string(20), nullable=False),
        sa.Column("repeats", sa.Integer, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("decided_at", MOMENT),
        sa.Column("decided_by", string(500)),
        *author(),
        sa.UniqueConstraint("scope_id", "digest", name="agent_memory_proposal_scope_id_uq"),
        sa.Index("idx_agent_memory_proposal_run", "author_dag_id", "author_run_id"),
        sa.Index("idx_agent_memory_proposal_status", "status", "created_at"),
    )
    op.create_table(
        "agent_memory_read",
        sa.Column("id", ID, primary_key=True),
        sa.Column(
            "ti_id", string(36), sa.ForeignKey("agent_memory_try.ti_id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("kind", string(20), nullable=False),
        sa.Column("left_out", sa.Integer, nullable=False),
        sa.Column("as_of", MOMENT),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Index("idx_agent_memory_read_try", "ti_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_revision",
        sa.Column("id", ID, primary_key=True),
        sa.Column("scope_id", ID, sa.ForeignKey("agent_memory_scope.id"), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("action", string(20), nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("request_key", string(64)),
        sa.Column("note_count", sa.Integer, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        *author(),
        sa.Index("idx_agent_memory_revision_request", "request_key"),
        sa.Index("idx_agent_memory_revision_run", "author_dag_id", "author_run_id"),
        sa.Index("idx_agent_memory_revision_time", "scope_id", "created_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_read_note",
        sa.Column("read_id", ID, sa.ForeignKey("agent_memory_read.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("note_id", string(12), nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Index("idx_agent_memory_read_note_note", "note_id", "read_id"),
    )
    op.create_table(
        "agent_memory_turn",
        sa.Column("id", ID, primary_key=True),
        sa.Column(
            "conversation_id",
            ID,
            sa.ForeignKey("agent_memory_conversation.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("turn_key", string(32), nullable=False),
        sa.Column("dag_id", string(250)),
        sa.Column("status", string(20), nullable=False),
        sa.Column("error", TEXT),
        sa.Column("shown", TEXT),
        sa.Column("updated_at", MOMENT, nullable=False),
        *author(),
        sa.Index("idx_agent_memory_turn_key", "conversation_id", "turn_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_vector",
        sa.Column("id", ID, primary_key=True),
        sa.Column("scope_id", ID, nullable=False),
        sa.Column(
            "version", ID, sa.ForeignKey("agent_memory_entry.version", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("model", string(32), nullable=False),
        sa.Column("embedding", BYTES, nullable=False),
        sa.UniqueConstraint("version", name="agent_memory_vector_version_uq"),
        sa.Index("idx_agent_memory_vector_scope", "scope_id", "model", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_message",
        sa.Column("turn_id", ID, sa.ForeignKey("agent_memory_turn.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("role", string(20), nullable=False),
        sa.Column("content", TEXT, nullable=False),
        sa.Column("tool_calls", TEXT, nullable=False),
        sa.Column("tool_call_id", string(200)),
        sa.Column("tool_name", string(200)),
        sa.Column("created_at", MOMENT, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("agent_memory_message")
    op.drop_table("agent_memory_vector")
    op.drop_table("agent_memory_turn")
    op.drop_table("agent_memory_read_note")
    op.drop_table("agent_memory_revision")
    op.drop_table("agent_memory_read")
    op.drop_table("agent_memory_proposal")
    op.drop_table("agent_memory_piece")
    op.drop_table("agent_memory_file_version")
    op.drop_table("agent_memory_file_request")
    op.drop_table("agent_memory_file_read")
    op.drop_table("agent_memory_file_proposal")
    op.drop_table("agent_memory_entry")
    op.drop_table("agent_memory_conversation")
    op.drop_table("agent_memory_chunk")
    op.drop_table("agent_memory_briefing")
    op.drop_table("agent_memory_admission")
    op.drop_table("agent_memory_try")
    op.drop_table("agent_memory_sync_version")
    op.drop_table("agent_memory_sync")
    op.drop_table("agent_memory_scope")
    op.drop_table("agent_memory_agent")
