"""Shared memories: their list, and who may use each. Their other pages are those of any scope."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import shared
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.suggestions import admission_warnings
from airflow_agent_memory.ui.views.base import View, action, done, page, render_scope


class SharedView(View):
    @page("shared")
    def index(self) -> str:
        caller = gate.caller()
        shown, pager = Pager.asked(50).cut(shared.list_all(caller))
        return render("shared", memories=shown, pager=pager, teams=shared.teams_open_to(caller))

    @action("shared/create")
    def create(self) -> Response:
        name = inputs.text("shared").strip()
        shared.set_access(gate.caller(), name, only_new=True, **_fields())
        return done("Created the shared memory.", addresses.page("shared/access", shared=name))

    @page("shared/access")
    def access(self) -> str:
        caller, name = gate.caller(), inputs.text("shared")
        memory = shared.get(caller, name)
        dag_ids, pager = Pager.asked(200).cut(shared.admitted_dags(caller, name))
        return render_scope(
            "shared_access",
            Scope(shared=name),
            memory=memory,
            teams=list(dict.fromkeys([memory.team, *shared.teams_open_to(caller)])),
            dag_ids=dag_ids,
            pager=pager,
            warnings=admission_warnings(memory.admitted_dags),
        )

    @action("shared/admit")
    def admit(self) -> Response:
        caller, name = gate.caller(), inputs.text("shared")
        caller.require("PUT", Scope(shared=name))  # A page left open must not bring back a deleted one.
        shared.set_access(caller, name, **_fields())
        return done("Saved who may use this memory.")

    @action("shared/delete")
    def delete(self) -> Response:
        shared.delete(gate.caller(), inputs.text("shared"), with_notes=True)
        return done("Deleted the shared memory.", addresses.page("shared"))


def _fields() -> shared.AccessFields:
    return shared.AccessFields(
        admitted_dags=inputs.text("dag_ids").replace(",", " ").split(),
        team=inputs.text("team") or None,
        write="direct" if inputs.text("write") == "direct" else "review",
    )
