"""Changes that wait for review. They reach no prompt or search until a person approves them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Conflict, InvalidInput, NotFound
from airflow_agent_memory.core.notes.entry import Change, Entry
from airflow_agent_memory.core.notes.evidence import Evidence
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN, new_note_id
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import audit, clock, metrics, quotas, screening
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.service.notes import commits, edits
from airflow_agent_memory.service.notes.edits import Draft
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
    connection: Connection,
    caller: Caller,
    state: ScopeState,
    old: Entry | None,
    new: Entry | None,
    evidence: Evidence | None,
) -> Proposal:
    """Hold a change to a locked scope. A repeat gets the earlier proposal, and the decision on it."""
    note = new or old
    assert note is not None
    action: Action = "add" if old is None else "forget" if new is None else "replace"
    digest = _digest(action, old.fingerprint if old else "", note.fingerprint)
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

    quotas.count_write(connection, caller)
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
        evidence=evidence,
        digest=digest,
    )
    proposals.add(connection, state, proposal)
    scopes.update(connection, state, team=commits.team_of(connection, state))
    audit.record(connection, caller, "propose", state.scope, proposal=proposal.id)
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


def approve(
    caller: Caller, proposal_id: str, text: str | None = None, scope: Scope | None = None
) -> AnyProposal:
    """Make the change, with the reviewer's ``text`` if they edited it, and in ``scope`` if they moved it."""
    if of_a_file := file_review.find(proposal_id):
        if scope is not None:
            raise InvalidInput("A file belongs to its agent, and has no scope. Approve it without one.")
        return file_review.approve(caller, of_a_file, text)
    proposal = _to_decide(caller, proposal_id)
    if text is not None and proposal.action == "forget":
        raise InvalidInput(
            "A proposal to forget a note has no text to edit. Approve it as it is, or reject it."
        )
    draft = Draft(
        proposal.text if text is None else screening.screen_note(text), proposal.pinned, proposal.expires_at
    )
    if scope is not None and scope != proposal.scope:
        return _approve_elsewhere(caller, proposal, draft, scope)
    with database.writing() as connection:
        state = scopes.lock(connection, proposal.scope)
        proposal = _still_pending(connection, proposal_id)
        note_id, change = _change_of(connection, state, proposal, draft, is_edited=text is not None)
        _commit(connection, caller, state, proposal, change)
        return decide(connection, caller, replace(proposal, note_id=note_id), "approved")


def reject(caller: Caller, proposal_id: str) -> AnyProposal:
    if of_a_file := file_review.find(proposal_id):
        return file_review.reject(caller, of_a_file)
    proposal = _to_decide(caller, proposal_id)
    with database.writing() as connection:
        scopes.lock(connection, proposal.scope)
        audit.record(connection, caller, "reject", proposal.scope, proposal=proposal.id)
        return decide(connection, caller, _still_pending(connection, proposal_id), "rejected")


def decide(connection: Connection, caller: Caller, proposal: Proposal, status: Status) -> Proposal:
    decided = replace(proposal, status=status, decided_at=clock.now(), decided_by=caller.author.user)
    changed = ("status", "decided_at", "decided_by", "note_id")
    proposals.update(connection, proposal, **{name: getattr(decided, name) for name in changed})
    return decided


def _digest(action: Action, old_wording: str, wording: str) -> str:
    # Digests are stored, so a change here needs a migration.
    return fingerprint(f"{action} {old_wording} {wording}")


def _commit(
    connection: Connection, caller: Caller, state: ScopeState, proposal: Proposal, change: Change
) -> None:
    author, reason = replace(proposal.author, user=caller.author.user), f"Proposal {proposal.id}"
    commits.commit(
        connection, caller, state, "approve", change, reason=reason, author=author, evidence=proposal.evidence
    )
    if not change:
        audit.record(connection, caller, "approve", state.scope, proposal=proposal.id)


def _approve_elsewhere(caller: Caller, proposal: Proposal, draft: Draft, scope: Scope) -> Proposal:
    """
    Add the proposed text to a wider or narrower scope.

    A correction that is widened also removes the old note. One that is narrowed leaves it for the others.
    """
    origin = proposal.scope
    if proposal.action == "forget":
        raise InvalidInput(
            "A proposal to forget a note cannot be moved, as the note is in one scope. Approve it as it is, "
            "or reject it."
        )
    is_widened = scope in origin.with_wider()
    if not is_widened and origin not in scope.with_wider():
        raise InvalidInput(
            f"The proposal is for {origin}, and {scope} is neither wider nor narrower. Choose a scope that "
            "contains it, or one within it."
        )
    caller.require("POST", scope)
    with database.writing() as connection:
        states = {one: scopes.lock(connection, one) for one in sorted((origin, scope), key=scopes.lock_order)}
        proposal = _still_pending(connection, proposal.id)
        note, change = edits.add(connection, states[scope], draft)
        _commit(connection, caller, states[scope], proposal, change)
        old = entries.by_id(connection, states[origin], proposal.note_id) if proposal.note_id else None
        if is_widened and old and old.text == proposal.old_text:
            copies = entries.by_fingerprint(connection, states[origin], old.fingerprint)
            # The quote stays with the new note alone, so that purging that note reaches it.
            _commit(
                connection, caller, states[origin], replace(proposal, evidence=None), Change(removed=copies)
            )

        moved = replace(
            proposal,
            dag_id=scope.dag_id,
            key=scope.key,
            action="add",
            old_text=None,
            note_id=note.note_id,
            digest=_digest("add", "", fingerprint(proposal.text)),
        )
        for superseded in filter(
            None, (proposal, proposals.by_digest(connection, states[scope], moved.digest))
        ):
            proposals.delete(connection, superseded)
        proposals.add(connection, states[scope], moved)
        # A rejection with no text is left behind, so that the next run does not propose it there again.
        marker = replace(
            proposal, id=new_note_id(), author=Author(), text="", old_text=None, note_id=None, evidence=None
        )
        proposals.add(connection, states[origin], marker)
        decide(connection, caller, marker, "rejected")
        audit.record(connection, caller, "move_proposal", origin, proposal=proposal.id, to=str(scope))
        return decide(connection, caller, moved, "approved")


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
