"""The records of an export. Old exports must stay readable: add only fields that have a default."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AwareDatetime, ConfigDict, Field, NonNegativeInt

from airflow_agent_memory.core.conversations.transcript import Reason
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
    shared: str | None = None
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


class SharedRecord(Shape):
    type: ClassVar[str] = "shared"

    name: str
    admitted_dags: tuple[str, ...]
    team: Annotated[str, Field(max_length=250)] | None
    write: Literal["review", "direct"]


class ScopeRecord(Shape):
    type: ClassVar[str] = "scope"

    dag_id: str | None
    key: str | None
    shared: str | None = None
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


_NoteId = Annotated[str, Field(pattern="^[0-9a-f]{12}$")]


class ExportedDismissal(Shape):
    finding_id: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    note_id: _NoteId
    dismissed_at: AwareDatetime


class HealthRecord(Shape):
    type: ClassVar[str] = "health"

    dag_id: str | None
    key: str | None
    shared: str | None
    last_used: dict[_NoteId, AwareDatetime]
    dismissals: list[ExportedDismissal]


_Count = Annotated[int, Field(ge=0, lt=2**62)]
_Identifier = Annotated[str, Field(min_length=1, max_length=250)]


class ExportedFailedTry(Shape):
    ti_id: Annotated[str, Field(max_length=36)]
    run_id: _Identifier
    map_index: Annotated[int, Field(ge=-1, lt=2**31)]
    try_number: Annotated[int, Field(ge=0, lt=2**31)]
    failed_at: AwareDatetime
    noted_at: AwareDatetime | None


class FailureRecord(Shape):
    type: ClassVar[str] = "failure"

    id: _NoteId
    dag_id: str
    task_id: _Identifier
    signature: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    team: _Identifier | None
    error: Annotated[str, Field(min_length=1, max_length=20_000)]
    count: _Count
    retried: _Count
    cured: _Count
    first_seen: AwareDatetime
    last_seen: AwareDatetime
    days: Annotated[dict[Annotated[str, Field(max_length=10)], _Count], Field(max_length=100)]
    #: The ids of the notes and proposals that are tied to it, oldest first.
    fixes: list[_NoteId]
    tries: list[ExportedFailedTry]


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
    key: str | None = None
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
    key: str | None = None
    admitted_dags: list[str] | None
    created_at: AwareDatetime
    author: ExportedAuthor
    #: Oldest first.
    versions: list[PatchedVersion]
    proposals: list[ProposalWithPayload]
    #: Each with the id of its try.
    reads: list[tuple[str, ExportedFileRead]]


class AgentKeyRecord(AgentRecord):
    """A type of its own, so that a release without keys refuses it and does not merge it into the agent."""

    type: ClassVar[str] = "agent_key"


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
    reason: Reason | None = None
    author: ExportedAuthor
    updated_at: AwareDatetime
    messages: Annotated[list[ExportedMessage], Field(min_length=1)]


class ConversationRecord(Shape):
    type: ClassVar[str] = "conversation"

    agent: str
    key: str | None = None
    name: str
    dag_id: str | None
    user_id: str | None
    team: str | None
    turns: Annotated[list[ExportedTurn], Field(min_length=1)]


Record = (
    SharedRecord
    | ScopeRecord
    | HealthRecord
    | FailureRecord
    | TaskTryRecord
    | AgentRecord
    | AgentKeyRecord
    | ConversationRecord
)
