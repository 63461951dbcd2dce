"""
The JSON that routes answer with. It is promised to users: add fields, but never rename or remove one.

The same promise covers the small answer types beside the routes, and the service and sync results that a
route returns as they are. No answer may contain a type from ``store`` or ``core``.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, cast

from pydantic import TypeAdapter

from airflow_agent_memory.service.notes import reading
from airflow_agent_memory.service.notes.history import NoteChange
from airflow_agent_memory.service.runs.records import Given
from airflow_agent_memory.service.shapes import Shape


class Author(Shape):
    """A person, a try of a task, or both when the person approved what the task proposed."""

    user: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    logical_date: datetime | None = None


class Evidence(Shape):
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


@dataclass
class NoteDetails:
    """``author`` and ``written_at`` are those of the present text."""

    id: str
    text: str
    heading: str
    dag_id: str | None
    key: str | None
    pinned: bool
    expires_at: datetime | None
    expired: bool
    author: NoteAuthor
    written_at: datetime
    last_loaded_at: datetime | None


@dataclass
class Notes:
    notes: list[NoteDetails]
    total_entries: int

    @classmethod
    def of(cls, page: reading.NotePage) -> Notes:
        # Copying up to 100,000 notes would double the time to serialize them. pydantic reads the fields
        # of the dataclasses above from the service's objects by name, and fails if one is missing.
        return cls(cast("list[NoteDetails]", page.notes), page.total_entries)


class RevisionDetails(Shape):
    """If ``has_more_changes`` is true, ask for this revision alone to get its whole diff."""

    id: int
    dag_id: str | None
    key: str | None
    created_at: datetime
    action: str
    reason: str | None
    author: Author
    note_count: int
    size: int
    changes: list[NoteChange]
    diff: str
    has_more_changes: bool
    evidence: Evidence | None


class HistoryPage(Shape):
    revisions: list[RevisionDetails]
    total_entries: int


class _Proposal(Shape):
    id: str
    author: Author
    text: str
    old_text: str | None
    created_at: datetime
    status: Literal["pending", "approved", "rejected"] = "pending"
    repeats: int = 0
    decided_at: datetime | None = None
    decided_by: str | None = None


class ProposedNoteChange(Shape):
    action: Literal["add", "replace", "forget"]
    text: str
    old_text: str | None
    note_id: str | None
    pinned: bool
    expires_at: datetime | None


class ProposalDetails(_Proposal):
    """A proposed change to a note. ``text`` is the note to add, its new wording, or the note to forget."""

    action: Literal["add", "replace", "forget"]
    dag_id: str | None
    key: str | None
    note_id: str | None
    pinned: bool
    expires_at: datetime | None
    evidence: Evidence | None = None
    #: All its changes. The fields above describe the first.
    changes: list[ProposedNoteChange]


class FileProposalDetails(_Proposal):
    """A proposed change to a file. If ``editable``, ``text`` is the whole change and may be reworded."""

    action: Literal["write", "edit", "delete", "sql"]
    agent: str
    path: str
    editable: bool
    size: int
    # It is listed among the proposals about notes, and so has their fields.
    dag_id: None = None
    key: None = None
    note_id: None = None


AnyProposal = ProposalDetails | FileProposalDetails
proposal_of = TypeAdapter[AnyProposal](AnyProposal).validate_python


class ProposalPage(Shape):
    proposals: list[AnyProposal]
    total_entries: int


class AgentDetails(Shape):
    """An ``admitted_dags`` of null admits every DAG. Sizes are in bytes."""

    name: str
    admitted_dags: list[str] | None
    file_count: int
    size: int
    history_size: int
    created_at: datetime
    author: Author


class Agents(Shape):
    agents: list[AgentDetails]
    total_entries: int


class FileVersion(Shape):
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
    author: Author
    previous: int = 0


class FilePage(Shape):
    files: list[FileVersion]
    total_entries: int
    size: int
    max_size: int


class VersionPage(Shape):
    versions: list[FileVersion]
    total_entries: int


class Passage(Shape):
    path: str
    line: int
    text: str


class Passages(Shape):
    passages: list[Passage]


class FileRead(Shape):
    agent: str
    path: str
    version: int
    kind: Literal["identity", "read", "search", "sql"]
    at: datetime


class TryRecord(Shape):
    task_id: str | None
    map_index: int | None
    try_number: int | None
    loaded: list[Given]
    recalled: list[Given]
    wrote: list[RevisionDetails]
    proposed: list[ProposalDetails]
    files_read: list[FileRead]
    files_written: list[FileVersion]
    files_proposed: list[FileProposalDetails]


class RunRecord(Shape):
    dag_id: str
    run_id: str
    tries: list[TryRecord]
    total_entries: int


class ToolCall(Shape):
    id: str
    name: str
    arguments: dict[str, Any]


class Message(Shape):
    """An ``assistant`` message may call tools. A ``tool`` message is the result of one such call."""

    role: Literal["user", "assistant", "tool"]
    content: str
    created_at: datetime
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    tool_name: str | None = None


class StoredMessage(Message):
    """A message with the details of its turn. ``dag_id`` is the DAG whose memory the turn used."""

    turn: str
    status: Literal["running", "done", "failed"]
    error: str | None
    author: Author
    dag_id: str | None


class Transcript(Shape):
    name: str
    dag_id: str | None
    messages: list[StoredMessage]
    total_entries: int


class Begun(Shape):
    """``history`` is the earlier messages to show the model, oldest first."""

    session: str
    turn: str
    history: list[Message]
