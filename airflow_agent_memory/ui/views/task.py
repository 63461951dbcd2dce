"""The tab of a task instance: how it failed, and what each try was given and wrote."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.failures import listing
from airflow_agent_memory.service.runs import records, undo
from airflow_agent_memory.service.upkeep import purge
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, page, show
from airflow_agent_memory.ui.views.failures import writable_homes

_MOST_TRIES = 1000


def _used_memory(one: records.TryRecord) -> bool:
    files = one.files_read or one.files_written or one.files_proposed
    return bool(one.loaded or one.recalled or one.wrote or one.proposed or files)


class TaskView(View):
    @page("task")
    def index(self) -> str:
        caller, dag_id, run_id = gate.caller(), inputs.text("dag_id"), inputs.text("run_id")
        # For a task that is not mapped, Airflow leaves its placeholder in the address.
        is_mapped = inputs.text("map_index", "").isdecimal()
        map_index = inputs.number("map_index") if is_mapped else -1
        task_id = inputs.text("task_id")
        record = records.record(caller, dag_id, run_id, _MOST_TRIES, task_id=task_id, map_index=map_index)
        failures = listing.of_instance(caller, dag_id, run_id, task_id, map_index)
        # Reporting its failure gives a plain task a record, with nothing in it to show.
        shown = record.tries if not failures or any(map(_used_memory, record.tries)) else []
        tries, pager = Pager.asked(5).cut(sorted(shown, key=lambda one: -(one.try_number or 0)))
        return render(
            "task",
            record=record,
            failures=failures,
            homes=writable_homes(),
            tries=tries,
            pager=pager,
            may_purge=purge.permission(caller),
            may_undo=caller.may("PUT", Scope(dag_id)),
        )

    @action("task/undo")
    def undo(self) -> Response:
        return show(
            "undone", undone=undo.undo_run(gate.caller(), inputs.text("dag_id"), inputs.text("run_id"))
        )
