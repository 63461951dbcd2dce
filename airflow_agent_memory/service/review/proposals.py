"""What a reviewer does with proposals about notes and files: list, approve and reject them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded, NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, answers, screening
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.service.review import file_approval, lifecycle, note_changes
from airflow_agent_memory.service.review.lifecycle import AnyProposal
from airflow_agent_memory.service.review.policy import METHODS
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.store import database, file_proposals, proposals, scopes
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.proposals import Proposal

MAX_REASON_LENGTH = 1000

_DECIDE = "approve or reject a proposal"


@dataclass(frozen=True)
class PendingProposals:
    proposals: list[Annotated[AnyProposal, ShownAs(answers.AnyProposalAnswer)]]
    total_entries: int


def pending_counts(caller: Caller) -> dict[Scope, int]:
    """How many proposals about notes wait for global memory and for each DAG, where the caller may read."""
    caller.require_person("list proposals")
    with database.reading() as connection:
        counts = proposals.pending_counts(connection)
    readable = caller.readable_scopes(counts)
    return {scope: count for scope, count in counts.items() if scope in readable}


def pending_file_count(caller: Caller) -> int:
    if not agents.may(caller):
        return 0
    with database.reading() as connection:
        return file_proposals.pending_count(connection)


def pending(caller: Caller, limit: int, offset: int = 0, dag_id: str | None = None) -> PendingProposals:
    """Oldest first. Files belong to no DAG, and only people who may use agents see their proposals."""
    if dag_id is not None:
        caller.require("GET", Scope(dag_id))
    counts = {scope: n for scope, n in pending_counts(caller).items() if dag_id in (None, scope.dag_id)}
    file_count = pending_file_count(caller) if dag_id is None else 0
    with database.reading() as connection:
        # The page is cut from two tables, so read every row of each that could fall on it.
        start, end = max(offset - file_count, 0), offset + limit
        found: list[AnyProposal] = [*file_proposals.pending(connection, end)] if file_count else []
        found += proposals.pending(connection, counts, end - start, start)
    found.sort(key=lambda proposal: (proposal.created_at, proposal.id))
    return PendingProposals(found[offset - start : end - start], sum(counts.values()) + file_count)


def may_decide(caller: Caller, proposal: AnyProposal) -> bool:
    if isinstance(proposal, FileProposal):
        return agents.may(caller, METHODS[proposal.action])
    return all(caller.may(method, proposal.scope) for method in _methods(proposal))


def approve(
    caller: Caller, proposal_id: str, text: str | None = None, scope: Scope | None = None
) -> AnyProposal:
    """Make the change, with the reviewer's ``text`` if they edited it, and in ``scope`` if they moved it."""
    proposal = to_decide(caller, proposal_id)
    if not isinstance(proposal, FileProposal):
        return note_changes.approve(caller, proposal, text, scope)
    if scope is not None:
        raise InvalidInput("A file belongs to its agent, and has no scope. Approve it without one.")
    return file_approval.approve(caller, proposal, text)


def reject(caller: Caller, proposal_id: str, reason: str | None = None) -> AnyProposal:
    """The reason is kept with the proposal, and not in Airflow's audit log, where it could not be erased."""
    proposal = to_decide(caller, proposal_id)
    reason = _checked_reason(reason or "")
    owner = agents.use(caller, proposal.agent) if isinstance(proposal, FileProposal) else proposal.scope
    with database.writing() as connection:
        if isinstance(owner, Scope):
            scopes.lock(connection, owner)
        else:
            agents.lock(connection, owner)
        proposal = lifecycle.still_pending(connection, proposal)
        lifecycle.record_audit(connection, caller, "reject", proposal)
        return lifecycle.decide(connection, caller, proposal, "rejected", reason=reason)


def to_decide(caller: Caller, proposal_id: str) -> AnyProposal:
    """The proposal, if the caller has the rights to make its changes themselves."""
    caller.require_person(_DECIDE)
    with database.reading() as connection:
        proposal = lifecycle.find(connection, proposal_id)
    if proposal is None:
        raise NotFound("There is no proposal with that id. List the proposals to see those that wait.")
    if isinstance(proposal, FileProposal):
        agents.require(caller, METHODS[proposal.action], _DECIDE)
    else:
        for method in _methods(proposal):
            caller.require(method, proposal.scope)
    return proposal


def _checked_reason(reason: str) -> str | None:
    if len(reason) > MAX_REASON_LENGTH:
        raise LimitExceeded(
            f"The reason has {len(reason):,} characters, and the limit is {MAX_REASON_LENGTH:,}. Shorten it."
        )
    screening.screen(reason, "The reason")
    return reason.strip() or None


def _methods(proposal: Proposal) -> set[Method]:
    return {METHODS[change.action] for change in proposal.changes}
