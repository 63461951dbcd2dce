"""Where in the document a new note goes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_agent_memory.core.errors import Conflict
from airflow_agent_memory.core.notes import kinds, sections
from airflow_agent_memory.core.notes.entry import POSITION_STEP, Entry
from airflow_agent_memory.store import entries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

# Small, so that thousands of notes fit between the end of a section and the next heading.
_STEP_WITHIN = 64
# How far back a list's lead-in is looked for. Past that, only history tells a new note from an item.
_LONGEST_LIST = 30


def full_heading(connection: Connection, state: ScopeState, heading: str) -> str:
    """The path of the section that a writer means: ``Acme`` also names ``Customers > Acme``."""
    wanted = sections.section_key(heading)
    paths = {sections.section_key(path): path for path in entries.headings(connection, state)}
    if wanted in paths:
        return paths[wanted]
    nested = sorted(path for key, path in paths.items() if key.endswith(sections.SEPARATOR + wanted))
    if len(nested) > 1:
        raise Conflict(
            f"{len(nested)} sections have that heading. Name one in full, as {nested[0]!r} or {nested[1]!r}."
        )
    return nested[0] if nested else heading


def introduces_others(connection: Connection, state: ScopeState, note: Entry) -> bool:
    """Whether it is a lead-in such as "Never do these:", without which its items would say the opposite."""
    return kinds.announces(note.text) and entries.is_followed_by_note(connection, state, note)


def _ends_with_announced_list(connection: Connection, state: ScopeState) -> bool:
    """Whether a bullet at the end of the document would read as an item of a lead-in."""
    for block in entries.last_blocks(connection, state, _LONGEST_LIST):
        if (kind := kinds.kind_of(block.marker, block.text)) != kinds.ITEM:
            return kind != kinds.TITLE and kinds.announces(block.text)
    return False


def placed(connection: Connection, state: ScopeState, note: Entry, pending: Sequence[Entry]) -> list[Entry]:
    """
    The note at the end of its heading's section, after the headings that have to be added for it.

    :param pending: New entries of the same revision, which are not stored yet.
    """
    end = max([state.last_position, *(entry.position for entry in pending)])
    last_heading = pending[-1].heading if pending else entries.last_heading(connection, state)
    heading = note.heading or (last_heading and sections.NEUTRAL_HEADING)
    if not (heading or pending) and _ends_with_announced_list(connection, state):
        heading = sections.NEUTRAL_HEADING
    is_at_end = heading == last_heading and not (pending and pending[-1].position < end)
    if not is_at_end:
        last, following = entries.section_end(connection, state, heading)
        if last is not None and following is not None:
            position = (
                max([last, *(entry.position for entry in pending if entry.heading == heading)]) + _STEP_WITHIN
            )
            if position < following:
                return [replace(note, heading=heading, position=position)]
    blocks = [*([] if is_at_end else sections.headings_for(heading)), replace(note, heading=heading)]
    return [replace(block, position=end + POSITION_STEP * number) for number, block in enumerate(blocks, 1)]
