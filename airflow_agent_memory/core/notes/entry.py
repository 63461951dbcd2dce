"""The blocks of a scope's document as they are stored, and changes to them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from airflow_agent_memory.core.notes.kinds import number_of
from airflow_agent_memory.core.notes.markdown import clean_note_text, render_note
from airflow_agent_memory.core.notes.note import has_expired, new_note_id
from airflow_agent_memory.core.text import fingerprint

#: Room between neighbours, so that a block can be inserted without moving the others.
POSITION_STEP = 2**20
#: The ``removed_revision`` of an entry that is still there. Unlike NULL, it compares and indexes.
NEVER = 2**63 - 1


@dataclass(slots=True)
class Entry:
    """One version of one block: a note, or a heading or other layout. A change makes a new one."""

    note_id: str
    is_note: bool
    raw: str
    text: str
    heading: str
    fingerprint: str
    position: int
    pinned: bool = False
    expires_at: datetime | None = None
    #: The revision that wrote this text. 0 until it is stored.
    origin_revision: int = 0
    added_revision: int = 0
    removed_revision: int = NEVER
    version: int = 0

    @classmethod
    def new_note(
        cls, text: str, heading: str, position: int, pinned: bool = False, expires_at: datetime | None = None
    ) -> Entry:
        clean = clean_note_text(text)
        raw = render_note(text)
        return cls(new_note_id(), True, raw, clean, heading, fingerprint(clean), position, pinned, expires_at)

    def reworded(self, text: str) -> Entry:
        number = number_of(self.raw)
        if number is not None and not self.text.startswith(f"{number}. "):
            text = text.lstrip().removeprefix(f"{number}. ")  # The step keeps its number, once.
        clean = clean_note_text(text)
        if clean == self.text:
            return self
        raw = render_note(text, like=self.raw)
        return replace(self, raw=raw, text=clean, fingerprint=fingerprint(clean), origin_revision=0)

    def is_expired(self, now: datetime) -> bool:
        return has_expired(self.expires_at, now)

    @property
    def content(self) -> tuple[str, bool, datetime | None]:
        """The entry's text, pin and expiry, without its position or formatting."""
        return self.text, self.pinned, self.expires_at

    @property
    def size(self) -> int:
        return len(self.raw.encode())


@dataclass(frozen=True)
class EntryChanges:
    """What one revision does. An edit removes one version of a note and adds the next."""

    added: Sequence[Entry] = field(default=())
    removed: Sequence[Entry] = field(default=())

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    @classmethod
    def between(cls, current: Sequence[Entry], wanted: Sequence[Entry]) -> EntryChanges:
        """The smallest change that turns one list of entries into the other."""
        have, want = set(map(_state, current)), set(map(_state, wanted))
        return cls(
            added=[entry for entry in wanted if _state(entry) not in have],
            removed=[entry for entry in current if _state(entry) not in want],
        )


def revisions_of(versions: Iterable[Entry]) -> set[int]:
    """The revisions that wrote, changed or removed those versions."""
    spans = ((one.origin_revision, one.added_revision, one.removed_revision) for one in versions)
    return {revision for span in spans for revision in span} - {NEVER}


def _state(entry: Entry) -> tuple[object, ...]:
    return entry.note_id, entry.raw, entry.heading, entry.position, *entry.content
