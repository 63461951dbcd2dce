"""Erase a note's text from everywhere that we keep it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial

from airflow_agent_memory.core.entry import NEVER, Change
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import commits
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.proposals import decide
from airflow_agent_memory.store import database, entries, proposals, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.proposals import Proposal
from airflow_agent_memory.store.scopes import ScopeState


def permission(caller: Caller) -> Callable[[Scope], bool]:
    """Whether the caller may purge in a scope. For one page of many rows, it asks once about each scope."""
    return cache(partial(caller.may, "DELETE"))


def purge(caller: Caller, scope: Scope, note_id: str, if_match: str | None = None) -> None:
    """
    Erase every version of a note, also of one that is forgotten already. This cannot be undone.

    A text that never became a note is erased by the id of its proposal, which is then rejected.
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
        commits.require_match(states[scope], if_match)
        if entries.versions_of(connection, states[scope], [note_id]):
            for state in states.values():
                _erase_note(connection, caller, state, note_id)
            return
        proposal = proposals.get(connection, note_id)
        if proposal is None or proposal.scope != scope or proposal.status == "approved":
            raise missing
        if proposal.status == "pending":
            decide(connection, caller, proposal, "rejected")
        _blank(connection, proposal)
        if proposal.action != "forget":  # That one's text is a note's, which stays.
            conversations.blank(connection, _said_in(proposal), [proposal.text])
        commits.audit(connection, caller, "purge", scope, proposal=proposal.id)


def _erase_note(connection: Connection, caller: Caller, state: ScopeState, note_id: str) -> None:
    own = entries.versions_of(connection, state, [note_id])
    if not own:
        return
    wordings = {version.fingerprint for version in own}
    # A note that was forgotten and saved again has the same text under another id. But what
    # this note once said may be the present text of another, which nobody asked to erase.
    last_wording = max(own, key=lambda version: version.version).fingerprint
    doomed = [
        version
        for version in entries.versions_saying(connection, state, wordings)
        if version.removed_revision != NEVER or version.fingerprint == last_wording
    ]
    change = Change(removed=[version for version in doomed if version.removed_revision == NEVER])
    commits.commit(connection, caller, state, "purge", change, reason=f"Note {note_id}", even_if_empty=True)
    entries.erase(connection, doomed)
    scopes.invalidate_indexes(connection, state)
    dag_id = state.scope.dag_id
    conversations.blank(connection, dag_id, {version.text for version in doomed})

    ids = {version.note_id for version in doomed}
    gone = {one for one in ids if not entries.by_id(connection, state, one)}
    raised = proposals.by_author(connection, dag_id) if dag_id else []
    for proposal in {one.id: one for one in (*proposals.of_scope(connection, state), *raised)}.values():
        texts = {fingerprint(text) for text in (proposal.text, proposal.old_text) if text}
        if proposal.note_id in gone or texts & wordings:
            if proposal.status == "rejected":
                _blank(connection, proposal)
            else:
                proposals.delete(connection, proposal)
        # A wording that a reviewer changed or declined was never a version, but its run said it.
        if proposal.note_id in gone and not entries.by_fingerprint(
            connection, state, fingerprint(proposal.text)
        ):
            conversations.blank(connection, _said_in(proposal), [proposal.text])


def _said_in(proposal: Proposal) -> str | None:
    """The DAG whose conversations may hold its text. They follow a move, as its scope does."""
    return proposal.dag_id or proposal.author.dag_id


def _blank(connection: Connection, rejected: Proposal) -> None:
    """Its digest still keeps it from being raised again."""
    proposals.update(connection, rejected, text="", old_text=None)
