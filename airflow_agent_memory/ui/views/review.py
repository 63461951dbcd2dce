"""Proposals that wait for a person."""

from __future__ import annotations

from flask import Response, request

from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.review import file_approval, proposals
from airflow_agent_memory.service.upkeep import purge
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count, render
from airflow_agent_memory.ui.views.base import View, action, attachment, done, page, render_scope


class ReviewView(View):
    @page("review")
    def index(self) -> str:
        caller, scope, pager = gate.caller(), inputs.scope(), Pager.asked()
        found = proposals.pending(caller, pager.size, pager.offset, scope.dag_id)
        context = {
            "proposals": found.proposals,
            "decidable": {one.id for one in found.proposals if proposals.may_decide(caller, one)},
            "may_purge": purge.permission(caller),
            "now": clock.now(),
            "pager": pager.of(found.total_entries),
        }
        if scope.dag_id:
            return render_scope("review", scope, frame="scope.html", **context)
        return render("review", frame="page.html", **context)

    @page("review/download")
    def download(self) -> Response:
        return attachment(
            *file_approval.proposed_file(gate.caller(), inputs.text("agent"), inputs.text("id"))
        )

    @action("review/edit")
    def edit(self) -> Response:
        proposals.approve(gate.caller(), inputs.text("id"), inputs.text("text"))
        return done("Approved, in your wording.")

    @action("review/move")
    def move(self) -> Response:
        scope = Scope(inputs.text("to_dag_id").strip() or None, inputs.text("to_key") or None)
        proposals.approve(gate.caller(), inputs.text("id"), scope=scope)
        return done(f"Approved for {scope}.")

    @action("review/decide")
    def decide(self) -> Response:
        """Decide each selected proposal on its own, so that one failure does not stop the rest."""
        decision, ids = inputs.text("decision"), request.form.getlist("id")
        if not ids or decision not in ("approve", "reject"):
            raise InvalidInput("Select the proposals to approve or reject.")
        refusals = []
        for proposal_id in ids:
            try:
                if decision == "approve":
                    proposals.approve(gate.caller(), proposal_id)
                else:
                    proposals.reject(gate.caller(), proposal_id)
            except AgentMemoryError as error:
                refusals.append(error)
        if len(refusals) == len(ids):
            raise refusals[0]
        verb = "Approved" if decision == "approve" else "Rejected"
        rest = f" {len(refusals):,} could not be: {refusals[0]}" if refusals else ""
        return done(f"{verb} {count(len(ids) - len(refusals), 'proposal')}.{rest}")
