"""
Every change to a file is committed here, with its checks, limits, version, audit event and metrics.

Call ``check`` before opening a transaction, and ``commit`` inside it.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

from airflow_agent_memory import settings
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Conflict, Forbidden, LimitExceeded, Unavailable
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.core.workspace import file_text, paths
from airflow_agent_memory.service import agents, clock, metrics, quotas, screening
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import files
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.files import FileVersion

MAX_FILES = 10_000


@dataclass(frozen=True)
class FileContent:
    """The validated content of a file. ``digest`` is None for a deleted or missing file."""

    path: str
    data: bytes = b""
    digest: str | None = None
    is_text: bool = False
    summary: str | None = None


def check(path: str, data: bytes | None) -> FileContent:
    """Refuse a bad path, a secret, or an identity file that cannot go in a prompt. None is a deletion."""
    paths.check_path(path)
    if data is None:
        return FileContent(path)
    screening.screen(path, "The path")
    if path in paths.IDENTITY_FILES and len(data) > settings.max_identity_bytes():
        raise LimitExceeded(
            f"{path} would have {len(data):,} bytes. It goes whole into every prompt, so its limit is "
            f"{settings.max_identity_bytes():,}. Move details to other files, or raise "
            f"{settings.max_identity_bytes}."
        )
    text = decode(data, path) if path in paths.IDENTITY_FILES else file_text.text_of(data)
    screening.screen(file_text.legible_part(data) if text is None else text, path)
    summary = file_text.skill_description(text) if text and paths.skill_name(path) else None
    return FileContent(path, data, hashlib.sha256(data).hexdigest(), text is not None, summary)


def require_own(path: str, key: str | None) -> None:
    """Refuse a change through a key to a file that all keys share."""
    if key is not None and paths.is_common(path):
        raise Forbidden(
            f"{path} is common to all of the agent's keys, so it is read-only with a key. Use a path outside "
            f"the identity files and {paths.SKILLS}, or change it without a key."
        )


def of_version(connection: Connection, agent: Agent, version: FileVersion) -> FileContent:
    """A stored version's content, which passed ``check`` when it was written."""
    if (data := files.content(connection, agent, version)) is None:
        raise Unavailable(f"{version.path} was replaced while it was being read. Try again.")
    return FileContent(version.path, data, version.digest, version.is_text, version.summary)


def commit(
    connection: Connection,
    caller: Caller,
    agent: Agent,
    content: FileContent,
    action: str,
    *,
    reason: str | None = None,
    author: Author | None = None,
) -> FileVersion | None:
    """
    Lock the agent and store the content. Returns the new version, or None if nothing changed.

    Errors are raised before anything is written, so the transaction can continue with other files.
    Permission and the need for review are not checked here.
    """
    agent = agents.lock(connection, agent)
    old = files.current(connection, agent, content.path)
    if (old and old.digest) == content.digest:
        return None
    require_room(connection, agent, content, old)
    quotas.count_write(connection, caller)
    version = FileVersion(
        id=0,
        agent=agent.name,
        key=agent.key,
        path=content.path,
        digest=content.digest,
        size=len(content.data),
        is_text=content.is_text,
        summary=content.summary,
        action=action,
        reason=reason,
        created_at=clock.now(),
        author=author or caller.author,
    )
    version = add_version(connection, agent, version, content.data)
    agents.record_audit(connection, caller, f"{action}_file", agent, path=content.path, version=version.id)
    metrics.count("file_writes", action=action)
    return version


def add_version(connection: Connection, agent: Agent, version: FileVersion, data: bytes) -> FileVersion:
    """Store a version of a locked agent's file, and keep history within its bound."""
    version = files.add(connection, agent, version, data)
    if (excess := agents.lock(connection, agent).history_size - settings.max_agent_history_bytes()) > 0:
        files.shrink_history(connection, agent, excess)
    return version


def require_room(connection: Connection, agent: Agent, content: FileContent, old: FileVersion | None) -> None:
    """An agent that is past a lowered limit can still shrink."""
    growth = len(content.data) - (old.size if old else 0)
    if growth > 0 and agent.size + growth > settings.max_agent_bytes():
        raise too_large(connection, agent, f"That needs {growth:,} more bytes")
    if old is not None:
        return
    if agent.file_count >= MAX_FILES:
        raise LimitExceeded(f"The agent has its limit of {MAX_FILES:,} files. Delete or combine some.")
    if other := files.any_path(connection, agent, paths.folders_of(content.path), f"{content.path}/"):
        raise Conflict(
            f"{content.path} clashes with {other}: one name cannot be both a file and a folder. "
            "Choose another path."
        )


def too_large(connection: Connection, agent: Agent | None, need: str) -> LimitExceeded:
    largest = files.largest(connection, agent, 5) if agent else []
    named = ", ".join(f"{file.path} ({file.size:,})" for file in largest) or "none"
    whose = "key's" if agent and agent.key else "agent's"
    return LimitExceeded(
        f"{need}, and the {whose} files use {agent.size if agent else 0:,} of their "
        f"{settings.max_agent_bytes():,} bytes. Nothing was changed. Largest files: {named}. Delete or "
        f"shrink some, or raise {settings.max_agent_bytes}."
    )
