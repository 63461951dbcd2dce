"""Limits on how much one try may write, and on how large a scope may grow."""

from __future__ import annotations

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.store import tries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


def count_write(connection: Connection, caller: Caller) -> None:
    if (
        isinstance(caller, Task)
        and caller.counts_writes
        and not tries.count_write(connection, caller.ti_id, settings.max_writes_per_try())
    ):
        raise LimitExceeded(
            f"This try of the task has made its limit of {settings.max_writes_per_try():,} changes. "
            f"Save fewer notes, or raise {settings.max_writes_per_try}."
        )


def refuse_growth_past_limits(before: ScopeState, after: ScopeState) -> None:
    """A scope that is past a lowered limit can still shrink."""
    for old, new, unit, limit in (
        (before.note_count, after.note_count, "notes", settings.max_scope_notes),
        (before.size, after.size, "bytes", settings.max_scope_bytes),
    ):
        if new > old and new > limit():
            raise LimitExceeded(
                f"That would bring {before.scope} to {new:,} {unit}, past its limit of {limit():,}. "
                f"Nothing was changed. Forget notes that are no longer needed, or raise {limit}."
            )
