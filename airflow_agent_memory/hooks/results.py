"""The types that the hook returns. Their fields are a public interface."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal, TypeVar

import msgspec

from airflow_agent_memory.core.templates import escape_templates

T = TypeVar("T")

FileOutcome = Literal["created", "updated", "deleted", "unchanged", "proposed", "rejected", "held"]


def from_json(result_type: type[T], answer: Any) -> T:
    """Build a result from the API's JSON. Fields that the type does not have are ignored."""
    return msgspec.convert(answer, result_type)


@dataclass(frozen=True, slots=True)
class Note:
    """
    A note. ``dag_id`` is None in global and shared memory, and ``heading`` is the path of headings above it.

    :param shared: The name of the shared memory that it is in, if any.
    :param written_on: The day on which its text was written.
    :param step: Its number, if it is a step of a procedure.
    :param context: From ``recall``: the note with its lead-in, steps, items or code, as Markdown. None if
        it stands by itself. Give a model ``context or text``.
    :param continues: From ``load``: whether it belongs with the note before it, as an item, code or step.
    :param reason: From ``load``: why it was loaded.
    """

    id: str
    text: str
    heading: str = ""
    dag_id: str | None = None
    key: str | None = None
    pinned: bool = False
    expires_at: datetime | None = None
    written_on: date | None = None
    step: int | None = None
    context: str | None = None
    continues: bool = False
    reason: Literal["pinned", "matched", "filler"] | None = None
    shared: str | None = None

    def __str__(self) -> str:
        """The text for a prompt, escaped so that Airflow cannot run it as a template."""
        return escape_templates(self.text)


@dataclass(frozen=True, slots=True)
class Change:
    """
    The result of a ``remember`` or ``forget``.

    :param outcome: ``proposed`` waits for review, and ``rejected`` was turned down in an earlier review.
        For these two, ``id`` is the proposal's. ``held`` takes effect when the task succeeds.
    :param similar: An older note that the new one nearly repeats or contradicts.
    """

    outcome: Literal["created", "existing", "replaced", "forgotten", "proposed", "rejected", "held"]
    id: str
    text: str
    similar: Note | None = None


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

    def _escaped(self) -> LoadedMemory:
        notes = tuple(
            replace(
                note,
                text=escape_templates(note.text),
                heading=escape_templates(note.heading),
                key=note.key and escape_templates(note.key),
                context=note.context and escape_templates(note.context),
            )
            for note in self.notes
        )
        return replace(self, block=escape_templates(self.block), notes=notes)


@dataclass(frozen=True, slots=True)
class WorkspaceFile:
    """A file in an agent's workspace."""

    path: str
    size: int
    changed_at: datetime


@dataclass(frozen=True, slots=True)
class FileChange:
    """
    The result of a write, an edit or a deletion.

    :param outcome: ``proposed`` waits for review, and ``rejected`` was turned down in an earlier review.
        ``held`` takes effect when the task succeeds.
    """

    outcome: FileOutcome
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
    The rows of the last statement that has any, and whether the database changed.

    :param truncated: Whether rows were left off, past 10,000 of them or 1 MB.
    """

    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool
    rows_changed: int
    outcome: FileOutcome


@dataclass(frozen=True, slots=True)
class Briefing:
    """
    A named agent's part of the prompt.

    :param identity: The text of each identity file that exists, by its name.
    :param listing: A bounded list of the other files and the skills, for a user message.
    :param id: The id of this load in the run's record. A retry passes it to get the same text.
    """

    identity: dict[str, str]
    listing: str
    id: int | None = None


@dataclass(frozen=True, slots=True)
class Session:
    """A conversation. ``dag_id`` is None for a person's own chat."""

    name: str
    dag_id: str | None
    updated_at: datetime
    message_count: int


@dataclass(frozen=True, slots=True)
class SessionMatch:
    """A turn that a search found."""

    session: str
    dag_id: str | None
    created_at: datetime
    excerpt: str
