"""Holding a change to a note. It is checked now, and seen by no one until ``ending`` applies it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.markdown import clean_note_text, render_note
from airflow_agent_memory.core.notes.note import Evidence, new_note_id
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import text_key
from airflow_agent_memory.service import clock, quotas
from airflow_agent_memory.service.callers import Task
from airflow_agent_memory.service.notes import placement, planning
from airflow_agent_memory.service.notes.planning import Draft, Written, written
from airflow_agent_memory.service.review import policy
from airflow_agent_memory.store import database, held, scopes, tries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.held import HeldNote, Holder
from airflow_agent_memory.store.scopes import ScopeState


def hold_change(
    task: Task,
    hold: str,
    chain: Sequence[Scope],
    draft: Draft | None,
    reference: str | None,
    review: bool,
    evidence: Evidence | None,
) -> Written:
    """
    Hold a new note, a correction of the one that ``reference`` names, or with no draft its removal.

    :param chain: The scopes to look in, ending with the one to write to.
    """
    scope = chain[-1]
    with database.writing() as connection:
        tries.lock(connection, task.ti_id)  # A model's tool calls can arrive together.
        states = {state.scope: state for state in scopes.get_chain(connection, chain)}
        mine = [one for one in held.notes(connection, Holder(task.author, [hold])) if one.scope in states]
        target = None if reference is None else _target(connection, states, mine, reference)
        if target is None and draft:
            target = _saying(mine, scope, draft.text)
        if target is None:
            if known := _already_done(connection, task, [*states.values()], mine, draft, reference):
                return known
            if reference is not None:
                raise planning.no_such_note(scope)
            target = HeldNote(new_note_id(), scope, "add", "", clock.now(), review)

        state, is_new = states[target.scope], target not in mine
        if is_new and draft and target.note_id:
            old = planning.find(connection, state, target.note_id)
            note, change = planning.correct(connection, state, old, draft)
            if not change:
                return written(target.scope, note, "existing")
        if not draft and target.note_id and (stored := planning.find(connection, state, target.note_id)):
            review = review or placement.introduces_others(connection, state, stored[0])
        # From a partition, a change to a wider scope affects other keys too, so it needs review.
        review = review or target.review or (scope.key is not None and target.scope != scope)
        wanted = replace(_changed(target, draft, evidence), review=review)
        if wanted != target:
            if not (review or policy.needs_review(task, wanted.scope)):
                others = [one for one in mine if one.scope == wanted.scope and one.id != wanted.id]
                quotas.refuse_growth_past_limits(
                    _with(state, [*others, target]), _with(state, [*others, wanted])
                )
            quotas.count_write(connection, task)
            if is_new:
                held.add_note(connection, task.author, hold, wanted)
                for copy in planning.find(connection, state, reference)[1:] if reference else ():
                    removal = replace(
                        target, id=new_note_id(), action="forget", note_id=copy.note_id, review=review
                    )
                    held.add_note(
                        connection, task.author, hold, replace(removal, text=copy.text, old_text=copy.text)
                    )
            else:
                held.update_note(connection, wanted)
    text = clean_note_text(wanted.text)
    return Written(wanted.scope, wanted.id, text, "", wanted.pinned, wanted.expires_at, "held")


def _target(
    connection: Connection, states: dict[Scope, ScopeState], mine: Sequence[HeldNote], reference: str
) -> HeldNote | None:
    """The held change that the reference names. For a stored note with none, a new one that does nothing."""
    home = planning.locate(connection, [*states.values()], reference)
    held_id, text = planning.read_reference(reference)
    wording = text_key(text)
    for one in reversed(mine):
        if one.id == held_id or (_wording(one.text) == wording and not (home and one.action == "none")):
            return one
    if home is None:
        return None
    old: Entry = planning.find(connection, states[home], reference)[0]
    unchanged = HeldNote(new_note_id(), home, "none", old.text, clock.now(), False, old.note_id, old.text)
    return next((one for one in mine if one.note_id == old.note_id), unchanged)


def _saying(mine: Sequence[HeldNote], scope: Scope, text: str) -> HeldNote | None:
    adding = (one for one in mine if one.scope == scope and one.action in ("add", "replace"))
    wording = _wording(text)
    return next((one for one in adding if _wording(one.text) == wording), None)


def _already_done(
    connection: Connection,
    task: Task,
    states: Sequence[ScopeState],
    mine: Sequence[HeldNote],
    draft: Draft | None,
    reference: str | None,
) -> Written | None:
    if draft is None:
        return planning.forgotten_in_this_run(connection, task, states, reference or "")
    known = planning.already_known(connection, states, draft)
    # A note that this run is about to forget or correct has to be saved again.
    return None if known is None or any(one.note_id == known.id for one in mine) else known


def _changed(note: HeldNote, draft: Draft | None, evidence: Evidence | None) -> HeldNote:
    if draft is None:
        text = note.old_text or note.text
        return replace(note, action="forget" if note.note_id else "none", text=text, evidence=evidence)
    is_repeat = note.action in ("add", "replace") and _wording(note.text) == _wording(draft.text)
    return replace(
        note,
        action="replace" if note.note_id else "add",
        text=note.text if is_repeat else draft.text,
        pinned=note.pinned or draft.pinned,
        expires_at=draft.expires_at or note.expires_at,
        evidence=evidence or (note.evidence if is_repeat else None),
    )


def _with(state: ScopeState, changes: Sequence[HeldNote]) -> ScopeState:
    """The scope's count and size if those changes were made."""
    direct = [one for one in changes if one.text and not one.review]
    added = [one.text for one in direct if one.action in ("add", "replace")]
    removed = [one.old_text or "" for one in direct if one.action in ("replace", "forget")]
    return replace(
        state,
        note_count=state.note_count + len(added) - len(removed),
        size=state.size + sum(map(_size, added)) - sum(map(_size, removed)),
    )


def _size(text: str) -> int:
    return len(render_note(text).encode())


def _wording(text: str) -> Hashable:
    return text_key(clean_note_text(text))
