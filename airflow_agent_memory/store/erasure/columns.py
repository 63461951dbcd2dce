"""What every text and binary column holds, and so how erase treats it. A test fails if one is missing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from airflow.models.log import Log

from airflow_agent_memory import version_compat
from airflow_agent_memory.store.tables import (
    conversations,
    failures,
    health,
    held,
    notes,
    sources,
    sync,
    vectors,
    workspace,
)

#: prose: the text becomes a mark.
#: name: it becomes a stand-in, so that names which differed still differ.
#: json, users_json, steps: as prose, in the strings. In ``users_json`` also in the names of fields.
#: git_path: the whole value is emptied.
#: fixed: DAG code refers to this name, so it is reported and stays.
#: author_dag: as ``fixed`` while Airflow has the DAG, and after that as ``name``.
#: file: a path or content, which is erased file by file.
#: own: ids, hashes, numbers and our own words.
Holds = Literal[
    "prose", "name", "json", "users_json", "steps", "git_path", "fixed", "author_dag", "file", "own"
]


@dataclass(frozen=True, eq=False)
class SearchedTable:
    table: sa.Table
    #: What a row is called in a list of places.
    kind: str
    holds: dict[str, Holds]
    #: In a table of Airflow's, the rows that we wrote.
    ours: sa.ColumnElement[bool] | None = None

    @property
    def searched(self) -> dict[str, Holds]:
        return {name: what for name, what in self.holds.items() if what not in ("own", "file")}


_COMMON: dict[str, Holds] = {
    "evidence_quote": "prose",
    "evidence_source": "own",
    "author_user": "name",
    "author_dag_id": "author_dag",
    "author_run_id": "name",
    "author_task_id": "name",
}


def _source(
    table: sa.Table, kind: str, ours: sa.ColumnElement[bool] | None = None, **names: str
) -> SearchedTable:
    """Each further argument is a value of ``Holds``, and lists its columns."""
    holds: dict[str, Holds] = {
        column: what  # type: ignore[misc]
        for what, columns in names.items()
        for column in columns.split()
    }
    return SearchedTable(
        table, kind, holds | {name: what for name, what in _COMMON.items() if name in table.c}, ours
    )


SCOPES = _source(notes.scope, "key", name="partition_key", fixed="dag_id team", own="generation")
AGENTS = _source(workspace.agent, "agent", name="partition_key", fixed="name partition_of")
ENTRIES = _source(notes.entry, "note", prose="text raw heading", own="note_id fingerprint")
REVISIONS = _source(notes.revision, "revision", prose="reason", own="action request_key")
IMPORTS = _source(sources.source, "imported file", name="path", own="item digest blocks")
SYNCED = _source(
    sync.version,
    "sync record",
    git_path="path",
    prose="problem",
    own="item role blob_id digest stamp outline",
)

_log = Log.metadata.tables[Log.__table__.key]
AUDIT_LOG = _source(
    _log,
    "audit event",
    _log.c.event.startswith("agent_memory.", autoescape=True),
    json="extra",
    name="owner owner_display_name",
    fixed="dag_id",
)

#: In the order of erasing: keys first, and last the tables to which erasing itself adds rows.
SOURCES = (
    SCOPES,
    AGENTS,
    ENTRIES,
    IMPORTS,
    _source(
        notes.proposal,
        "proposal",
        prose="text old_text reason",
        json="more_changes",
        name="decided_by",
        own="id digest action note_id status",
    ),
    _source(
        held.held_note,
        "held change",
        prose="text old_text",
        name="partition_key",
        fixed="dag_id",
        own="id task_instance hold action note_id",
    ),
    _source(notes.shared, "shared memory", fixed="name admitted_dags team", own="task_writes"),
    _source(notes.task_try, "run record", json="replay_state", own="ti_id proof"),
    # Its packed notes are references to entries.
    _source(notes.read, "run record", own="ti_id kind notes"),
    _source(notes.last_read, "run record", own="note_id"),
    # It is deleted when its entry is rewritten.
    _source(vectors.vector, "note", own="model embedding"),
    _source(health.last_use, "health", own="note_id"),
    _source(health.dismissal, "health", own="finding_id note_id"),
    _source(health.health_check, "health"),
    _source(
        failures.failure,
        "failure",
        prose="error",
        name="task_id",
        fixed="dag_id team",
        own="id signature days",
    ),
    _source(failures.failed_try, "failure", name="run_id", own="ti_id failure_id"),
    _source(failures.fix, "failure", own="failure_id target_id"),
    _source(
        conversations.conversation, "conversation", name="name user_id", fixed="dag_id team", own="owner"
    ),
    _source(
        conversations.turn, "conversation", prose="error", fixed="dag_id", own="turn_key status reason shown"
    ),
    _source(
        conversations.message,
        "message",
        prose="content",
        json="tool_calls",
        name="tool_call_id tool_name",
        own="role",
    ),
    _source(workspace.admission, "agent", fixed="dag_id"),
    _source(workspace.file_version, "file history", prose="summary reason", file="path", own="digest action"),
    _source(workspace.chunk, "file", file="data", own="digest"),
    _source(workspace.piece, "file", own="owner digest"),
    _source(
        workspace.file_proposal,
        "proposal",
        prose="text old_text reason",
        name="decided_by",
        file="path",
        own="id digest action base status",
    ),
    _source(
        held.held_file,
        "held change",
        prose="summary",
        steps="steps",
        file="path",
        own="id task_instance hold base digest",
    ),
    _source(workspace.file_read, "run record", file="path", own="ti_id kind"),
    _source(workspace.briefing, "run record", json="content", own="ti_id"),
    _source(workspace.file_request, "run record", json="answer", own="request_key"),
    _source(
        sync.state,
        "sync record",
        prose="last_message",
        users_json="strays",
        name="last_user",
        own="target head sending sent merged_tip holder last_action",
    ),
    SYNCED,
    *(
        _source(table, "task state", table.c.key.startswith("agent_memory.", autoescape=True), json="value")
        for table in version_compat.task_state_tables()
    ),
    REVISIONS,
    AUDIT_LOG,
)
