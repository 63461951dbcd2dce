"""Erase a note's text from everywhere that we keep it."""

from __future__ import annotations

import re

from airflow_agent_memory.core.entry import NEVER, Change
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import commits
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.store import database, entries, proposals, scopes


def purge(caller: Caller, scope: Scope, note_id: str, if_match: str | None = None) -> None:
    """Erase every version of a note, also of one that is forgotten already. This cannot be undone."""
    caller.require_person("purge a note")
    caller.require("DELETE", scope)
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        commits.require_match(state, if_match)
        own = entries.versions_of(
            connection, state, [note_id] if re.fullmatch(NOTE_ID_PATTERN, note_id) else []
        )
        if not own:
            raise NotFound(f"No note with that id is in {scope} or in its history. Look for its id there.")
        wordings = {version.fingerprint for version in own}
        # A note that was forgotten and saved again has the same text under another id. But what
        # this note once said may be the present text of another, which nobody asked to erase.
        last_wording = max(own, key=lambda version: version.version).fingerprint
        doomed = [
            version
            for version in entries.versions_saying(connection, state, wordings)
            if version.removed_revision != NEVER or version.fingerprint == last_wording
        ]
        live = [version for version in doomed if version.removed_revision == NEVER]
        reason = f"Note {note_id}"
        commits.commit(
            connection, caller, state, "purge", Change(removed=live), reason=reason, even_if_empty=True
        )
        entries.erase(connection, doomed)
        scopes.invalidate_indexes(connection, state)
        conversations.blank(connection, scope.dag_id, {version.text for version in doomed})

        raised = proposals.by_author(connection, scope.dag_id) if scope.dag_id else []
        for proposal in (*proposals.of_scope(connection, state), *raised):
            texts = {fingerprint(text) for text in (proposal.text, proposal.old_text) if text}
            if proposal.note_id == note_id or texts & wordings:
                if proposal.status == "rejected":  # Its digest still keeps it from being raised again.
                    proposals.update(connection, proposal, text="", old_text=None)
                else:
                    proposals.delete(connection, proposal)
