"""Settling health findings: any number of cures are one revision, and a dismissal changes no note."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from airflow_agent_memory.core.errors import Conflict, InvalidInput
from airflow_agent_memory.core.health.details import says_as_much
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import audit, clock, preconditions, screening
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.health import examination
from airflow_agent_memory.service.health.examination import Examination, Finding, FindingKind
from airflow_agent_memory.service.notes import commits, planning
from airflow_agent_memory.service.notes.bulk import Removal
from airflow_agent_memory.store import database, health, note_lists, scopes

CureAction = Literal["keep", "merge", "forget"]

_CHANGED = "The notes of a finding have changed since it was listed, so nothing was done. List them again."


@dataclass(frozen=True)
class Cure:
    """
    What to do about one finding.

    :param action: By default, keep one note of a duplicate or conflict, and forget any other finding's.
    :param note: The note to keep, or the only one to forget.
    :param text: For a merge, what replaces the notes.
    """

    finding: str
    action: CureAction | None = None
    note: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class _Plan:
    removed: Sequence[NoteVersion]
    #: One of the scope's own notes, which takes the place of the removed ones.
    kept: NoteVersion | None = None
    text: str | None = None
    #: Whether the removed notes said what the kept one does, so that it must last as long as any of them.
    outlasts: bool = False


def cure(caller: Caller, scope: Scope, cures: Sequence[Cure], if_match: str | None = None) -> Removal:
    """Only the scope's own notes change. One in a wider scope is also given to others, and stays."""
    _require_cure(caller, scope)
    if len({one.finding for one in cures}) < len(cures):
        raise InvalidInput("Two cures name the same finding. Give one for each.")
    cures = [
        replace(one, text=screening.screen_note(one.text)) if one.text is not None else one for one in cures
    ]
    examined = examination.examine(caller, scope)
    found = _named(examined, [one.finding for one in cures])
    plans = [_plan(finding, one, scope) for finding, one in zip(found, cures, strict=True)]
    return _apply(caller, scope, plans, if_match)


def cure_all(caller: Caller, scope: Scope, kind: FindingKind, count: int, if_match: str | None) -> Removal:
    """Give every open finding of a kind its default cure, if there are still ``count`` of them."""
    _require_cure(caller, scope)
    examined = examination.examine(caller, scope)
    found = [one for one in examined.findings if one.kind == kind and one.id not in examined.dismissed]
    if len(found) != count:
        raise Conflict(_CHANGED)
    return _apply(caller, scope, [_plan(one, Cure(one.id), scope) for one in found], if_match)


def dismiss(caller: Caller, scope: Scope, finding_ids: Sequence[str], *, dismissed: bool = True) -> int:
    """Hide findings until their notes change, or show them again. Returns how many there were."""
    caller.require_person("dismiss a finding")
    caller.require("PUT", scope)
    examined = examination.examine(caller, scope)
    if not (found := _named(examined, dict.fromkeys(finding_ids))):
        return 0
    with database.writing() as connection:
        state, now = scopes.lock(connection, scope), clock.now()
        if dismissed:
            new = (health.Dismissal(one.id, _own(one, scope)[0].id, now) for one in found)
            health.dismiss(connection, state, new)
        else:
            health.undismiss(connection, state, finding_ids)
        audit.record(connection, caller, "dismiss" if dismissed else "undismiss", scope, findings=len(found))
    hidden = (
        examined.dismissed.union(finding_ids) if dismissed else examined.dismissed.difference(finding_ids)
    )
    examination.save_counts(replace(examined, dismissed=hidden))
    return len(found)


def _require_cure(caller: Caller, scope: Scope) -> None:
    caller.require_person("cure a finding")
    caller.require("DELETE", scope)
    caller.require("PUT", scope)


def _named(examined: Examination, finding_ids: Collection[str]) -> list[Finding]:
    by_id = {one.id: one for one in examined.findings}
    if not by_id.keys() >= set(finding_ids):
        raise Conflict(_CHANGED)
    return [by_id[finding_id] for finding_id in finding_ids]


def _own(finding: Finding, scope: Scope) -> list[NoteVersion]:
    return [note for note in finding.notes if note.scope == scope]


def _plan(finding: Finding, wanted: Cure, scope: Scope) -> _Plan:
    own, is_group = _own(finding, scope), finding.kind in ("duplicate", "conflict")
    action = wanted.action or ("merge" if wanted.text else "keep" if is_group else "forget")
    named = next((note for note in finding.notes if note.id == wanted.note), None)
    if wanted.note is not None and named is None:
        raise InvalidInput("That note is not one of the finding's. Give the id of one of its notes.")
    if (action == "merge") != bool(wanted.text):
        raise InvalidInput("A merge needs the text that replaces its notes, and no other cure takes a text.")
    if action == "forget":
        if named and named.scope != scope:
            raise InvalidInput(f"That note is in {named.scope}. Forget it there.")
        return _Plan([named] if named else own)
    if not is_group:
        raise InvalidInput(f"A finding of the kind {finding.kind!r} can only be forgotten or dismissed.")
    kept = own[0] if action == "merge" else named or _best(finding, scope)
    outlasts = action == "merge" or finding.kind == "duplicate"
    removed = [note for note in own if note is not kept]
    if not (named or outlasts):
        removed = [note for note in removed if note.origin_revision <= kept.origin_revision]
    if named and named.scope != scope and not named.pinned and any(note.pinned for note in removed):
        raise InvalidInput(
            f"A pinned note would give way to one in {named.scope} that is not pinned. Pin that one, or "
            "unpin this one first."
        )
    return _Plan(removed, kept if kept.scope == scope else None, wanted.text, outlasts)


def _best(finding: Finding, scope: Scope) -> NoteVersion:
    """
    Of a conflict the newest. Of duplicates, a wider scope's if nothing is lost, else the fullest.

    A newer note that expires is often an exception, so the lasting note is kept beside it.
    """
    if finding.kind == "conflict":
        return next((note for note in finding.notes if not note.expires_at), finding.notes[0])
    own = _own(finding, scope)
    fullest, is_pinned = max(own, key=lambda note: len(note.text)), any(note.pinned for note in own)
    wider = (note for note in finding.notes if note.scope != scope and not note.expires_at)
    fit = (note for note in wider if note.pinned or not is_pinned)
    return next((note for note in fit if says_as_much(note.text, [fullest.text])), fullest)


def _apply(caller: Caller, scope: Scope, plans: Sequence[_Plan], if_match: str | None) -> Removal:
    touched = {note.id: note for plan in plans for note in (*plan.removed, plan.kept) if note}
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        preconditions.require_match(state, if_match)
        live = note_lists.by_ids(connection, state, touched)
        if any(
            one not in live or live[one].origin_revision != touched[one].origin_revision for one in touched
        ):
            raise Conflict(_CHANGED)
        gone = {note.id for plan in plans for note in plan.removed}
        kept = [_kept(plan, live) for plan in plans if plan.kept]
        if any(entry.note_id in gone for entry in kept):
            raise Conflict(
                "One cure keeps a note that another forgets, so nothing was done. Do them in turn."
            )
        for entry in (one for one in kept if one.text != live[one.note_id].text):
            if same := [
                one for one in planning.repeats_of(connection, state, entry) if one.note_id not in gone
            ]:
                raise Conflict(f"Note {same[0].note_id} already says that. Forget these notes instead.")
        change = EntryChanges.between(list(live.values()), kept)
        state = commits.commit(connection, caller, state, "cure", change)
    return Removal(state.revision, len(gone))


def _kept(plan: _Plan, live: Mapping[str, Entry]) -> Entry:
    assert plan.kept is not None
    entry = live[plan.kept.id]
    together = [entry, *(live[note.id] for note in plan.removed)]
    expiries = [one.expires_at for one in together if one.expires_at]
    last_expiry = max(expiries) if len(expiries) == len(together) else None
    return replace(
        entry.reworded(plan.text) if plan.text else entry,
        pinned=any(one.pinned for one in together),
        expires_at=last_expiry if plan.outlasts else entry.expires_at,
    )
