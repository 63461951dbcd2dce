"""Adding, correcting and forgetting single notes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypedDict, Unpack

from airflow_agent_memory.core.errors import Conflict, InvalidInput, PreconditionFailed
from airflow_agent_memory.core.notes import sections
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.notes.note import Evidence, has_expired
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import text_key
from airflow_agent_memory.service import bulkhead, clock, preconditions, screening
from airflow_agent_memory.service.callers import Caller, Method, Task
from airflow_agent_memory.service.notes import commits, placement, planning, quoting, reading
from airflow_agent_memory.service.notes.confirmations import confirmed
from airflow_agent_memory.service.notes.planning import Draft, Outcome, Written, written
from airflow_agent_memory.service.review import note_changes, policy
from airflow_agent_memory.service.runs.held.notes import hold_change
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.store import database, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


class NoteFields(TypedDict, total=False):
    text: str
    pinned: bool
    expires_at: datetime | None


def remember(
    caller: Caller,
    scope: Scope,
    text: str,
    *,
    replaces: str | None = None,
    heading: str | None = None,
    pinned: bool = False,
    expires_at: datetime | None = None,
    review: bool = False,
    inherit: bool = False,
    shared: Collection[str] = (),
    evidence: Evidence | None = None,
    hold: str | None = None,
) -> Written:
    """
    Add a note, or correct the one that ``replaces`` names. Doing it again changes nothing.

    :param heading: The heading to add the note under. It is made if the document lacks it.
    :param review: Propose the change for review, instead of making it.
    :param inherit: Also look in the wider scopes, for the text itself and for ``replaces``.
    :param shared: Also look in the shared memories with these names.
    :param evidence: Kept with the revision or the proposal.
    :param hold: Make the change only when the calling task succeeds.
    """
    _require_change(caller, "POST", scope)
    if heading is not None:
        is_deferred = review or hold is not None or policy.needs_review(caller, scope)
        heading = _checked_heading(heading, is_correction=replaces is not None, is_deferred=is_deferred)
    draft = Draft(screening.screen_note(text), pinned, expires_at, heading)
    if has_expired(expires_at, clock.now()):
        raise InvalidInput("The expiry is in the past, so the note would never be used. Give a later time.")
    screening.screen_evidence(evidence)
    chain = _chain(caller, scope, inherit, shared)
    if not (replaces or heading or pinned or expires_at) and (shown := quoting.shown_as(chain, text)):
        return confirmed(caller, written(*shown, "existing"))
    if hold is not None:
        return hold_change(caller.as_task("hold a change"), hold, chain, draft, replaces, review, evidence)
    with database.reading() as connection:
        states = scopes.get_chain(connection, chain)
        home = None if replaces is None else planning.locate(connection, states, replaces)
        known = None if home or heading else planning.already_known(connection, states, draft)
    if known:
        return confirmed(caller, known)
    if home and replaces is not None:
        return _change(caller, scope, home, "PUT", replaces, draft, review, evidence)
    if replaces is not None:
        raise planning.no_such_note(scope)

    bulkhead.take_turn_at([scope])  # A failure's fix is sent to its DAG's URL, whichever scope it is for.
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        note, change = planning.add(connection, state, draft)
        if change and (review or policy.needs_review(caller, scope)):
            return _propose(connection, caller, state, [], note, evidence)
        commits.commit(connection, caller, state, "remember", change, evidence=evidence)
    if not change:
        return confirmed(caller, written(scope, note, "existing"))
    if change.removed and not change.removed[0].is_expired(clock.now()):
        return written(scope, note, "existing")
    return replace(written(scope, note, "created"), similar=retrieval.similar(state, note.text))


def forget(
    caller: Caller,
    scope: Scope,
    note: str,
    *,
    review: bool = False,
    inherit: bool = False,
    shared: Collection[str] = (),
    if_match: str | None = None,
    request_key: str | None = None,
    evidence: Evidence | None = None,
    hold: str | None = None,
) -> Written:
    """Remove the note with that id or text. A call repeated with its ``request_key`` gets the same result."""
    _require_change(caller, "DELETE", scope)
    screening.screen_evidence(evidence)
    chain = _chain(caller, scope, inherit, shared)
    if hold is not None:
        return hold_change(caller.as_task("hold a change"), hold, chain, None, note, review, evidence)
    request_key = preconditions.request_digest(caller, request_key, note)
    with database.reading() as connection:
        states = scopes.get_chain(connection, chain)
        if known := planning.forgotten_by_request(connection, states, request_key):
            return known
        home = planning.locate(connection, states, note)
        if home is None and (known := planning.forgotten_in_this_run(connection, caller, states, note)):
            return known
    if home is None:
        raise planning.no_such_note(scope)
    return _change(caller, scope, home, "DELETE", note, None, review, evidence, if_match, request_key)


def edit(
    caller: Caller,
    scope: Scope,
    note_id: str,
    if_match: str | None = None,
    if_text: str | None = None,
    **changes: Unpack[NoteFields],
) -> Written:
    """Set a note's text, pin or expiry. With ``if_text``, only if it still has that text."""
    policy.require_direct_write(caller, "PUT", scope)
    text = screening.screen_note(changes["text"]) if "text" in changes else None
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        preconditions.require_match(state, if_match)
        old = reading.by_id(connection, state, note_id)
        if if_text not in (None, old.text):
            raise PreconditionFailed("Someone changed the note just now, so nothing was saved. Try again.")
        new = replace(
            old if text is None else old.reworded(text),
            pinned=changes.get("pinned", old.pinned),
            expires_at=changes.get("expires_at", old.expires_at),
        )
        if new.content == old.content:
            return written(scope, old, "existing")
        if text_key(new.text) != text_key(old.text) and (
            duplicates := planning.repeats_of(connection, state, new)
        ):
            raise Conflict(f"Note {duplicates[0].note_id} already says that. Forget one of the two instead.")
        commits.commit(connection, caller, state, "edit", EntryChanges([new], [old]))
    return written(scope, new, "replaced")


def _change(
    caller: Caller,
    scope: Scope,
    home: Scope,
    method: Method,
    reference: str,
    draft: Draft | None,
    review: bool,
    evidence: Evidence | None,
    if_match: str | None = None,
    request_key: str | None = None,
) -> Written:
    """Correct a note that was found in the scope ``home``, or forget it if there is no draft."""
    _require_change(caller, method, home)
    # Every partition reads the wider scopes, so a task's change to one from a partition needs review.
    leaves_partition = isinstance(caller, Task) and scope.key is not None and home != scope
    review = review or leaves_partition or policy.needs_review(caller, home)
    bulkhead.take_turn_at([home])
    with database.writing() as connection:
        state = scopes.lock(connection, home)
        # A concurrent retry of this request may have committed first.
        if known := planning.forgotten_by_request(connection, [state], request_key):
            return known
        preconditions.require_match(state, if_match)
        old = planning.find(connection, state, reference)
        if not old:
            if draft and (known := planning.already_known(connection, [state], draft)):
                return known
            if not draft and (
                known := planning.forgotten_in_this_run(connection, caller, [state], reference)
            ):
                return known
            raise planning.no_such_note(scope)
        note, change = (
            planning.correct(connection, state, old, draft) if draft else (old[0], EntryChanges(removed=old))
        )
        if not change:
            return written(home, note, "existing")
        if isinstance(caller, Task) and not draft:
            review = review or placement.introduces_others(connection, state, old[0])
        if review:
            return _propose(connection, caller, state, old, note if draft else None, evidence)
        action = "replace" if draft else "forget"
        commits.commit(connection, caller, state, action, change, request_key=request_key, evidence=evidence)
    return written(home, note, "replaced" if draft else "forgotten")


def _propose(
    connection: Connection,
    caller: Caller,
    state: ScopeState,
    old: Sequence[Entry],
    new: Entry | None,
    evidence: Evidence | None,
) -> Written:
    proposal = note_changes.propose(connection, caller, state, note_changes.describe(old, new), evidence)
    if proposal.status == "approved" and proposal.note_id:
        return written(state.scope, reading.by_id(connection, state, proposal.note_id), "existing")
    outcome: Outcome = "rejected" if proposal.status == "rejected" else "proposed"
    return Written(state.scope, proposal.id, proposal.text, "", proposal.pinned, proposal.expires_at, outcome)


def _checked_heading(heading: str, *, is_correction: bool, is_deferred: bool) -> str:
    if is_correction:
        raise InvalidInput(
            "A corrected note stays under its heading. Give `heading` or `replaces`, not both."
        )
    if is_deferred:
        raise InvalidInput(
            "This change has to wait for review or for its task, and such a change cannot have a heading. "
            "Leave `heading` out, and say in the text what the note is about."
        )
    cleaned = sections.clean_heading(heading)
    screening.screen(cleaned, "The heading")
    return cleaned


def _chain(caller: Caller, scope: Scope, inherit: bool, shared: Collection[str]) -> list[Scope]:
    return retrieval.scopes_to_search(caller, scope, inherit, shared) if inherit or shared else [scope]


def _require_change(caller: Caller, method: Method, scope: Scope) -> None:
    # A task may propose a change to whatever it may read.
    caller.require("GET" if isinstance(caller, Task) else method, scope)
