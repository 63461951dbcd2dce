"""Add when each note was last used, dismissed health findings, and the counts of each scope's last check."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

revision = "0011"
down_revision = "0010"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.TIMESTAMP(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql")


def string(length: int) -> TypeEngine[str]:
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation="utf8mb4_0900_bin"), "mysql")


def of_scope(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["scope_id"], ["agent_memory_scope.id"], name=f"{table}_scope_id_fkey", ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "agent_memory_last_use",
        sa.Column("note_id", string(12), nullable=False),
        sa.Column("used_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("note_id", name="agent_memory_last_use_pkey"),
    )
    # Earlier loads do not say why a note was given, so each counts as a use.
    op.execute(
        "INSERT INTO agent_memory_last_use (note_id, used_at) "
        "SELECT note_id, read_at FROM agent_memory_last_read"
    )
    op.create_table(
        "agent_memory_dismissal",
        sa.Column("scope_id", ID, nullable=False),
        sa.Column("finding_id", string(16), nullable=False),
        sa.Column("note_id", string(12), nullable=False),
        sa.Column("dismissed_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "finding_id", name="agent_memory_dismissal_pkey"),
        of_scope("agent_memory_dismissal"),
        sa.Index("idx_agent_memory_dismissal_note", "note_id"),
    )
    op.create_table(
        "agent_memory_health_check",
        sa.Column("scope_id", ID, nullable=False, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("checked_at", MOMENT, nullable=False),
        sa.Column("conflict_count", sa.Integer, nullable=False),
        sa.Column("duplicate_count", sa.Integer, nullable=False),
        sa.Column("suspect_count", sa.Integer, nullable=False),
        sa.Column("unused_count", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("scope_id", name="agent_memory_health_check_pkey"),
        of_scope("agent_memory_health_check"),
    )


def downgrade() -> None:
    for table in ("agent_memory_health_check", "agent_memory_dismissal", "agent_memory_last_use"):
        op.drop_table(table)
