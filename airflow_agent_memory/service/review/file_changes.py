"""Proposing a change to a file, and describing it for the reviewer. ``file_approval`` applies it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from typing import Any

from airflow_agent_memory import settings
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.core.workspace.file_text import text_of
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import lifecycle
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import file_proposals
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import Action, FileProposal
from airflow_agent_memory.store.files import FileVersion

_MAX_SHOWN = 32 * 1024


def propose(
    connection: Connection,
    caller: Caller,
    agent: Agent,
    action: Action,
    content: FileContent,
    arguments: dict[str, Any],
    old: FileVersion | None,
) -> FileProposal:
    """Propose a change to a locked agent's file. A repeat gets the earlier proposal, and its rejection."""
    contents.require_room(connection, agent, content, old)
    payload = json.dumps(arguments).encode() if arguments else content.data
    base = old.digest if old else None
    subject = f"{action} {base if action == 'delete' else ''} {content.path}\n"
    digest = hashlib.sha256(subject.encode() + payload).hexdigest()
    text, old_text, editable = _describe(connection, agent, action, content, arguments, old)
    for earlier in file_proposals.of_agent(connection, agent, digest):
        # The same INSERT from two tasks is two rows, not a repeat.
        is_repeat = action != "sql" or _task_of(earlier.author) == _task_of(caller.author)
        if earlier.status == "rejected":
            return lifecycle.repeat(connection, earlier)
        if earlier.status == "pending" and is_repeat:
            return lifecycle.repeat(
                connection, earlier, base=base, text=text, old_text=old_text, editable=editable
            )

    if file_proposals.pending_bytes(connection, agent) + len(payload) > settings.max_agent_bytes():
        raise LimitExceeded(
            f"The changes to this agent that wait for review would pass {settings.max_agent_bytes():,} "
            "bytes. Nothing was changed. Ask for them to be approved or rejected."
        )
    proposal = FileProposal(
        id=new_note_id(),
        agent=agent.name,
        key=agent.key,
        path=content.path,
        author=caller.author,
        action=action,
        text=text,
        old_text=old_text,
        editable=editable,
        base=base,
        size=len(payload),
        created_at=clock.now(),
        digest=digest,
    )
    return lifecycle.submit(
        connection, caller, proposal, lambda: file_proposals.add(connection, agent, proposal, payload)
    )


def _describe(
    connection: Connection,
    agent: Agent,
    action: Action,
    content: FileContent,
    arguments: dict[str, Any],
    old: FileVersion | None,
) -> tuple[str, str | None, bool]:
    """What a reviewer is shown as new and as old, and whether the new may be reworded."""
    if action == "sql":
        sql, parameters = arguments["sql"], arguments["parameters"]
        return (f"{sql}\n-- with {json.dumps(parameters)}" if parameters else sql), None, not parameters
    is_whole = content.is_text and len(content.data) <= _max_shown_whole()
    if action == "edit" and not is_whole:
        return arguments["new_text"], arguments["old_text"], False
    before = _shown(contents.of_version(connection, agent, old)) if old else None
    return (str(before), before, False) if action == "delete" else (_shown(content), before, is_whole)


def _shown(content: FileContent) -> str:
    if not content.is_text:
        return f"(a binary file of {len(content.data):,} bytes)"
    text = text_of(content.data) or ""
    if len(content.data) <= _max_shown_whole():
        return text
    return f"{text[:_MAX_SHOWN]}\n(the start of a file of {len(content.data):,} bytes)"


def _max_shown_whole() -> int:
    return max(_MAX_SHOWN, settings.max_identity_bytes())


def _task_of(author: Author) -> Author:
    return replace(author, try_number=None)
