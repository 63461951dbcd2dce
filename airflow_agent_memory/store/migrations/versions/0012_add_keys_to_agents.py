"""Let a row of the agent table hold the files and conversations of one key of an agent."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0012"
down_revision = "0011"

NAME = sa.String(250).with_variant(mysql.VARCHAR(250, collation="utf8mb4_0900_bin"), "mysql")
TABLE = "agent_memory_agent"
KEYS = f"SELECT id FROM {TABLE} WHERE partition_key IS NOT NULL"
CONVERSATIONS = f"SELECT id FROM agent_memory_conversation WHERE agent_id IN ({KEYS})"
TURNS = f"SELECT id FROM agent_memory_turn WHERE conversation_id IN ({CONVERSATIONS})"
DEPENDENTS = (
    *("conversation", "file_version", "piece", "chunk", "file_proposal"),
    *("file_read", "briefing", "file_request", "held_file"),
)


def upgrade() -> None:
    op.add_column(TABLE, sa.Column("partition_of", NAME))
    op.add_column(TABLE, sa.Column("partition_key", NAME))
    op.create_index("idx_agent_memory_agent_partition", TABLE, ["partition_of", "partition_key"])


def downgrade() -> None:
    # The older schema would list each key as an agent. SQLite cascades only if its foreign keys are on.
    op.execute(f"DELETE FROM agent_memory_message WHERE turn_id IN ({TURNS})")
    op.execute(f"DELETE FROM agent_memory_turn WHERE conversation_id IN ({CONVERSATIONS})")
    for dependent in DEPENDENTS:
        op.execute(f"DELETE FROM agent_memory_{dependent} WHERE agent_id IN ({KEYS})")
    op.execute(f"DELETE FROM {TABLE} WHERE partition_key IS NOT NULL")
    op.drop_index("idx_agent_memory_agent_partition", TABLE)
    op.drop_column(TABLE, "partition_key")
    op.drop_column(TABLE, "partition_of")
