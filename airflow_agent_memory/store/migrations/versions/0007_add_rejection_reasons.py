"""Add why a proposal was rejected. From here on, a withdrawn proposal is kept with that status."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0007"
down_revision = "0006"

TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation="utf8mb4_0900_bin"), "mysql")
TABLES = ("agent_memory_proposal", "agent_memory_file_proposal")


def upgrade() -> None:
    for table in TABLES:
        op.add_column(table, sa.Column("reason", TEXT))


def downgrade() -> None:
    for table in TABLES:
        op.execute(f"DELETE FROM {table} WHERE status = 'withdrawn'")
        op.drop_column(table, "reason")
