"""Add what a try leaves for its retries, on an Airflow that has no task state store."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0003"
down_revision = "0002"

TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation="utf8mb4_0900_bin"), "mysql")


def upgrade() -> None:
    op.add_column("agent_memory_try", sa.Column("replay_state", TEXT))


def downgrade() -> None:
    # Not in batch mode: on SQLite that copies the table, and dropping the old one cascades to its reads.
    op.drop_column("agent_memory_try", "replay_state")
