"""Add what each file of an imported folder gave to a scope."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0004"
down_revision = "0003"

EXACT = "utf8mb4_0900_bin"
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=EXACT), "mysql")
HASH = sa.String(16).with_variant(mysql.VARCHAR(16, collation=EXACT), "mysql")


def upgrade() -> None:
    op.create_table(
        "agent_memory_source",
        sa.Column("scope_id", ID, nullable=False),
        sa.Column("item", HASH, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("digest", HASH, nullable=False),
        sa.Column("blocks", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "item", name="agent_memory_source_pkey"),
        sa.ForeignKeyConstraint(
            ["scope_id"],
            ["agent_memory_scope.id"],
            name="agent_memory_source_scope_id_fkey",
            ondelete="CASCADE",
        ),
    )


def downgrade() -> None:
    op.drop_table("agent_memory_source")
