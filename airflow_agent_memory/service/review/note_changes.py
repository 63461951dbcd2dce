"""Proposals about notes: one or more changes to one scope, which are approved as one revision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Conflict, InvalidInput
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.notes.note import Evidence, new_note_id
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint, text_key
from airflow_agent_memory.service import audit, clock, screening, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, planning
from airflow_agent_memory.service.notes.planning import Draft
from airflow_agent_memory.service.review import lifecycle
from airflow_agent_memory.store import database, entries, fixes, proposals, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.proposals import Action, Proposal, ProposedChange, change_fields
from airflow_agent_memory.store.scopes import ScopeState


def describe(copies: Sequence[Entry], new: Entry | None) -> list[ProposedChange]:
    """The change to a note, or a new note if there are no ``copies``. Further copies are forgotten."""

    def one(old: Entry | None, new: Entry | None) -> ProposedChange:
        note = new or old
        assert note is not None
        old_text, note_id = (old.text, old.note_id) if old else (None, None)
        return ProposedChange(_action(old, new), note.text, old_text, note_id, note.pinned, note.expires_at)

    return [one(copies[0] if copies else None, new), *(one(copy, None) for copy in copies[1:])]


def propose(
    connection: Connection,
    caller: Caller,
    state: ScopeState,
    changes: Sequence[ProposedChange],
    evidence: Evidence | None,
) -> Proposal:
    """Propose independent changes to a locked scope. A repeat gets the earlier proposal and its status."""
    digest = _digest_in(connection, state, changes)
    if earlier := proposals.by_digest(connection, state, digest):
        if earlier.status != "approved":
            return lifecycle.repeat(connection, earlier, **change_fields(_latest_expiry(earlier, changes)))
        if _was_reworded_by_reviewer(connection, state, earlier):
            return earlier
        proposals.delete(connection, earlier)
    proposal = Proposal(
        id=new_note_id(),
        scope=state.scope,
        author=caller.author,
        created_at=clock.now(),
        evidence=evidence,
        digest=digest,
        **change_fields(changes),
    )
    scopes.update(connection, state, team=commits.team_of(connection, state))
    return lifecycle.submit(connection, caller, proposal, lambda: proposals.add(connection, state, proposal))


def approve(
    caller: Caller, proposal: Proposal, text: str | None, scope: Scope | None, seen: str | None
) -> Proposal:
    is_moved = scope not in (None, proposal.scope)
    if proposal.more_changes and (text is not None or is_moved):
        raise InvalidInput(
            "A proposal with several changes cannot be edited or moved. Approve it as it is, or reject it."
        )
    if text is not None and proposal.action == "forget":
        raise InvalidInput(
            "A proposal to forget a note has no text to edit. Approve it as it is, or reject it."
        )
    text = None if text is None else screening.screen_note(text)
    if scope and is_moved:
        draft = Draft(text or proposal.text, proposal.pinned, proposal.expires_at)
        return _approve_elsewhere(caller, proposal, draft, scope)
    with database.writing() as connection:
        state = scopes.lock(connection, proposal.scope)
        proposal = lifecycle.still_pending(connection, proposal)
        if text is not None and seen is not None and proposal.action == "replace":
            _require_seen(connection, state, proposal, seen)
        applied, total = [], EntryChanges()
        for proposed in proposal.changes:
            # Nothing is stored until the commit, so each new note needs a position after the one before.
            pending = [entry for entry in total.added if not entry.version]
            note_id, change = _change_of(connection, state, proposal, proposed, text, pending)
            applied.append(replace(proposed, note_id=note_id))
            total = EntryChanges([*total.added, *change.added], [*total.removed, *change.removed])
        _commit(connection, caller, state, proposal, total)
        return lifecycle.decide(connection, caller, proposal, "approved", **change_fields(applied))


def _require_seen(connection: Connection, state: ScopeState, proposal: Proposal, seen: str) -> None:
    note = entries.by_id(connection, state, proposal.note_id) if proposal.note_id else None
    if lifecycle.text_digest(note.text if note else None) != seen:
        raise Conflict(
            f"Someone {'changed' if note else 'forgot'} that note after you read it, so nothing was "
            "approved. Look at it as it is now, and approve again if your wording should replace that."
        )


def _action(old: object, new: object) -> Action:
    return "add" if old is None else "forget" if new is None else "replace"


def _digest(changes: Sequence[ProposedChange]) -> str:
    # Digests are stored, so a change here needs a migration.
    parts = (
        f"{one.action} {'' if one.old_text is None else fingerprint(one.old_text)} {fingerprint(one.text)}"
        for one in changes
    )
    return fingerprint(" ".join(sorted(parts)))


def _digest_in(connection: Connection, state: ScopeState, changes: Sequence[ProposedChange]) -> str:
    """``_digest`` ignores note ids and case. A proposal that differs only in those gets an exact digest."""

    def wordings(some: Sequence[ProposedChange]) -> list[object]:
        return [*sorted((one.action, text_key(one.old_text or ""), text_key(one.text)) for one in some)]

    def targets(some: Sequence[ProposedChange]) -> set[str]:
        return {one.note_id for one in some if one.note_id and one.action != "add"}

    loose = _digest(changes)
    exact = fingerprint(repr((wordings(changes), sorted(targets(changes)))).encode(errors="replace").hex())
    if proposals.by_digest(connection, state, exact):
        return exact
    earlier = proposals.by_digest(connection, state, loose)
    if earlier is None or not earlier.text:  # Purged, or moved to another scope.
        return loose
    others = targets(earlier.changes) - targets(changes)
    is_about_another_note = any(entries.by_id(connection, state, note_id) for note_id in others)
    return exact if is_about_another_note or wordings(earlier.changes) != wordings(changes) else loose


def _latest_expiry(earlier: Proposal, repeated: Sequence[ProposedChange]) -> list[ProposedChange]:
    """Without this, a note that is proposed every night could have expired by the time it is approved."""
    asked = {fingerprint(one.text): one.expires_at for one in repeated}
    return [
        replace(one, expires_at=max(one.expires_at, later))
        if one.expires_at and (later := asked.get(fingerprint(one.text)))
        else one
        for one in earlier.changes
    ]


def _commit(
    connection: Connection, caller: Caller, state: ScopeState, proposal: Proposal, change: EntryChanges
) -> None:
    author, reason = lifecycle.approved_author(caller, proposal), f"Proposal {proposal.id}"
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
    is_widened = scope.is_wider_than(origin)
    if not is_widened and not origin.is_wider_than(scope):
        raise InvalidInput(
            f"The proposal is for {origin}, and {scope} is neither wider nor narrower. Choose a scope that "
            "contains it, or one within it."
        )
    caller.require("POST", scope)
    if scope.shared and origin.dag_id and scope not in shared.admitting(origin.dag_id):
        raise InvalidInput(
            f"The DAG {origin.dag_id!r} could not read the note in {scope}. Admit it there first."
        )
    with database.writing() as connection:
        if scope.key is not None and fixes.is_tied(connection, proposal.id):
            raise InvalidInput("This is the fix of a failure, which holds for every key. Leave the key out.")
        states = {one: scopes.lock(connection, one) for one in sorted((origin, scope), key=scopes.lock_order)}
        proposal = lifecycle.still_pending(connection, proposal)
        note, change = planning.add(connection, states[scope], draft)
        _commit(connection, caller, states[scope], proposal, change)
        old = entries.by_id(connection, states[origin], proposal.note_id) if proposal.note_id else None
        if is_widened and old and old.text == proposal.old_text:
            # The quote stays with the new note alone, so that purging that note reaches it.
            _commit(
                connection,
                caller,
                states[origin],
                replace(proposal, evidence=None),
                EntryChanges(removed=[old]),
            )

        moved = replace(proposal, scope=scope, action="add", old_text=None, note_id=note.note_id)
        moved = replace(moved, digest=_digest_in(connection, states[scope], moved.changes))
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
        lifecycle.decide(connection, caller, marker, "rejected")
        audit.record(connection, caller, "move_proposal", origin, proposal=proposal.id, to=str(scope))
        return lifecycle.decide(connection, caller, moved, "approved")


def _change_of(
    connection: Connection,
    state: ScopeState,
    proposal: Proposal,
    proposed: ProposedChange,
    text: str | None,
    pending: Sequence[Entry],
) -> tuple[str | None, EntryChanges]:
    """The id of the note and the change to it, or a conflict if the note is no longer as proposed."""
    old = entries.by_id(connection, state, proposed.note_id) if proposed.note_id else None
    forgets = proposed.action == "forget"
    if forgets and old is None:
        return proposed.note_id, EntryChanges()
    if proposed.action != "add" and (old is None or old.text != proposed.old_text) and text is None:
        which = f"Note {proposed.note_id}" if proposal.more_changes else "The note"
        way_out = "" if forgets or proposal.more_changes else ", or approve it with the text you want"
        raise Conflict(f"{which} was changed or forgotten after this proposal was made. Reject it{way_out}.")
    draft = None if forgets else Draft(text or proposed.text, proposed.pinned, proposed.expires_at)
    note, change = plan(connection, state, [old] if old else [], draft, pending)
    return proposed.note_id if forgets else note.note_id, change


def plan(
    connection: Connection,
    state: ScopeState,
    copies: Sequence[Entry],
    draft: Draft | None,
    pending: Sequence[Entry] = (),
) -> tuple[Entry, EntryChanges]:
    """Add the draft, correct the note that ``copies`` holds with it, or without a draft forget that note."""
    if draft is None:
        return copies[0], EntryChanges(removed=copies)
    if copies:
        return planning.correct(connection, state, copies, draft)
    return planning.add(connection, state, draft, pending)


def _was_reworded_by_reviewer(connection: Connection, state: ScopeState, approved: Proposal) -> bool:
    note = entries.by_id(connection, state, approved.note_id) if approved.note_id else None
    if approved.action != "add" or approved.more_changes or note is None or note.is_expired(clock.now()):
        return False
    origin = revisions.get_many(connection, [note.origin_revision])[note.origin_revision]
    # After a later correction, the original wording may be proposed again.
    is_as_approved = approved.decided_at is not None and origin.created_at <= approved.decided_at
    return is_as_approved and note.fingerprint != fingerprint(approved.text)
