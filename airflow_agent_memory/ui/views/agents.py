"""Named agents: the list, identity files, settings and chat. Chat's script sends messages to the API."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Conflict
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import agent_keys, agents, clock, editor
from airflow_agent_memory.service.conversations import sessions
from airflow_agent_memory.service.notes import overview
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.suggestions import admission_warnings, unknown_dags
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
        if admission_warnings(agents.create(caller, name, _admitted()).admitted_dags):
            message = "Created the agent. Check the DAGs that it admits."
            return done(message, addresses.page("agents/settings", agent=name))
        return done("Created the agent. Now say who it is.", addresses.page("identity", agent=name))

    @page("identity")
    def identity(self) -> str:
        name = inputs.text("agent")
        texts = {path: editor.file_text(gate.caller(), name, path) for path in IDENTITY_FILES}
        return render_agent("identity", name, texts=texts, limit=settings.max_identity_bytes())

    @page("agents/settings")
    def settings(self) -> str:
        agent = agents.use(gate.caller(), inputs.text("agent"))
        keys = agent_keys.page(gate.caller(), agent.name, 0).total_entries
        return render_agent(
            "agent_settings", agent.name, keys=keys, warnings=admission_warnings(agent.admitted_dags)
        )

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
        key = inputs.text("key", "") or None
        listed = sessions.page(caller, name, pager.size, pager.offset, key=key)
        session, skipped, transcript = inputs.text("session", ""), inputs.number("skip", 0), None
        if session:
            transcript = sessions.read(
                caller, name, session, _MESSAGES, skipped, _dag_id(), latest=True, key=key
            )
        owner = transcript.dag_id if transcript else None
        return render(
            "chat",
            names=names,
            agent=name,
            key=key,
            sessions=listed.sessions,
            pager=pager.of(listed.total_entries),
            query=query,
            matches=sessions.search(caller, name, query, _MOST_FOUND + 1, key=key) if query else [],
            most=_MOST_FOUND,
            transcript=transcript,
            skipped=skipped,
            new_name=f"Chat of {clock.now():%Y-%m-%d %H:%M:%S} UTC",
            dag_ids=overview.active_dags(caller),
            may_chat=agents.may(caller, "POST"),
            may_delete=agents.may(caller, "DELETE") and caller.may("DELETE", Scope(owner)),
        )

    @page("chat/dag")
    def dag_warning(self) -> str:
        """What the page shows under the DAG id while it is typed."""
        agents.require(gate.caller(), "POST", "chat")
        typed = inputs.text("typed", "")
        return render("chat_dag_warning", unknown=unknown_dags([typed]) if typed else [])

    @action("chat/delete")
    def delete(self) -> Response:
        name, key = inputs.text("agent"), inputs.text("key", "") or None
        sessions.delete(gate.caller(), name, inputs.text("session"), _dag_id(), key)
        return done("Deleted the conversation.", addresses.page("chat", agent=name, key=key))


def _dag_id() -> str | None:
    """Not from ``inputs.scope()``, since ``key`` is the agent's here, and may come without a DAG."""
    return inputs.text("dag_id", "").strip() or None
