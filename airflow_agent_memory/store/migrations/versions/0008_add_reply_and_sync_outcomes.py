"""Add how a chat reply ended, and what a sync left out."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0008"
down_revision = "0007"

# The types are spelt out again, so that a later change to the models cannot change this migration.
EXACT = "utf8mb4_0900_bin"
WORD = sa.String(20).with_variant(mysql.VARCHAR(20, collation=EXACT), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=EXACT), "mysql")
MOMENT = sa.TIMESTAMP(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql")


def upgrade() -> None:
    op.add_column("agent_memory_turn", sa.Column("reason", WORD))
    op.add_column("agent_memory_turn", sa.Column("lease_until", MOMENT))
    op.add_column("agent_memory_sync", sa.Column("last_incomplete", sa.Boolean))
    op.add_column("agent_memory_sync", sa.Column("strays", TEXT))


def downgrade() -> None:
    op.drop_column("agent_memory_sync", "strays")
    op.drop_column("agent_memory_sync", "last_incomplete")
    op.drop_column("agent_memory_turn", "lease_until")
    op.drop_column("agent_memory_turn", "reason")
