"""Erase a note's text from everywhere that we keep it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, partial

from airflow_agent_memory.core.conversations.cleaning import blanker_of_all
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.notes.entry import NEVER, EntryChanges, revisions_of
from airflow_agent_memory.core.notes.markdown import clean_note_text
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.notes.sections import identity
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import audit, preconditions
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.notes import commits
from airflow_agent_memory.service.review.lifecycle import decide
from airflow_agent_memory.store import database, entries, held, proposals, quotes, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.proposals import Proposal
from airflow_agent_memory.store.scopes import ScopeState


def permission(caller: Caller) -> Callable[[Scope], bool]:
    """A cached check of whether the caller may purge in a scope, for pages with many rows."""
    return cache(partial(caller.may, "DELETE"))


def purge(caller: Caller, scope: Scope, note_id: str, if_match: str | None = None) -> None:
    """
    Erase every version of a note, also of one that is forgotten already. This cannot be undone.

    A text that never became a note is erased by the id of its proposal, which is then rejected, or by
    the id of its held change.
    """
    caller.require_person("purge a note")
    caller.require("DELETE", scope)
    missing = NotFound(f"No note with that id is in {scope} or in its history. Look for its id there.")
    if not re.fullmatch(NOTE_ID_PATTERN, note_id):
        raise missing
    with database.reading() as connection:
        elsewhere = entries.scopes_holding(connection, note_id) - {scope}
    homes = sorted([scope, *(one for one in elsewhere if caller.may("DELETE", one))], key=scopes.lock_order)
    with database.writing() as connection:
        states = {home: scopes.lock(connection, home) for home in homes}
        preconditions.require_match(states[scope], if_match)
        if entries.versions_of(connection, states[scope], [note_id]):
            for state in states.values():
                _erase_note(connection, caller, state, note_id)
            return
        for waiting in held.notes_around(connection, scope.dag_id):
            if (waiting.id, waiting.scope) == (note_id, scope):
                held.delete_note(connection, waiting)
                if waiting.action != "forget":
                    _blank_copies(connection, scope.dag_id, [waiting.text])
                audit.record(connection, caller, "purge", scope, held=note_id)
                return
        proposal = proposals.get(connection, note_id)
        if proposal is None or proposal.scope != scope or proposal.status == "approved":
            raise missing
        if proposal.status == "pending":
            decide(connection, caller, proposal, "rejected")
        proposals.blank(connection, proposal)
        # The text of a change that forgets belongs to a note, which stays.
        if new_texts := [one.text for one in proposal.changes if one.action != "forget"]:
            _blank_copies(connection, _dag_of(proposal), new_texts)
        audit.record(connection, caller, "purge", scope, proposal=proposal.id)


def _erase_note(connection: Connection, caller: Caller, state: ScopeState, note_id: str) -> None:
    own = entries.versions_of(connection, state, [note_id])
    if not own:
        return
    wordings = {version.fingerprint for version in own}
    # Match by text and heading, since a note that was forgotten and saved again has another id. But keep
    # a live note that repeats only an older version of this one: nobody asked to erase it.
    ever, last = set(map(identity, own)), identity(max(own, key=lambda version: version.version))
    alike = entries.versions_saying(connection, state, wordings)
    to_erase = [
        version
        for version in alike
        if version.note_id == note_id
        or (version.is_note and identity(version) in ({last} if version.removed_revision == NEVER else ever))
    ]
    ids = {version.note_id for version in to_erase}
    others = {version.note_id for version in alike} - ids
    change = EntryChanges(removed=[version for version in to_erase if version.removed_revision == NEVER])
    commits.commit(connection, caller, state, "purge", change, reason=f"Note {note_id}", even_if_empty=True)
    entries.erase(connection, to_erase)
    scopes.invalidate_indexes(connection, state)
    dag_id = state.scope.dag_id
    quotes.drop_from_revisions(connection, revisions_of(to_erase))
    _blank_copies(connection, dag_id, {version.text for version in to_erase}, others)

    gone = {one for one in ids if not entries.by_id(connection, state, one)}
    raised = proposals.by_author(connection, dag_id) if dag_id else []
    for proposal in {one.id: one for one in (*proposals.of_scope(connection, state), *raised)}.values():
        changes = [one for one in proposal.changes if one.note_id not in others]
        texts = {fingerprint(text) for one in changes for text in (one.text, one.old_text) if text}
        about_it = [one.text for one in proposal.changes if one.note_id in gone]
        if about_it or texts & wordings:
            if proposal.status == "rejected":
                proposals.blank(connection, proposal)
            else:
                proposals.delete(connection, proposal)
        # A text that a reviewer edited or rejected never became a version, but is in the run's conversation.
        for text in about_it:
            if not entries.by_fingerprint(connection, state, fingerprint(text)):
                _blank_copies(connection, _dag_of(proposal), [text])
    for waiting in held.notes_around(connection, dag_id):
        is_about_it = waiting.note_id in gone or fingerprint(waiting.old_text or "") in wordings
        if is_about_it and waiting.note_id not in others:
            held.delete_note(connection, waiting)


def _blank_copies(
    connection: Connection, dag_id: str | None, texts: Collection[str], others: Collection[str] = ()
) -> None:
    """
    Erase purged texts from the conversations, quotes and held notes of a DAG, or of all if None.

    :param others: The ids of other notes with the same text, whose held changes stay.
    """
    conversations.blank(connection, dag_id, texts)
    erase, wordings = blanker_of_all(texts), {fingerprint(clean_note_text(text)) for text in texts}
    quotes.rewrite(connection, dag_id, erase)
    for waiting in held.notes_around(connection, dag_id):
        if fingerprint(clean_note_text(waiting.text)) in wordings and waiting.note_id not in others:
            held.delete_note(connection, waiting)
        elif (evidence := waiting.evidence) and (quote := erase(evidence.quote)) != evidence.quote:
            held.update_note(connection, replace(waiting, evidence=replace(evidence, quote=quote)))


def _dag_of(proposal: Proposal) -> str | None:
    """The DAG whose conversations may hold its text. After a move, that is its scope's DAG."""
    return proposal.scope.dag_id or proposal.author.dag_id
