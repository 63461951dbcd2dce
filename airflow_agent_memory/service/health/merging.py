"""Proposals to settle a duplicate or a conflict, which is all that a task may do about one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from airflow_agent_memory.core.errors import Conflict, InvalidInput
from airflow_agent_memory.core.health.details import dropped_details
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import text_key
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.callers import Caller, Method, Task
from airflow_agent_memory.service.health import examination
from airflow_agent_memory.service.health.examination import Examination, Finding
from airflow_agent_memory.service.notes import planning
from airflow_agent_memory.service.review import note_changes
from airflow_agent_memory.store import database, entries, note_lists, proposals, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.proposals import ProposedChange
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class ProposedMerge:
    #: The proposal's.
    id: str
    #: ``rejected`` if a reviewer has turned the same merge down before.
    outcome: Literal["proposed", "rejected"]
    #: The numbers, codes and names of the notes that the result lacks.
    dropped: list[str]


def propose(
    caller: Caller, scope: Scope, seen: Mapping[str, str], keep: str, text: str | None
) -> ProposedMerge:
    """
    Propose that one note takes the place of the others.

    :param seen: The text of each note by its id, as the caller read it.
    :param keep: The id of the one that stays. It may be in a wider scope, and then cannot be reworded.
    :param text: Its new wording.
    """
    methods: tuple[Method, ...] = ("GET",) if isinstance(caller, Task) else ("PUT", "DELETE")
    for method in methods:
        caller.require(method, scope)
    if keep not in seen or len(seen) < 2:
        raise InvalidInput("A merge needs at least two different notes, and `keep` must be the id of one.")
    text = None if text is None else screening.screen_note(text)
    wider = [one for one in examination.compared_with(scope) if one != scope and caller.may("GET", one)]
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        live = note_lists.by_ids(connection, state, seen)
        home, kept = (scope, live[keep]) if keep in live else _in_wider(connection, wider, keep)
        if {note_id: note.text for note_id, note in {**live, keep: kept}.items()} != seen:
            raise _changed()
        going = [live[note_id] for note_id in seen if note_id != keep]
        if kept.expires_at and any(not one.expires_at or one.expires_at > kept.expires_at for one in going):
            raise InvalidInput(
                f"Note {keep} expires before a note that it would replace. Keep the one that lasts longest."
            )
        changes = [note_changes.describe([note], None)[0] for note in going]
        evidence = None
        if home == scope:
            changes.insert(0, _kept(connection, state, kept, going, text))
        elif text is None:
            # Not its text: a reviewer of this scope may have no right to read that one.
            evidence = Evidence("tool", f"Note {keep} in {home} has the same subject, and stays.")
        else:
            raise InvalidInput(
                f"Note {keep} is in {home}, so it cannot be reworded here. Leave out the text."
            )
        proposal = note_changes.propose(connection, caller, state, changes, evidence)
    dropped = dropped_details(list(seen.values()), text or kept.text)
    return ProposedMerge(proposal.id, "rejected" if proposal.status == "rejected" else "proposed", dropped)


def _kept(
    connection: Connection, state: ScopeState, kept: Entry, going: Sequence[Entry], text: str | None
) -> ProposedChange:
    """It is listed even if it is unchanged: reviewers see it, and approval checks that it is still there."""
    result = replace(kept.reworded(text) if text else kept, pinned=any(one.pinned for one in (kept, *going)))
    is_reworded = text_key(result.text) != text_key(kept.text)
    if is_reworded and (same := planning.repeats_of(connection, state, result)):
        raise Conflict(f"Note {same[0].note_id} already says that. Keep that note, and leave out the text.")
    return note_changes.describe([kept], result)[0]


def _in_wider(connection: Connection, wider: Sequence[Scope], note_id: str) -> tuple[Scope, Entry]:
    for state in scopes.get_chain(connection, wider) if wider else ():
        if note := entries.by_id(connection, state, note_id):
            return state.scope, note
    raise _changed()


def _changed() -> Conflict:
    return Conflict(
        "A note of this merge was changed or forgotten, or is not in this scope, so nothing was proposed. "
        "List the findings again."
    )


def unproposed(examined: Examination, findings: Sequence[Finding]) -> list[Finding]:
    """
    Leave out the findings that wait for a reviewer, or that one has answered.

    Those have a note in a pending proposal, or one that a rejected proposal would have forgotten. A rejection
    counts until a note of the finding is reworded or joins it.
    """
    with database.reading() as connection:
        known = proposals.of_scope(connection, examined.state)
    waiting = {change.note_id for one in known if one.status == "pending" for change in one.changes}
    refused: dict[str | None, datetime] = {}
    for one in known:  # Oldest first.
        if one.status == "rejected":
            refused |= {change.note_id: one.created_at for change in one.changes if change.action == "forget"}

    def is_open(finding: Finding) -> bool:
        refusals = [refused[note.id] for note in finding.notes if note.id in refused]
        written = examined.written.get(finding.notes[0].origin_revision)
        is_answered = bool(refusals) and (written is None or written <= max(refusals))
        return not is_answered and waiting.isdisjoint(note.id for note in finding.notes)

    return list(filter(is_open, findings))
