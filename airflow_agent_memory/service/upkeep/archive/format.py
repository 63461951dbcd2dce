"""The records of an export. Old exports must stay readable: add only fields that have a default."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AwareDatetime, ConfigDict, Field, NonNegativeInt

from airflow_agent_memory.service.shapes import Shape

NAME = "airflow-agent-memory"
VERSION = 1

_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class ExportedAuthor(Shape):
    user: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    logical_date: datetime | None = None


class ExportedEvidence(Shape):
    source: Literal["prompt", "tool", "person"]
    quote: str


class ExportedRevision(Shape):
    id: int
    created_at: datetime
    action: str
    reason: str | None
    author: ExportedAuthor
    note_count: int
    size: int
    evidence: ExportedEvidence | None = None


class ExportedBlock(Shape):
    version: int
    note_id: str
    is_note: bool
    raw: str
    text: str
    heading: str
    position: int
    pinned: bool
    expires_at: AwareDatetime | None
    origin_revision: int
    added_revision: int
    removed_revision: int | None


class _ExportedProposal(Shape):
    id: str
    author: ExportedAuthor
    text: str
    old_text: str | None
    created_at: datetime
    status: Literal["pending", "approved", "rejected", "withdrawn"] = "pending"
    repeats: int = 0
    decided_at: datetime | None = None
    decided_by: str | None = None
    reason: str | None = None
    digest: str


class ExportedChange(Shape):
    action: Literal["add", "replace", "forget"]
    text: str
    old_text: str | None
    note_id: str | None
    pinned: bool
    expires_at: AwareDatetime | None


class ExportedNoteProposal(_ExportedProposal):
    action: Literal["add", "replace", "forget"]
    dag_id: str | None
    key: str | None
    note_id: str | None
    pinned: bool
    expires_at: datetime | None
    evidence: ExportedEvidence | None = None
    #: The changes after the first, which the fields above describe.
    more_changes: tuple[ExportedChange, ...] = ()


class ExportedSource(Shape):
    path: str
    digest: Annotated[str, Field(max_length=16)]
    blocks: Annotated[tuple[tuple[str, bool, str], ...], Field(min_length=1)]


#: The digests of a note's text, source and heading, then its pin and expiry.
ExportedState = tuple[str, str, str, bool, AwareDatetime | None]


class ScopeRecord(Shape):
    type: ClassVar[str] = "scope"

    dag_id: str | None
    key: str | None
    team: str | None
    kept_from: int
    revisions: list[ExportedRevision]
    blocks: list[ExportedBlock]
    proposals: list[ExportedNoteProposal]
    #: By id, the states of the notes whose versions are not all in ``blocks``. None is a removal.
    lineages: dict[str, Annotated[list[ExportedState | None], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    #: The files that were imported from folders.
    sources: list[ExportedSource] = Field(default_factory=list)


class ExportedPlacement(Shape):
    step: int | None
    rows: tuple[Annotated[int, Field(ge=0)], ...]
    remark: Annotated[str, Field(max_length=200)]
    continues: bool


class ExportedRead(Shape):
    kind: Literal["load", "recall"]
    #: Each is a note's id and version.
    notes: list[tuple[str, int]]
    left_out: int
    as_of: datetime | None
    created_at: datetime
    #: Each has one value for each note, or none.
    reasons: list[Literal["pinned", "matched", "filler"] | None] = Field(default_factory=list)
    placements: list[ExportedPlacement] = Field(default_factory=list)


class TaskTryRecord(Shape):
    type: ClassVar[str] = "try"

    ti_id: str
    author: ExportedAuthor
    created_at: AwareDatetime
    reads: list[ExportedRead]


class ExportedFileVersion(Shape):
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
    author: ExportedAuthor
    previous: int = 0


class PatchedVersion(Shape):
    model_config = _BASE64

    version: ExportedFileVersion
    #: The bytes that differ from the path's previous version, by offset. Keeps a database's history small.
    patches: dict[NonNegativeInt, bytes]


class ExportedFileProposal(_ExportedProposal):
    action: Literal["write", "edit", "delete", "sql"]
    agent: str
    path: str
    editable: bool
    size: int
    base: str | None
    dag_id: None = None
    key: None = None
    note_id: None = None


class ProposalWithPayload(Shape):
    model_config = _BASE64

    proposal: ExportedFileProposal
    payload: bytes


class ExportedFileRead(Shape):
    agent: str
    path: str
    version: int
    kind: Literal["identity", "read", "search", "sql"]
    at: datetime


class AgentRecord(Shape):
    model_config = _BASE64
    type: ClassVar[str] = "agent"

    name: str
    admitted_dags: list[str] | None
    created_at: AwareDatetime
    author: ExportedAuthor
    #: Oldest first.
    versions: list[PatchedVersion]
    proposals: list[ProposalWithPayload]
    #: Each with the id of its try.
    reads: list[tuple[str, ExportedFileRead]]


class ExportedToolCall(Shape):
    id: str
    name: str
    arguments: dict[str, Any]


class ExportedMessage(Shape):
    role: Literal["user", "assistant", "tool"]
    content: str
    created_at: datetime
    tool_calls: tuple[ExportedToolCall, ...] = ()
    tool_call_id: str | None = None
    tool_name: str | None = None


class ExportedTurn(Shape):
    key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    dag_id: str | None
    status: Literal["running", "done", "failed"]
    error: str | None
    author: ExportedAuthor
    updated_at: AwareDatetime
    messages: Annotated[list[ExportedMessage], Field(min_length=1)]


class ConversationRecord(Shape):
    type: ClassVar[str] = "conversation"

    agent: str
    name: str
    dag_id: str | None
    user_id: str | None
    team: str | None
    turns: Annotated[list[ExportedTurn], Field(min_length=1)]


Record = ScopeRecord | TaskTryRecord | AgentRecord | ConversationRecord
