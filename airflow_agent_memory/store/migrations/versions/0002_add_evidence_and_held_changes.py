"""Add evidence, proposals with several changes, and changes that wait for their task to succeed."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

revision = "0002"
down_revision = "0001"

# The types are spelt out again, so that a later change to the models cannot change this migration.
EXACT = "utf8mb4_0900_bin"
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=EXACT), "mysql")
MOMENT = sa.TIMESTAMP(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql")
WITH_EVIDENCE = ("agent_memory_revision", "agent_memory_proposal")


def string(length: int) -> TypeEngine[str]:
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation=EXACT), "mysql")


def evidence() -> list[sa.Column[Any]]:
    return [sa.Column("evidence_source", string(20)), sa.Column("evidence_quote", TEXT)]


def held() -> list[sa.Column[Any]]:
    return [
        sa.Column("place", ID, nullable=False),
        sa.Column("id", string(12), nullable=False),
        sa.Column("task_instance", string(64), nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        sa.Column("hold", string(64), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("review", sa.Boolean, nullable=False),
    ]


def upgrade() -> None:
    for table in WITH_EVIDENCE:
        for column in evidence():
            op.add_column(table, column)
    op.add_column("agent_memory_proposal", sa.Column("more_changes", TEXT))
    op.create_table(
        "agent_memory_held_note",
        *held(),
        sa.Column("author_dag_id", string(250), nullable=False),
        sa.Column("dag_id", string(250)),
        sa.Column("partition_key", string(250)),
        sa.Column("action", string(20), nullable=False),
        sa.Column("note_id", string(12)),
        sa.Column("old_text", TEXT),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Column("expires_at", MOMENT),
        *evidence(),
        sa.PrimaryKeyConstraint("place", name="agent_memory_held_note_pkey"),
        sa.Index("idx_agent_memory_held_note_task", "task_instance"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_memory_held_file",
        *held(),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("path", string(500), nullable=False),
        sa.Column("base", string(64)),
        sa.Column("digest", string(64)),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("is_text", sa.Boolean, nullable=False),
        sa.Column("summary", TEXT),
        sa.Column("steps", TEXT, nullable=False),
        sa.Column("overwrites", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("place", name="agent_memory_held_file_pkey"),
        sa.ForeignKeyConstraint(
            ["agent_id"],
            ["agent_memory_agent.id"],
            name="agent_memory_held_file_agent_id_fkey",
            ondelete="CASCADE",
        ),
        sa.Index("idx_agent_memory_held_file_task", "task_instance"),
        sa.Index("idx_agent_memory_held_file_agent", "agent_id"),
        sqlite_autoincrement=True,
    )


def downgrade() -> None:
    # The content of held files is in the tables of chunks, which stay.
    op.execute("DELETE FROM agent_memory_piece WHERE owner IN (SELECT id FROM agent_memory_held_file)")
    op.execute(
        "DELETE FROM agent_memory_chunk WHERE NOT EXISTS (SELECT 1 FROM agent_memory_piece piece "
        "WHERE piece.agent_id = agent_memory_chunk.agent_id AND piece.digest = agent_memory_chunk.digest)"
    )
    # The older schema would show and apply only the first of several changes.
    op.execute("DELETE FROM agent_memory_proposal WHERE more_changes IS NOT NULL")
    op.drop_column("agent_memory_proposal", "more_changes")
    op.drop_table("agent_memory_held_file")
    op.drop_table("agent_memory_held_note")
    for table in WITH_EVIDENCE:
        for column in evidence():
            # Not in batch mode: on SQLite that copies the table, and loses its AUTOINCREMENT.
            op.drop_column(table, column.name)
