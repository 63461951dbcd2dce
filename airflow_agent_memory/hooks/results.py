"""What the hook's calls return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Note:
    """A note. ``dag_id`` is None in global memory, and ``heading`` is the path of headings above it."""

    id: str
    text: str
    heading: str = ""
    dag_id: str | None = None
    key: str | None = None
    pinned: bool = False
    expires_at: datetime | None = None

    def __str__(self) -> str:
        return self.text

    @classmethod
    def from_json(cls, note: Mapping[str, Any]) -> Note:
        expires_at = note.get("expires_at")
        return cls(
            id=note["id"],
            text=note["text"],
            heading=note.get("heading") or "",
            dag_id=note.get("dag_id"),
            key=note.get("key"),
            pinned=bool(note.get("pinned")),
            expires_at=datetime.fromisoformat(expires_at) if expires_at else None,
        )


@dataclass(frozen=True, slots=True)
class Change:
    """
    What became of a ``remember`` or ``forget``.

    :param outcome: ``proposed`` waits for review, and ``rejected`` was turned down in an earlier review.
        For these two, ``id`` is the proposal's. ``held`` takes effect when the task succeeds.
    :param similar: An older note that the new one nearly repeats or contradicts.
    """

    outcome: Literal["created", "existing", "replaced", "forgotten", "proposed", "rejected", "held"]
    id: str
    text: str
    similar: Note | None = None

    @classmethod
    def from_json(cls, change: Mapping[str, Any]) -> Change:
        similar = Note.from_json(change["similar"]) if change.get("similar") else None
        return cls(change["outcome"], str(change["id"]), change["text"], similar)


@dataclass(frozen=True, slots=True)
class LoadedMemory:
    """
    The notes chosen for a prompt. ``str()`` of it is the block to put there, empty if there are none.

    :param id: The id of this load in the run's record.
    :param left_out: How many notes did not fit the budget.
    """

    block: str
    notes: tuple[Note, ...]
    left_out: int
    tokens: int
    id: int | None = None

    def __str__(self) -> str:
        return self.block

    @classmethod
    def from_json(cls, load: Mapping[str, Any]) -> LoadedMemory:
        notes = tuple(map(Note.from_json, load["notes"]))
        return cls(load["block"], notes, load["left_out"], load["tokens"], load["id"])
