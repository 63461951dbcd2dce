"""Add the kinds of task failure, their tries and their fixes."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

revision = "0010"
down_revision = "0009"

EXACT = "utf8mb4_0900_bin"
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=EXACT), "mysql")
MOMENT = sa.TIMESTAMP(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql")


def string(length: int) -> TypeEngine[str]:
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation=EXACT), "mysql")


def of_failure(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["failure_id"], ["agent_memory_failure.id"], name=f"{table}_failure_id_fkey", ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "agent_memory_failure",
        sa.Column("id", string(12), nullable=False),
        sa.Column("dag_id", string(250), nullable=False),
        sa.Column("task_id", string(250), nullable=False),
        sa.Column("signature", string(32), nullable=False),
        sa.Column("team", string(250)),
        sa.Column("error", TEXT, nullable=False),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("retried", sa.BigInteger, nullable=False),
        sa.Column("cured", sa.BigInteger, nullable=False),
        sa.Column("first_seen", MOMENT, nullable=False),
        sa.Column("last_seen", MOMENT, nullable=False),
        sa.Column("days", TEXT, nullable=False),
        sa.Column("has_fix", sa.Boolean, nullable=False),
        sa.Column("checked_revision", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="agent_memory_failure_pkey"),
        sa.UniqueConstraint("dag_id", "task_id", "signature", name="agent_memory_failure_dag_id_uq"),
        sa.Index("idx_agent_memory_failure_signature", "signature"),
    )
    op.create_table(
        "agent_memory_failed_try",
        sa.Column("ti_id", string(36), nullable=False),
        sa.Column("failure_id", string(12), nullable=False),
        sa.Column("run_id", string(250), nullable=False),
        sa.Column("map_index", sa.Integer, nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        sa.Column("failed_at", MOMENT, nullable=False),
        sa.Column("awaits_retry", sa.Boolean, nullable=False),
        sa.Column("noted_at", MOMENT),
        sa.PrimaryKeyConstraint("ti_id", name="agent_memory_failed_try_pkey"),
        of_failure("agent_memory_failed_try"),
        sa.Index("idx_agent_memory_failed_try_kind", "failure_id", "failed_at"),
        sa.Index("idx_agent_memory_failed_try_run", "run_id", "map_index"),
        sa.Index("idx_agent_memory_failed_try_retry", "awaits_retry", "failed_at"),
    )
    op.create_table(
        "agent_memory_fix",
        sa.Column("id", ID, nullable=False),
        sa.Column("failure_id", string(12), nullable=False),
        sa.Column("target_id", string(12), nullable=False),
        sa.PrimaryKeyConstraint("id", name="agent_memory_fix_pkey"),
        of_failure("agent_memory_fix"),
        sa.Index("idx_agent_memory_fix_kind", "failure_id"),
        sqlite_autoincrement=True,
    )


def downgrade() -> None:
    for table in ("agent_memory_fix", "agent_memory_failed_try", "agent_memory_failure"):
        op.drop_table(table)
