"""The path of every change to a file: idempotency, preconditions, and then a hold, a proposal or a commit."""

from __future__ import annotations

import json
import random
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar
from weakref import WeakValueDictionary

from airflow_agent_memory import settings
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import NotFound, PreconditionFailed, Unavailable
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import agents, clock, preconditions
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.review import file_changes
from airflow_agent_memory.service.runs.held import files as held_files
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import database, file_records, files
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import Action
from airflow_agent_memory.store.files import FileVersion

_WAIT_SECONDS = 15
# These only save repeated work. Comparing the file's digest is what prevents lost updates across replicas.
_file_locks: WeakValueDictionary[tuple[int, str], threading.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class FileChange:
    path: str
    outcome: Literal["created", "updated", "deleted", "unchanged", "proposed", "rejected", "held"] = (
        "unchanged"
    )
    #: The file's SHA-256 after the call and before it. None where there is no file.
    digest: str | None = None
    old_digest: str | None = None
    version: int | None = None
    proposal_id: str | None = None


Answer = TypeVar("Answer", bound=FileChange)


@dataclass(frozen=True)
class Terms:
    """The options of one change to a file."""

    review: bool = False
    #: The values of the If-Match and If-None-Match headers.
    if_match: str | None = None
    if_none_match: str | None = None
    idempotency_key: str | None = None
    #: Make the change only when the calling task succeeds.
    hold: str | None = None
    #: For an approval: the author to record, and a callback to run in the change's transaction.
    author: Author | None = None
    also: Callable[[Connection], object] | None = None


DEFAULT_TERMS = Terms()


@dataclass(frozen=True)
class Plan(Generic[Answer]):
    action: Action
    content: FileContent
    answer: Answer
    #: The arguments of an edit or of SQL. A proposal keeps them, to run them again when it is approved.
    arguments: dict[str, Any] = field(default_factory=dict)


class ConcurrentChange(Exception):
    """The file changed while its new content was being computed."""


def submit(
    caller: Caller, agent: Agent, plan: Plan[Answer], terms: Terms, made_from: FileContent | None = None
) -> Answer:
    """Apply, hold or propose the plan. ``made_from`` is the content that it was computed from."""
    path = plan.content.path
    key = preconditions.request_digest(caller, terms.idempotency_key, plan.action, path)
    with database.writing() as connection:
        agent = agents.lock(connection, agent)
        if earlier := _earlier_answer(connection, agent, key, type(plan.answer)):
            return earlier
        if terms.also:
            terms.also(connection)
        old = files.current(connection, agent, path)
        seen = held_files.by_path(connection, caller, terms.hold, agent).get(path, old)
        digest = seen.digest if seen else None
        if made_from and made_from.digest != digest:
            raise ConcurrentChange
        answer = replace(plan.answer, digest=digest, old_digest=digest)
        if plan.content.digest != digest:
            require_match(path, digest, terms)
            answer = _apply(connection, caller, agent, plan, terms, old, answer)
        elif plan.action == "delete" and not terms.also:
            raise missing(path)
        if key:
            file_records.add_answer(connection, agent, key, json.dumps(asdict(answer)), clock.now())
        return answer


def transform(
    caller: Caller,
    agent: Agent,
    path: str,
    action: Action,
    make: Callable[[FileContent], Plan[Answer]],
    terms: Terms,
    answer_type: type[Answer],
) -> Answer:
    """
    Read a file, compute its new content with ``make``, and write it, with optimistic locking.

    ``make`` may be slow: it runs with no database connection, and again if the file has changed under it.
    """
    deadline = time.monotonic() + _WAIT_SECONDS
    lock = file_lock(agent.id, path)
    while (remaining := deadline - time.monotonic()) > 0 and lock.acquire(timeout=remaining):
        try:
            with database.reading() as connection:
                old = files.current(connection, agent, path)
                if held := held_files.by_path(connection, caller, terms.hold, agent).get(path):
                    content = held_files.content_of(connection, held)
                else:
                    content = contents.of_version(connection, agent, old) if old else FileContent(path)
                # Look after reading the file: if the file has this change already, so has the answer table.
                key = preconditions.request_digest(caller, terms.idempotency_key, action, path)
                if earlier := _earlier_answer(connection, agent, key, answer_type):
                    return earlier
            require_match(path, content.digest, terms)
            plan = make(content)
            if plan.content.digest == content.digest and not terms.also:
                version = old.id if old else None
                return replace(plan.answer, digest=content.digest, old_digest=content.digest, version=version)
            return submit(caller, agent, plan, terms, content)
        except ConcurrentChange:
            time.sleep(random.uniform(0, 0.05))
        finally:
            lock.release()
    raise Unavailable(f"{path} is busy with other changes, and nothing was changed. Try again.")


def file_lock(agent_id: int, path: str) -> threading.Lock:
    return _file_locks.setdefault((agent_id, path), threading.Lock())


def needs_review(caller: Caller, path: str) -> bool:
    """Whether this caller's changes to the file become proposals, even if they did not ask for it."""
    return isinstance(caller, Task) and (path in IDENTITY_FILES or settings.require_review())


def require_match(path: str, digest: str | None, terms: Terms) -> None:
    if terms.if_match is not None and not _matches(terms.if_match, digest):
        raise PreconditionFailed(
            f"Someone {'changed' if digest else 'deleted'} {path} after you read it, so nothing was saved. "
            "Read it again and repeat your change."
        )
    if terms.if_none_match is not None and _matches(terms.if_none_match, digest):
        raise PreconditionFailed(
            f"{path} exists and you have not read it, so nothing was saved. Read it first, or edit it."
        )


def missing(path: str) -> NotFound:
    return NotFound(f"There is no file {path}. Paths are case-sensitive; list the workspace to see them.")


def _apply(
    connection: Connection,
    caller: Caller,
    agent: Agent,
    plan: Plan[Answer],
    terms: Terms,
    old: FileVersion | None,
    answer: Answer,
) -> Answer:
    content = plan.content
    if terms.hold is not None:
        held_files.hold_change(
            connection,
            caller,
            terms.hold,
            agent,
            (plan.action, plan.arguments),
            content,
            old,
            review=terms.review,
            is_conditional=bool(terms.if_match or terms.if_none_match),
        )
        return replace(answer, outcome="held", digest=content.digest)
    if terms.review or needs_review(caller, content.path):
        proposal = file_changes.propose(connection, caller, agent, plan.action, content, plan.arguments, old)
        is_rejected = proposal.status == "rejected"
        return replace(answer, outcome="rejected" if is_rejected else "proposed", proposal_id=proposal.id)
    reason = plan.arguments["sql"][:500] if plan.action == "sql" else None
    version = contents.commit(
        connection, caller, agent, content, plan.action, reason=reason, author=terms.author
    )
    assert version is not None
    answer = replace(answer, digest=content.digest, version=version.id)
    return replace(answer, outcome="deleted" if not content.digest else "updated" if old else "created")


def _matches(header: str, digest: str | None) -> bool:
    return digest is not None and preconditions.matches(header, digest)


def _earlier_answer(
    connection: Connection, agent: Agent, key: str | None, kind: type[Answer]
) -> Answer | None:
    earlier = file_records.earlier_answer(connection, agent, key) if key else None
    return kind(**json.loads(earlier)) if earlier else None
