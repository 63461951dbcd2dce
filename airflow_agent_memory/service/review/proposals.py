"""What a reviewer does with proposals about notes and files: list, approve, reject and reopen them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, answers, screening
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.service.notes import reading
from airflow_agent_memory.service.notes.reading import NoteDetails
from airflow_agent_memory.service.review import file_approval, lifecycle, note_changes
from airflow_agent_memory.service.review.lifecycle import AnyProposal
from airflow_agent_memory.service.review.policy import METHODS
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.store import database, entries, file_proposals, proposals, scopes
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.proposals import ListedStatus, Proposal

_MAX_REASON_LENGTH = 1000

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
        return file_proposals.count(connection, "pending")


def listed(
    caller: Caller, limit: int, offset: int = 0, within: Scope | None = None, status: ListedStatus = "pending"
) -> PendingProposals:
    """
    Pending proposals oldest first, or rejected ones newest first.

    :param within: Only this scope's, and a DAG's with its partitions'. Without it, all that the caller may
        read, and those about files if they may use agents.
    """
    caller.require_person("list proposals")
    if within is None:
        with database.reading() as connection:
            owners = proposals.owners(connection, status)
        among = caller.readable_scopes(owners)
    else:
        caller.require("GET", within)
        among = {within}
    with_files = within is None and agents.may(caller)
    with database.reading() as connection:
        file_count = file_proposals.count(connection, status) if with_files else 0
        total = proposals.count(connection, status, among) + file_count
        # The page is cut from two tables, so read every row of each that could fall on it.
        start, end = max(offset - file_count, 0), offset + limit
        found: list[AnyProposal] = [*file_proposals.page(connection, status, end)] if file_count else []
        found += proposals.page(connection, status, among, end - start, start)
    found.sort(key=lambda proposal: proposal.id)
    found.sort(key=lambda proposal: proposal.decided_at or proposal.created_at, reverse=status != "pending")
    return PendingProposals(found[offset - start : end - start], total)


def notes_now(shown: Iterable[AnyProposal]) -> dict[tuple[Scope, str], NoteDetails]:
    """By scope and id, the notes that listed proposals would change, except those that are gone."""
    about = {
        (proposal.scope, change.note_id)
        for proposal in shown
        if isinstance(proposal, Proposal)
        for change in proposal.changes
        if change.note_id
    }
    found: dict[tuple[Scope, str], NoteDetails] = {}
    with database.reading() as connection:
        for scope in {scope for scope, _ in about}:
            state = scopes.get(connection, scope)
            notes = (entries.by_id(connection, state, note_id) for one, note_id in about if one == scope)
            details = reading.details(connection, scope, [note for note in notes if note])
            found |= {(scope, note.id): note for note in details}
    return found


def may_decide(caller: Caller, proposal: AnyProposal) -> bool:
    if isinstance(proposal, FileProposal):
        return agents.may(caller, METHODS[proposal.action])
    return all(caller.may(method, proposal.scope) for method in _methods(proposal))


def approve(
    caller: Caller,
    proposal_id: str,
    text: str | None = None,
    scope: Scope | None = None,
    seen: str | None = None,
) -> AnyProposal:
    """
    Make the change, with the reviewer's ``text`` if they edited it, and in ``scope`` if they moved it.

    :param seen: The ``lifecycle.text_digest`` of the note or file as the reviewer saw it. With it, a text
        that someone else wrote since is not replaced.
    """
    proposal = to_decide(caller, proposal_id)
    if not isinstance(proposal, FileProposal):
        return note_changes.approve(caller, proposal, text, scope, seen)
    if scope is not None:
        raise InvalidInput("A file belongs to its agent, and has no scope. Approve it without one.")
    return file_approval.approve(caller, proposal, text, seen)


def reject(caller: Caller, proposal_id: str, reason: str | None = None) -> AnyProposal:
    """The reason is kept with the proposal, and not in Airflow's audit log, where it could not be erased."""
    proposal = to_decide(caller, proposal_id)
    reason = _checked_reason(reason or "")
    owner = (
        agents.use(caller, proposal.agent, key=proposal.key)
        if isinstance(proposal, FileProposal)
        else proposal.scope
    )
    with database.writing() as connection:
        if isinstance(owner, Scope):
            scopes.lock(connection, owner)
        else:
            agents.lock(connection, owner)
        proposal = lifecycle.still_pending(connection, proposal)
        lifecycle.record_audit(connection, caller, "reject", proposal)
        return lifecycle.decide(connection, caller, proposal, "rejected", reason=reason)


def reopen(caller: Caller, proposal_id: str) -> None:
    """Take a rejection back, so that the proposal waits again."""
    proposal = to_decide(caller, proposal_id)
    if isinstance(proposal, FileProposal):
        raise InvalidInput("A rejected change to a file is not kept whole. Change the file yourself.")
    with database.writing() as connection:
        scopes.lock(connection, proposal.scope)
        current = proposals.get(connection, proposal.id)
        if current is None or current.status != "rejected" or not current.text:
            raise Conflict("That proposal was reopened or purged meanwhile. List the proposals to see.")
        proposals.update(connection, current, status="pending", decided_at=None, decided_by=None, reason=None)
        lifecycle.record_audit(connection, caller, "reopen", current)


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
    if len(reason) > _MAX_REASON_LENGTH:
        raise LimitExceeded(
            f"The reason has {len(reason):,} characters, and the limit is {_MAX_REASON_LENGTH:,}. Shorten it."
        )
    screening.screen(reason, "The reason")
    return reason.strip() or None


def _methods(proposal: Proposal) -> set[Method]:
    return {METHODS[change.action] for change in proposal.changes}
