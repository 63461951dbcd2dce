"""
How the API shows types from ``store`` and ``core``, which no answer may serialize directly.

These are promised to users: add fields, but never rename or remove one. The same holds for the service and
sync results that a route returns as they are, which name the types here with ``ShownAs``.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, cast

from pydantic import TypeAdapter

from airflow_agent_memory.core.conversations.transcript import Reason
from airflow_agent_memory.service.notes import reading
from airflow_agent_memory.service.shapes import ScopeShape, Shape


class AuthorAnswer(Shape):
    """A person, a try of a task, or both when the person approved what the task proposed."""

    user: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    logical_date: datetime | None = None


class EvidenceAnswer(Shape):
    """Words copied from a run's prompt, from a tool's result or from a person's feedback."""

    source: Literal["prompt", "tool", "person"]
    quote: str


@dataclass
class NoteAuthor:
    user: str | None
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    map_index: int | None
    try_number: int | None
    logical_date: datetime | None


@dataclass(frozen=True)
class ListedNote(reading.NoteSummary):
    """``author`` and ``written_at`` are those of the present text."""

    expired: bool
    author: NoteAuthor
    written_at: datetime
    last_loaded_at: datetime | None
    last_used_at: datetime | None


@dataclass
class Notes:
    notes: list[ListedNote]
    total_entries: int

    @classmethod
    def of(cls, page: reading.NotePage) -> Notes:
        # Copying up to 100,000 notes would double the time to serialize them. pydantic reads the fields
        # of the dataclasses above from the service's objects by name, and fails if one is missing.
        return cls(cast("list[ListedNote]", page.notes), page.total_entries)


class _Proposal(Shape):
    id: str
    author: AuthorAnswer
    text: str
    old_text: str | None
    created_at: datetime
    #: Undoing a run withdraws its pending proposals.
    status: Literal["pending", "approved", "rejected", "withdrawn"] = "pending"
    repeats: int = 0
    decided_at: datetime | None = None
    decided_by: str | None = None
    #: Why it was rejected, if the reviewer said.
    reason: str | None = None


class ProposedNoteChange(Shape):
    action: Literal["add", "replace", "forget"]
    text: str
    old_text: str | None
    note_id: str | None
    pinned: bool
    expires_at: datetime | None


class ProposalDetails(_Proposal, ScopeShape):
    """A proposed change to a note. ``text`` is the note to add, its new wording, or the note to forget."""

    action: Literal["add", "replace", "forget"]
    note_id: str | None
    pinned: bool
    expires_at: datetime | None
    evidence: EvidenceAnswer | None = None
    #: All its changes. The fields above describe the first.
    changes: list[ProposedNoteChange]
    #: If it merges notes: their numbers, codes and names that the result lacks.
    dropped: list[str]


class FileProposalDetails(_Proposal):
    """A proposed change to a file. If ``editable``, ``text`` is the whole change and may be reworded."""

    action: Literal["write", "edit", "delete", "sql"]
    agent: str
    path: str
    editable: bool
    size: int
    # It is listed among the proposals about notes, and so has their fields.
    dag_id: None = None
    #: The key of the agent whose file it is.
    key: str | None = None
    shared: None = None
    note_id: None = None


AnyProposalAnswer = ProposalDetails | FileProposalDetails
proposal_of = TypeAdapter[AnyProposalAnswer](AnyProposalAnswer).validate_python


class AgentAnswer(Shape):
    """An ``admitted_dags`` of null admits every DAG. Sizes are in bytes."""

    name: str
    #: If set, the count and the sizes are this key's.
    key: str | None = None
    admitted_dags: list[str] | None
    file_count: int
    size: int
    history_size: int
    created_at: datetime
    author: AuthorAnswer


class Agents(Shape):
    agents: list[AgentAnswer]
    total_entries: int


class FileVersionAnswer(Shape):
    """``digest`` is the content's SHA-256 and the file's ETag, or null for a deletion."""

    id: int
    agent: str
    path: str
    digest: str | None
    size: int
    is_text: bool
    summary: str | None
    action: str
    reason: str | None
    created_at: datetime
    author: AuthorAnswer
    previous: int = 0
    key: str | None = None


class PassageAnswer(Shape):
    path: str
    line: int
    text: str


class Passages(Shape):
    passages: list[PassageAnswer]


class FileReadAnswer(Shape):
    agent: str
    path: str
    version: int
    kind: Literal["identity", "read", "search", "sql"]
    at: datetime
    key: str | None = None


class ToolCallAnswer(Shape):
    id: str
    name: str
    arguments: dict[str, Any]


class MessageAnswer(Shape):
    """An ``assistant`` message may call tools. A ``tool`` message is the result of one such call."""

    role: Literal["user", "assistant", "tool"]
    content: str
    created_at: datetime
    tool_calls: tuple[ToolCallAnswer, ...] = ()
    tool_call_id: str | None = None
    tool_name: str | None = None


class StoredMessageAnswer(MessageAnswer):
    """A message with the details of its turn. ``dag_id`` is the DAG whose memory the turn used."""

    turn: str
    status: Literal["running", "done", "failed"]
    error: str | None
    #: Why a chat reply did not finish.
    reason: Reason | None = None
    author: AuthorAnswer
    dag_id: str | None
