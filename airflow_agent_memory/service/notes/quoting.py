"""Lines of a prompt block that come back as notes to save."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_agent_memory.core import prompt
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.kinds import without_step_number
from airflow_agent_memory.core.notes.readable import without_comments
from airflow_agent_memory.core.notes.tables import is_excerpt
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.store import database, entries, scopes


def unquoted(text: str) -> str:
    """The text without what a prompt block adds to a note. A bracket that is no note's id stays."""
    if (note_id := prompt.quoted_id(text)) is None:
        return prompt.unquote(text)
    with database.reading() as connection:
        raw = entries.latest_raw(connection, note_id)
    if raw is None:
        return prompt.unquote(text)
    return without_step_number(prompt.unquote(text, has_id=True), raw)


def shown_as(chain: Sequence[Scope], line: str) -> tuple[Scope, Entry] | None:
    """
    The live note or heading that a prompt block showed as this line.

    Its stored text may differ: comments are hidden, and a long table is cut.
    """
    if (note_id := prompt.quoted_id(line)) is None:
        return None
    with database.reading() as connection:
        for state in scopes.get_chain(connection, chain):
            entry = entries.block_by_id(connection, state, note_id)
            if entry and not entry.is_expired(clock.now()):
                text = without_step_number(prompt.unquote(line, has_id=True), entry.raw).strip()
                stored = without_comments(entry.text)
                if text == stored or is_excerpt(text, stored):
                    return state.scope, entry
    return None
