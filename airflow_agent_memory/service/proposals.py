"""Changes that wait for review. They reach no prompt or search until a person approves them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from airflow_agent_memory.core.entry import Change, Entry
from airflow_agent_memory.core.errors import Conflict, InvalidInput, NotFound
from airflow_agent_memory.core.note import NOTE_ID_PATTERN, new_note_id
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import clock, commits, edits, metrics, screening
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.service.edits import Draft
from airflow_agent_memory.service.workspace import review as file_review
from airflow_agent_memory.store import database, entries, proposals, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposalDetails
from airflow_agent_memory.store.proposals import Action, Proposal, ProposalDetails, Status
from airflow_agent_memory.store.scopes import ScopeState

AnyProposal = ProposalDetails | FileProposalDetails

_METHODS: dict[Action, Method] = {"add": "POST", "replace": "PUT", "forget": "DELETE"}


@dataclass(frozen=True)
class ProposalPage:
    proposals: list[AnyProposal]
    total_entries: int


def propose(
    connection: Connection, caller: Caller, state: ScopeState, old: Entry | None, new: Entry | None
) -> Proposal:
    """Hold a change to a locked scope. A repeat gets the earlier proposal, and the decision on it."""
    note = new or old
    assert note is not None
    action: Action = "add" if old is None else "forget" if new is None else "replace"
    digest = fingerprint(f"{action} {old.fingerprint if old else ''} {note.fingerprint}")
    if earlier := proposals.by_digest(connection, state, digest):
        if earlier.status != "approved":
            # Else a note that is proposed every night could have expired by the time it is approved.
            if earlier.expires_at and note.expires_at and note.expires_at > earlier.expires_at:
                earlier = replace(earlier, expires_at=note.expires_at)
            proposals.update(connection, earlier, repeats=earlier.repeats + 1, expires_at=earlier.expires_at)
            return earlier
        if _was_reworded_by_reviewer(connection, state, earlier):
            return earlier
        proposals.delete(connection, earlier)

    commits.count_write(connection, caller)
    proposal = Proposal(
        id=new_note_id(),
        dag_id=state.scope.dag_id,
        key=state.scope.key,
        author=caller.author,
        action=action,
        text=note.text,
        old_text=old.text if old else None,
        note_id=old.note_id if old else None,
        pinned=note.pinned,
        expires_at=note.expires_at,
        created_at=clock.now(),
        digest=digest,
    )
    proposals.add(connection, state, proposal)
    scopes.update(connection, state, team=commits.team_of(connection, state))
    commits.audit(connection, caller, "propose", state.scope, proposal=proposal.id)
    metrics.count("proposals")
    return proposal


def pending_counts(caller: Caller) -> dict[Scope, int]:
    """How many proposals wait in each scope that the caller may read."""
    caller.require_person("list proposals")
    with database.reading() as connection:
        counts = proposals.pending_counts(connection)
    readable = caller.readable_scopes(counts)
    return {scope: count for scope, count in counts.items() if scope in readable}


def pending(caller: Caller, limit: int, offset: int = 0, dag_id: str | None = None) -> ProposalPage:
    if dag_id is not None:
        caller.require("GET", Scope(dag_id))
    counts = {scope: n for scope, n in pending_counts(caller).items() if dag_id in (None, scope.dag_id)}
    # Agents belong to no DAG. Their proposals are merged in, so the page is then cut here.
    file_count = 0 if dag_id else sum(file_review.pending_counts(caller).values())
    start, end = max(offset - file_count, 0), offset + limit
    found: list[AnyProposal] = [*file_review.pending(caller, end)] if file_count else []
    with database.reading() as connection:
        found += proposals.pending(connection, {scope.dag_id for scope in counts}, end - start, start)
    found.sort(key=lambda proposal: (proposal.created_at, proposal.id))
    return ProposalPage(found[offset - start : end - start], sum(counts.values()) + file_count)


def may_decide(caller: Caller, proposal: AnyProposal) -> bool:
    if isinstance(proposal, FileProposalDetails):
        return file_review.may_decide(caller, proposal)
    return caller.may(_METHODS[proposal.action], proposal.scope)


def approve(caller: Caller, proposal_id: str, text: str | None = None) -> AnyProposal:
    """Make the change, with the reviewer's ``text`` if they edited it."""
    if of_a_file := file_review.find(proposal_id):
        return file_review.approve(caller, of_a_file, text)
    proposal = _to_decide(caller, proposal_id)
    if text is not None and proposal.action == "forget":
        raise InvalidInput(
            "A proposal to forget a note has no text to edit. Approve it as it is, or reject it."
        )
    draft = Draft(
        proposal.text if text is None else screening.screen_note(text), proposal.pinned, proposal.expires_at
    )
    with database.writing() as connection:
        state = scopes.lock(connection, proposal.scope)
        proposal = _still_pending(connection, proposal_id)
        note_id, change = _change_of(connection, state, proposal, draft, is_edited=text is not None)
        author = replace(proposal.author, user=caller.author.user)
        commits.commit(
            connection, caller, state, "approve", change, reason=f"Proposal {proposal.id}", author=author
        )
        if not change:
            commits.audit(connection, caller, "approve", state.scope, proposal=proposal.id)
        return decide(connection, caller, replace(proposal, note_id=note_id), "approved")


def reject(caller: Caller, proposal_id: str) -> AnyProposal:
    if of_a_file := file_review.find(proposal_id):
        return file_review.reject(caller, of_a_file)
    proposal = _to_decide(caller, proposal_id)
    with database.writing() as connection:
        scopes.lock(connection, proposal.scope)
        commits.audit(connection, caller, "reject", proposal.scope, proposal=proposal.id)
        return decide(connection, caller, _still_pending(connection, proposal_id), "rejected")


def decide(connection: Connection, caller: Caller, proposal: Proposal, status: Status) -> Proposal:
    decided = replace(proposal, status=status, decided_at=clock.now(), decided_by=caller.author.user)
    changed = ("status", "decided_at", "decided_by", "note_id")
    proposals.update(connection, proposal, **{name: getattr(decided, name) for name in changed})
    return decided


def _change_of(
    connection: Connection, state: ScopeState, proposal: Proposal, draft: Draft, is_edited: bool
) -> tuple[str | None, Change]:
    old = entries.by_id(connection, state, proposal.note_id) if proposal.note_id else None
    if proposal.action == "forget" and old is None:
        return proposal.note_id, Change()
    if proposal.action != "add" and (old is None or old.text != proposal.old_text) and not is_edited:
        way_out = (
            "Reject it" if proposal.action == "forget" else "Reject it, or approve it with the text you want"
        )
        raise Conflict(f"The note was changed or forgotten after this proposal was made. {way_out}.")
    if old is None:
        note, change = edits.add(connection, state, draft)
        return note.note_id, change
    copies = entries.by_fingerprint(connection, state, old.fingerprint)
    if proposal.action == "forget":
        return old.note_id, Change(removed=copies)
    note, change = edits.correct(connection, state, copies, draft)
    return note.note_id, change


def _was_reworded_by_reviewer(connection: Connection, state: ScopeState, approved: Proposal) -> bool:
    note = entries.by_id(connection, state, approved.note_id) if approved.note_id else None
    if approved.action != "add" or note is None or note.is_expired(clock.now()):
        return False
    origin = revisions.get_many(connection, [note.origin_revision])[note.origin_revision]
    # After a later correction, the first wording is news again.
    is_as_approved = approved.decided_at is not None and origin.created_at <= approved.decided_at
    return is_as_approved and note.fingerprint != fingerprint(approved.text)


def _to_decide(caller: Caller, proposal_id: str) -> Proposal:
    caller.require_person("approve or reject a proposal")
    with database.reading() as connection:
        proposal = _existing(connection, proposal_id)
    caller.require(_METHODS[proposal.action], proposal.scope)
    return proposal


def _existing(connection: Connection, proposal_id: str) -> Proposal:
    proposal = proposals.get(connection, proposal_id) if re.fullmatch(NOTE_ID_PATTERN, proposal_id) else None
    if proposal is None:
        raise NotFound("There is no proposal with that id. List the proposals to see those that wait.")
    return proposal


def _still_pending(connection: Connection, proposal_id: str) -> Proposal:
    proposal = _existing(connection, proposal_id)
    if proposal.status != "pending":
        raise Conflict(f"That proposal was already {proposal.status} by {proposal.decided_by}.")
    return proposal
