"""Conversations, their turns, and each turn's messages."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.store.tables.base import ID, TEXT, Moment, author_columns, metadata, string
from airflow_agent_memory.store.tables.workspace import agent

conversation = sa.Table(
    "agent_memory_conversation",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("agent_id", ID, sa.ForeignKey(agent.c.id, ondelete="CASCADE"), nullable=False),
    # A hash of the owner: the DAG's id or the user's id. Exactly one of the two is set.
    sa.Column("owner", string(32), nullable=False),
    sa.Column("dag_id", string(250)),
    sa.Column("user_id", TEXT),
    sa.Column("name", string(250), nullable=False),
    # The DAG's team at the last turn, which still guards the conversation after the DAG is deleted.
    sa.Column("team", string(250)),
    sa.Column("updated_at", Moment, nullable=False),
    sa.UniqueConstraint("agent_id", "owner", "name"),
    sa.Index("idx_agent_memory_conversation_dag", "dag_id"),
    sqlite_autoincrement=True,
)

turn = sa.Table(
    "agent_memory_turn",
    metadata,
    sa.Column("id", ID, primary_key=True),
    sa.Column("conversation_id", ID, sa.ForeignKey(conversation.c.id, ondelete="CASCADE"), nullable=False),
    # Equal for every try of one task instance.
    sa.Column("turn_key", string(32), nullable=False),
    # The DAG whose memory the run used.
    sa.Column("dag_id", string(250)),
    sa.Column("status", string(20), nullable=False),
    sa.Column("error", TEXT),
    # Why a chat reply did not finish. While the reply is being written, "stopped" asks its process to stop.
    sa.Column("reason", string(20)),
    # Renewed by the process that writes a chat reply, and cleared when the reply ends.
    sa.Column("lease_until", Moment),
    # The ids of the earlier turns in the run's prompt, so that a retry or a resume gets the same ones.
    sa.Column("shown", TEXT),
    sa.Column("updated_at", Moment, nullable=False),
    *author_columns(),
    sa.Index("idx_agent_memory_turn_key", "conversation_id", "turn_key"),
    sqlite_autoincrement=True,
)

message = sa.Table(
    "agent_memory_message",
    metadata,
    sa.Column("turn_id", ID, sa.ForeignKey(turn.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("role", string(20), nullable=False),
    sa.Column("content", TEXT, nullable=False),
    # A JSON list, or empty.
    sa.Column("tool_calls", TEXT, nullable=False),
    sa.Column("tool_call_id", string(200)),
    sa.Column("tool_name", string(200)),
    sa.Column("created_at", Moment, nullable=False),
)
