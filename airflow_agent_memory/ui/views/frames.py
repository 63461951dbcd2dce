"""The frames around the pages about one scope, and about one agent."""

from __future__ import annotations

from airflow_agent_memory import settings
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.notes import browsing, proposals
from airflow_agent_memory.ui import gate
from airflow_agent_memory.ui.rendering import render


def render_scope(template: str, scope: Scope, **context: object) -> str:
    caller = gate.caller()
    caller.require("GET", scope)
    waiting = proposals.pending_counts(caller)
    return render(
        template,
        scope=scope,
        where={"dag_id": scope.dag_id, "key": scope.key},
        partitions=browsing.partitions(caller, scope.dag_id) if scope.dag_id else [],
        waiting=sum(count for one, count in waiting.items() if one.dag_id == scope.dag_id),
        may_add=caller.may("POST", scope),
        may_change=caller.may("PUT", scope),
        may_delete=caller.may("DELETE", scope),
        **context,
    )


def render_agent(template: str, name: str, **context: object) -> str:
    caller = gate.caller()
    return render(
        template,
        agent=agents.use(caller, name),
        max_size=settings.max_agent_bytes(),
        may_change=agents.may(caller, "PUT"),
        may_delete=agents.may(caller, "DELETE"),
        **context,
    )
