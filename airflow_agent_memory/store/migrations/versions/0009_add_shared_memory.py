"""Add the access settings of shared memories."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

revision = "0009"
down_revision = "0008"

EXACT = "utf8mb4_0900_bin"
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=EXACT), "mysql")


def string(length: int) -> TypeEngine[str]:
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation=EXACT), "mysql")


def upgrade() -> None:
    op.create_table(
        "agent_memory_shared",
        sa.Column("name", string(100), primary_key=True),
        sa.Column("admitted_dags", TEXT, nullable=False),
        sa.Column("team", string(250)),
        sa.Column("task_writes", string(20), nullable=False),
    )


def downgrade() -> None:
    # The manager has checked that there are none, before the first step of the downgrade.
    op.drop_table("agent_memory_shared")
