"""What the hook's workspace calls return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

Outcome = Literal["created", "updated", "deleted", "unchanged", "proposed", "rejected", "held"]


@dataclass(frozen=True, slots=True)
class WorkspaceFile:
    path: str
    size: int
    changed_at: datetime


@dataclass(frozen=True, slots=True)
class FileChange:
    """
    What became of a write, an edit or a deletion.

    :param outcome: ``proposed`` waits for review, and ``rejected`` was turned down in an earlier review.
        ``held`` takes effect when the task succeeds.
    """

    outcome: Outcome
    path: str
    proposal_id: str | None = None


@dataclass(frozen=True, slots=True)
class Passage:
    """A part of a file that matches a search. ``line`` is the number of its first line."""

    path: str
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class SqlResult:
    """
    The rows of the last statement that has any, and what became of the database.

    :param truncated: Whether rows were left off, past 10,000 of them or 1 MB.
    """

    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool
    rows_changed: int
    outcome: Outcome

    @classmethod
    def from_json(cls, result: Mapping[str, Any]) -> SqlResult:
        rows = [
            tuple(bytes.fromhex(cell["hex"]) if isinstance(cell, dict) else cell for cell in row)
            for row in result["rows"]
        ]
        return cls(result["columns"], rows, result["truncated"], result["rows_changed"], result["outcome"])


@dataclass(frozen=True, slots=True)
class Briefing:
    """
    What an agent's prompt is given.

    :param identity: The text of each identity file that exists, by its name.
    :param listing: A bounded list of the other files and the skills, for a user message.
    :param id: The record of this load, which a task can ask to have replayed.
    """

    identity: dict[str, str]
    listing: str
    id: int | None = None
