"""A scope's Health page with its cures, and the runs that were given a note."""

from __future__ import annotations

from typing import get_args

from flask import Response, request

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service import preconditions
from airflow_agent_memory.service.health import cures, findings, note_runs
from airflow_agent_memory.service.health.cures import Cure, CureAction
from airflow_agent_memory.service.health.examination import KINDS
from airflow_agent_memory.service.notes.bulk import Removal
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.choices import choice
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count
from airflow_agent_memory.ui.views.base import View, action, done, page, render_scope


class HealthView(View):
    @page("health")
    def index(self) -> str:
        caller, scope, pager = gate.caller(), inputs.scope(), Pager.asked()
        kind, dismissed = choice("kind", KINDS), bool(inputs.text("dismissed", ""))
        health = findings.page(caller, scope, pager.size, pager.offset, kind=kind, dismissed=dismissed)
        return render_scope(
            "health",
            scope,
            health=health,
            kind=kind,
            dismissed=dismissed,
            pager=pager.of(health.total_entries),
            ailing=findings.partitions_with_findings(caller, scope),
            most_ailing=findings.MOST_PARTITIONS_SHOWN,
            unused_days=settings.unused_after_days(),
        )

    @page("health/runs")
    def runs(self) -> str:
        scope, pager = inputs.scope(), Pager.asked(50)
        found = note_runs.of_note(gate.caller(), scope, inputs.text("id"), pager.size, pager.offset)
        return render_scope("note_runs", scope, found=found, pager=pager.of(found.total_entries))

    @action("health/cure")
    def cure(self) -> Response:
        how: CureAction | None = choice("action", get_args(CureAction))
        note, text = inputs.text("note", "") or None, inputs.text("text", "") or None
        wanted = [Cure(finding, how, note, text) for finding in _selected()]
        return _cured(cures.cure(gate.caller(), inputs.scope(), wanted), is_merge=how == "merge")

    @action("health/cure-all")
    def cure_all(self) -> Response:
        if (kind := choice("kind", KINDS)) is None:
            raise InvalidInput("The request lacks 'kind'. Reload the page and try again.")
        seen = preconditions.etag(inputs.number("revision"))
        return _cured(cures.cure_all(gate.caller(), inputs.scope(), kind, inputs.number("count"), seen))

    @action("health/dismiss")
    def dismiss(self) -> Response:
        restores = bool(inputs.text("restore", ""))
        changed = cures.dismiss(gate.caller(), inputs.scope(), _selected(), dismissed=not restores)
        if restores:
            return done(f"Restored {count(changed, 'finding')}.")
        return done(f"Dismissed {count(changed, 'finding')}, until the notes change.")


def _selected() -> list[str]:
    if not (selected := request.values.getlist("finding")):
        raise InvalidInput("No finding is selected. Tick at least one.")
    return selected


def _cured(removal: Removal, *, is_merge: bool = False) -> Response:
    if not (removal.forgotten or is_merge):
        return done("Nothing changed: the other notes are in a wider memory, or will expire by themselves.")
    what = "Merged the notes." if is_merge else f"Forgot {count(removal.forgotten, 'note')}."
    return done(f"{what} You can take that back from History.")
