"""All the memories that a user may read, and one search across them."""

from __future__ import annotations

from airflow_agent_memory.service.notes import browsing, overview
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, page

_MOST_FOUND = 100


class Overview(View):
    @page("")
    def index(self) -> str:
        caller = gate.caller()
        summaries = overview.summaries(caller)
        if query := inputs.text("q", "").strip():
            named = [one for one in summaries if query.lower() in (one.dag_id or "global").lower()]
            found, pager = Pager.asked().cut(retrieval.search_everywhere(caller, query, _MOST_FOUND))
            return render("search", query=query, summaries=named[:10], found=found, pager=pager)
        shown, pager = Pager.asked(50).cut(summaries)
        return render("overview", summaries=shown, pager=pager, dag_ids=browsing.active_dags(caller))
