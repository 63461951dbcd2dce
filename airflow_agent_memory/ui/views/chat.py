"""Conversations with an agent. The page's script sends messages to the API."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, clock
from airflow_agent_memory.service.conversations import search, sessions
from airflow_agent_memory.service.notes import browsing
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, done, page

_MESSAGES = 100
_MOST_FOUND = 20


class Chat(View):
    @page("chat")
    def index(self) -> str:
        caller, pager = gate.caller(), Pager.asked(20)
        names = [agent.name for agent in agents.list_all(caller)]
        if not names:
            return render("chat_empty")
        name, query = inputs.text("agent", names[0]), inputs.text("q", "").strip()
        listed = sessions.page(caller, name, pager.size, pager.offset)
        session, skipped, transcript = inputs.text("session", ""), inputs.number("skip", 0), None
        if session:
            dag_id = inputs.scope().dag_id
            transcript = sessions.read(caller, name, session, _MESSAGES, skipped, dag_id, latest=True)
        owner = transcript.dag_id if transcript else None
        return render(
            "chat",
            names=names,
            agent=name,
            sessions=listed.sessions,
            pager=pager.of(listed.total_entries),
            query=query,
            matches=search.search(caller, name, query, _MOST_FOUND) if query else [],
            transcript=transcript,
            skipped=skipped,
            new_name=f"Chat of {clock.now():%Y-%m-%d %H:%M:%S}",
            dag_ids=browsing.active_dags(caller),
            may_chat=agents.may(caller, "POST"),
            may_delete=agents.may(caller, "DELETE") and caller.may("DELETE", Scope(owner)),
        )

    @action("chat/delete")
    def delete(self) -> Response:
        name = inputs.text("agent")
        sessions.delete(gate.caller(), name, inputs.text("session"), inputs.scope().dag_id)
        return done("Deleted the conversation.", addresses.page("chat", agent=name))
