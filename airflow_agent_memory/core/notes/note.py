"""A note as search and prompts use it, and the quote that supports a learned note."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from airflow_agent_memory.core.scope import Scope

NOTE_ID_PATTERN = r"[0-9a-f]{12}"
MAX_QUOTE_LENGTH = 1000
#: Values of ``NoteVersion.marker``: a "- " bullet, and a heading that has no body and so counts as a note.
BULLET, HEADING = "-", "#"

#: The fields of a ``NoteVersion`` without its scope. The garbage collector stops tracking a plain tuple of
#: such values, whereas 100,000 new objects make it walk all of Airflow's, several times.
NoteRow = tuple[str, int, str, str, int, int, bool, datetime | None, str]


def new_note_id() -> str:
    return secrets.token_hex(6)


# Never changed, but not frozen: a health check makes 100,000, and frozen ones take five times as long.
@dataclass(slots=True, unsafe_hash=True)
class NoteVersion:
    """One version of a note. ``id`` stays the same when the note is edited; ``version`` never repeats."""

    id: str
    version: int
    scope: Scope
    text: str
    heading: str
    position: int
    #: The revision that wrote this text: higher is newer, and notes of one save share it.
    origin_revision: int
    pinned: bool = False
    expires_at: datetime | None = None
    #: ``BULLET``, ``HEADING``, empty for a block with no list marker, or else the start of its Markdown.
    marker: str = BULLET

    @classmethod
    def from_row(cls, scope: Scope, row: NoteRow) -> NoteVersion:
        # The row may be from a database that has 0 and 1 for booleans.
        return cls(row[0], row[1], scope, *row[2:6], bool(row[6]), *row[7:])

    @property
    def row(self) -> NoteRow:
        place = self.heading, self.position, self.origin_revision
        return self.id, self.version, self.text, *place, self.pinned, self.expires_at, self.marker

    def is_expired(self, now: datetime) -> bool:
        return has_expired(self.expires_at, now)


@dataclass(frozen=True, slots=True)
class Evidence:
    """Words copied from a run's prompt, from a tool's result or from a person's feedback."""

    source: Literal["prompt", "tool", "person"]
    quote: str


def has_expired(expires_at: datetime | None, now: datetime) -> bool:
    return expires_at is not None and expires_at <= now
