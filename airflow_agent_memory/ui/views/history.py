"""A scope's timeline."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.service.notes import browsing, history
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.views.base import View, action, done, page
from airflow_agent_memory.ui.views.frames import render_scope


class History(View):
    @page("history")
    def index(self) -> str:
        caller, scope, pager = gate.caller(), inputs.scope(), Pager.asked(20)
        found = history.page(caller, scope, pager.size, pager.offset)
        pager, growth = pager.of(found.total_entries), browsing.growth(caller, scope)
        return render_scope("history", scope, revisions=found.revisions, pager=pager, growth=growth)

    @page("revision")
    def revision(self) -> str:
        scope = inputs.scope()
        revision = history.get(gate.caller(), scope, inputs.number("revision"))
        lines, pager = Pager.asked(200).cut(revision.diff.splitlines())
        return render_scope("revision", scope, revision=revision, lines=lines, pager=pager)

    @page("removed")
    def removed(self) -> str:
        scope, revision = inputs.scope(), inputs.number("revision")
        removed, pager = Pager.asked().cut(browsing.still_removed(gate.caller(), scope, revision))
        return render_scope("removed", scope, revision=revision, removed=removed, pager=pager)

    @action("history/rollback")
    def rollback(self) -> Response:
        scope, revision = inputs.scope(), inputs.number("revision")
        history.rollback(gate.caller(), scope, revision)
        address = addresses.page("history", dag_id=scope.dag_id, key=scope.key)
        return done(f"Rolled back to revision {revision}.", address)
