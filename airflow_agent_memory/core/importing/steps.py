"""Where a large change can be cut, so that its first part is a sound document."""

from __future__ import annotations

from airflow_agent_memory.core.notes import kinds, sections
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges


def split(change: EntryChanges, most: int) -> tuple[EntryChanges, list[Entry]]:
    """
    The change with at most ``most`` of its last new blocks, and the blocks that are left for later.

    Edits and removals are never put off, as a note would be missing or doubled meanwhile.
    """
    edited = {entry.note_id for entry in change.removed}
    added = sorted(change.added, key=lambda entry: entry.position)
    start = next((at + 1 for at in reversed(range(len(added))) if added[at].note_id in edited), 0)
    if len(added) - start <= most:
        return change, []
    # Someone may add a note in between, which must not part a heading or a lead-in from what it introduces.
    ends = range(start + most, start + most // 2, -1)
    end = next((at for at in ends if _introduces(added[at]) and not _introduces(added[at - 1])), ends[0])
    return EntryChanges(added[:end], change.removed), added[end:]


def _introduces(entry: Entry) -> bool:
    return bool(sections.level_of(entry)) or kinds.announces(entry.text)
