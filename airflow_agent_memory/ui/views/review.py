"""Proposals that wait for a person, and those that were rejected."""

from __future__ import annotations

from flask import Response, request

from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.review import file_approval, lifecycle, proposals
from airflow_agent_memory.service.review.lifecycle import AnyProposal
from airflow_agent_memory.service.upkeep import purge
from airflow_agent_memory.ui import gate, inputs, suggestions
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count, render
from airflow_agent_memory.ui.views.base import View, action, attachment, done, page, render_scope, show


class ReviewView(View):
    @page("review")
    def index(self) -> str:
        caller, scope, pager = gate.caller(), inputs.scope(), Pager.asked()
        within = None if scope == GLOBAL and inputs.text("only", "") != "global" else scope
        is_rejected = inputs.text("status", "") == "rejected"
        found = proposals.listed(
            caller, pager.size, pager.offset, within, "rejected" if is_rejected else "pending"
        )
        context = {
            "proposals": found.proposals,
            "within": within,
            "is_rejected": is_rejected,
            "notes_now": {} if is_rejected else proposals.notes_now(found.proposals),
            "text_digest": lifecycle.text_digest,
            "decidable": {one.id for one in found.proposals if proposals.may_decide(caller, one)},
            "may_purge": purge.permission(caller),
            "now": clock.now(),
            "pager": pager.of(found.total_entries),
        }
        if scope != GLOBAL:
            return render_scope("review", scope, frame="scope.html", **context)
        return render("review", frame="page.html", **context)

    @page("review/download")
    def download(self) -> Response:
        return attachment(
            *file_approval.proposed_file(gate.caller(), inputs.text("agent"), inputs.text("id"))
        )

    @action("review/edit")
    def edit(self) -> Response:
        _approve(inputs.text("id"), inputs.text("text"))
        return done("Approved, in your wording.")

    @action("review/move")
    def move(self) -> Response:
        proposal = proposals.to_decide(gate.caller(), inputs.text("id"))
        scope = Scope.from_owner(inputs.text("to_dag_id").strip(), inputs.text("to_key") or None)
        if doubts := suggestions.unconfirmed(scope):
            return show("name_doubts", 409, doubts=doubts, dag_field="to_dag_id", key_field="to_key")
        text = _rewording(proposal.id)
        _approve(proposal.id, text, scope)
        return done(f"Approved for {scope}{'' if text is None else ', in your wording'}.")

    @action("review/decide")
    def decide(self) -> Response:
        """Decide each selected proposal on its own, so that one failure does not stop the rest."""
        decision, reason = inputs.text("decision"), inputs.text("reason", "").strip()
        ids = list(dict.fromkeys(request.form.getlist("id")))
        if not ids or decision not in ("approve", "reject"):
            raise InvalidInput("Select the proposals to approve or reject.")
        if reason and decision == "approve":
            raise InvalidInput("Only a rejection keeps a reason. To approve, empty that field first.")
        refusals, decided, reworded = [], [], 0
        for proposal_id in ids:
            try:
                if decision == "approve":
                    text = _rewording(proposal_id)
                    _approve(proposal_id, text)
                    reworded += text is not None
                else:
                    proposals.reject(gate.caller(), proposal_id, reason)
            except AgentMemoryError as error:
                refusals.append(error)
            else:
                decided.append(proposal_id)
        if len(refusals) == len(ids) and len({str(error) for error in refusals}) == 1:
            raise refusals[0]
        verb = "Approved" if decision == "approve" else "Rejected"
        wording = f", {reworded:,} in your wording" if reworded else ""
        outcome = f"{verb} {count(len(decided), 'proposal')}{wording}."
        if refusals:
            return show("partly_decided", outcome=outcome, decided=decided, refusals=list(map(str, refusals)))
        return done(outcome)

    @action("review/reopen")
    def reopen(self) -> Response:
        proposals.reopen(gate.caller(), inputs.text("id"))
        return done("The proposal waits for review again.")


def _rewording(proposal_id: str) -> str | None:
    """The page's script adds the text of a proposal's editor to every form that approves it."""
    name = f"text-{proposal_id}"
    return inputs.text(name) if name in request.form else None


def _approve(proposal_id: str, text: str | None, scope: Scope | None = None) -> AnyProposal:
    seen = inputs.text(f"seen-{proposal_id}", "") or None
    return proposals.approve(gate.caller(), proposal_id, text, scope, seen)
