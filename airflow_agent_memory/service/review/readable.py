"""The pending proposals about notes that any caller may read, a task included."""

from __future__ import annotations

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.review.proposals import PendingProposals
from airflow_agent_memory.store import database, proposals


def pending(caller: Caller, within: Scope | None, limit: int, offset: int) -> PendingProposals:
    """
    Oldest first. With ``within``, only those of that DAG and its partitions, or of that partition.

    Of the proposals to global and shared memory, a task gets only its own DAG's: nobody has reviewed the
    others, and they may quote another team's run.
    """
    if within is not None:
        caller.require("GET", within)
    has_own = within is None and isinstance(caller, Task)
    with database.reading() as connection:
        owners = proposals.owners(connection, "pending")
        raised = proposals.by_author(connection, str(caller.author.dag_id)) if has_own else []
    own = [one for one in raised if one.status == "pending" and one.scope.dag_id is None]
    among = (
        {within} if within else caller.readable_scopes([one for one in owners if one.dag_id or not has_own])
    )
    with database.reading() as connection:
        found = own + proposals.page(connection, "pending", among, offset + limit, 0)
        total = len(own) + proposals.count(connection, "pending", among)
    found.sort(key=lambda one: (one.created_at, one.id))
    return PendingProposals([*found[offset : offset + limit]], total)
