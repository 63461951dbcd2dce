"""Add a count of each scope's revisions, and indexes that keep pages fast as history grows."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column(
        "agent_memory_scope", sa.Column("revision_count", sa.BigInteger, nullable=False, server_default="0")
    )
    op.execute(
        "UPDATE agent_memory_scope SET revision_count = (SELECT count(*) FROM agent_memory_revision r "
        "WHERE r.scope_id = agent_memory_scope.id AND r.id + 0 >= agent_memory_scope.kept_from)"
    )
    op.create_index("idx_agent_memory_entry_lineage", "agent_memory_entry", ["note_id", "removed_revision"])
    op.drop_index("idx_agent_memory_entry_note", "agent_memory_entry")
    op.create_index("idx_agent_memory_proposal_waiting", "agent_memory_proposal", ["status", "scope_id"])


def downgrade() -> None:
    op.drop_index("idx_agent_memory_proposal_waiting", "agent_memory_proposal")
    op.create_index("idx_agent_memory_entry_note", "agent_memory_entry", ["note_id", "scope_id"])
    op.drop_index("idx_agent_memory_entry_lineage", "agent_memory_entry")
    op.drop_column("agent_memory_scope", "revision_count")
