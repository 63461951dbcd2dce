"""The keys of an agent. A key's files and conversations are on the agent's pages, with ``key`` in the URL."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.service import agent_keys
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count
from airflow_agent_memory.ui.views.base import View, action, done, page, render_agent


class AgentKeysView(View):
    @page("agents/keys")
    def index(self) -> str:
        name, prefix, pager = inputs.text("agent"), inputs.text("q", ""), Pager.asked(50)
        found = agent_keys.page(gate.caller(), name, pager.size, pager.offset, prefix)
        return render_agent(
            "agent_keys", name, keys=found.keys, prefix=prefix, pager=pager.of(found.total_entries)
        )

    @action("agents/keys/delete")
    def delete(self) -> Response:
        name = inputs.text("agent")
        erased = agent_keys.delete(gate.caller(), name, inputs.text("key"))
        held = f"{count(erased.files, 'file')} and {count(erased.conversations, 'conversation')}"
        return done(f"Erased the key's {held}.", addresses.page("agents/keys", agent=name))
