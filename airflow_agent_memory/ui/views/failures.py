"""Kinds of failure, for a DAG and for all, and the box in which a fix is written."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from flask import Response

from airflow_agent_memory import settings
from airflow_agent_memory.core.notes.merge import Clash
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import with_lf
from airflow_agent_memory.service import editor
from airflow_agent_memory.service.failures import fixing, listing
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, done, page, render_scope, show


def writable_homes() -> Callable[[str], dict[str, Scope]]:
    """For a DAG id: where the user may keep a fix, by the name that the form sends."""
    may_add = cache(lambda home: gate.caller().may("POST", home))
    return cache(
        lambda dag_id: {fixing.name_of(home): home for home in fixing.homes(dag_id) if may_add(home)}
    )


class FailuresView(View):
    @page("failures")
    def index(self) -> str:
        dag_id, pager = inputs.scope().dag_id, Pager.asked()
        order: listing.Order = "recent" if inputs.text("order", "") == "recent" else "count"
        found = listing.page(gate.caller(), dag_id, pager.size, pager.offset, order=order)
        context = {
            "failures": found.failures,
            "order": order,
            "homes": writable_homes(),
            "is_tracking": settings.track_failures(),
            "pager": pager.of(found.total_entries),
        }
        if dag_id:
            return render_scope("failures", Scope(dag_id), frame="scope.html", **context)
        return render("failures", frame="page.html", **context)

    @action("failures/fix")
    def fix(self) -> Response:
        caller, dag_id, text = gate.caller(), inputs.text("dag_id"), inputs.text("text")
        home, replaces = inputs.text("home", "dag"), inputs.text("replaces", "") or None
        if replaces and (scope := writable_homes()(dag_id).get(home)):
            before, present = with_lf(inputs.before()), with_lf(editor.note_text(caller, scope, replaces))
            if present != before:
                return show("clash", 409, clash=Clash(before, text, present))
            replaces = replaces if present else None
        fixing.save(caller, dag_id, inputs.text("id"), text, scope=home, replaces=replaces)
        return done("Saved. The next such failure shows this fix.")
