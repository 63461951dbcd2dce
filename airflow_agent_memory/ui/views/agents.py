"""Named agents: the list, their identity files and their settings."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Conflict
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.notes import editing
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, done, page
from airflow_agent_memory.ui.views.frames import render_agent


class Agents(View):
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
        texts = {path: editing.file_text(gate.caller(), name, path) for path in IDENTITY_FILES}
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
