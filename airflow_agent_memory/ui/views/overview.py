"""The first page: what waits for a person, every scope, and a search of them all."""

from __future__ import annotations

from airflow_agent_memory import settings
from airflow_agent_memory.service.failures import listing
from airflow_agent_memory.service.health import findings
from airflow_agent_memory.service.notes import overview
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import pending_counts, render
from airflow_agent_memory.ui.views.base import View, page
from airflow_agent_memory.ui.views.notes import MOST_FOUND


class OverviewView(View):
    @page("")
    def index(self) -> str:
        caller = gate.caller()
        summaries = overview.summaries(caller)
        if query := inputs.text("q", "").strip():
            named = [one for one in summaries if query.lower() in one.scope.title.lower()]
            best = retrieval.search_everywhere(caller, query, MOST_FOUND + 1)
            found, pager = Pager.asked().cut(best[:MOST_FOUND])
            more_match = len(best) > MOST_FOUND
            return render(
                "search", query=query, summaries=named[:10], found=found, pager=pager, more_match=more_match
            )
        filled = [one.scope for one in summaries if one.note_count or one.partitions]
        health = findings.last_counts(caller, filled)
        shown, pager = Pager.asked(50).cut(summaries)
        return render(
            "overview",
            summaries=shown,
            pager=pager,
            dag_ids=overview.active_dags(caller),
            proposal_counts={scope: total for scope, total in pending_counts().items() if total},
            tracks_failures=settings.track_failures(),
            unfixed=listing.unfixed_counts(caller),
            health=health,
            finding_counts={
                scope: total for scope, one in health.items() if (total := sum(one.counts.values()))
            },
            unchecked=sum(one.scope not in health for one in summaries if one.note_count),
        )
