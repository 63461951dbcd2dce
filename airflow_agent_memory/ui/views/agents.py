"""Named agents: the list, identity files, settings and chat. Chat's script sends messages to the API."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Conflict
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import agents, clock, editor
from airflow_agent_memory.service.conversations import sessions
from airflow_agent_memory.service.notes import overview
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, done, page, render_agent

_MESSAGES = 100
_MOST_FOUND = 20


class AgentsView(View):
    @page("agents")
    def index(self) -> str:
        shown, pager = Pager.asked(50).cut(agents.list_all(gate.caller()))
        return render("agents", agents=shown, pager=pager, max_size=settings.max_agent_bytes())

    @action("agents/create")
    def create(self) -> Response:
        caller, name = gate.caller(), inputs.text("agent").strip()
        if agents.find(caller, name, "POST"):
            raise Conflict(f"There is an agent {name!r} already. Choose another name.")
        agents.create(caller, name, _admitted())
        return done("Created the agent. Now say who it is.", addresses.page("identity", agent=name))

    @page("identity")
    def identity(self) -> str:
        name = inputs.text("agent")
        texts = {path: editor.file_text(gate.caller(), name, path) for path in IDENTITY_FILES}
        return render_agent("identity", name, texts=texts, limit=settings.max_identity_bytes())

    @page("agents/settings")
    def settings(self) -> str:
        return render_agent("agent_settings", inputs.text("agent"))

    @action("agents/admit")
    def admit(self) -> Response:
        agents.set_admitted(gate.caller(), inputs.text("agent"), _admitted())
        return done("Saved which DAGs the agent admits.")

    @action("agents/delete")
    def delete(self) -> Response:
        agents.delete(gate.caller(), inputs.text("agent"))
        return done("Deleted the agent.", addresses.page("agents"))


def _admitted() -> list[str] | None:
    return None if inputs.text("admits") == "all" else inputs.text("dag_ids").replace(",", " ").split()


class ChatView(View):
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
            matches=sessions.search(caller, name, query, _MOST_FOUND) if query else [],
            transcript=transcript,
            skipped=skipped,
            new_name=f"Chat of {clock.now():%Y-%m-%d %H:%M:%S}",
            dag_ids=overview.active_dags(caller),
            may_chat=agents.may(caller, "POST"),
            may_delete=agents.may(caller, "DELETE") and caller.may("DELETE", Scope(owner)),
        )

    @action("chat/delete")
    def delete(self) -> Response:
        name = inputs.text("agent")
        sessions.delete(gate.caller(), name, inputs.text("session"), inputs.scope().dag_id)
        return done("Deleted the conversation.", addresses.page("chat", agent=name))
