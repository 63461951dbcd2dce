"""Pull, publish, discard and resolve, each under the lease and with its result recorded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.sync import publishing, pulling, tracking
from airflow_agent_memory.sync.clone import Clone
from airflow_agent_memory.sync.remote import Remote
from airflow_agent_memory.sync.results import SyncResult, summarise
from airflow_agent_memory.sync.session import Session


def pull(caller: Caller, paths: Sequence[str] | None = None) -> SyncResult:
    """Merge Git's changes into live memory. With no paths: all files."""
    return _run(caller, "pull", lambda session: pulling.pull(session, paths))


def publish(caller: Caller, paths: Sequence[str] | None = None) -> SyncResult:
    """Pull, then commit and push live memory. Raises ``Conflict`` while a conflict stands in any file."""
    return _run(caller, "publish", lambda session: publishing.publish(session, paths))


def discard(caller: Caller, paths: Sequence[str] | None = None) -> SyncResult:
    """Make live memory what Git has. Memory that was never in Git is cleared only if its path is given."""

    def work(session: Session) -> None:
        tracked = [
            item
            for item in session.select(None)
            if "base" in session.versions[item] or session.tree.entry(item)
        ]
        pulling.discard(session, tracked if paths is None else session.select(paths))

    return _run(caller, "discard", work)


def resolve(
    caller: Caller,
    path: str,
    *,
    keep: Literal["live", "git"] | None = None,
    content: str | None = None,
    version: str | None = None,
) -> SyncResult:
    """Settle a file's conflict.

    :param keep: the side that wins where they clash. All other changes of both sides are kept.
    :param content: instead, the whole text that live memory gets.
    :param version: from the diff that the choice was made on.
    """
    service.require_access(caller, "PUT")
    if (keep is None) == (content is None):
        raise InvalidInput("Give either the side to keep (live or git), or the content.")

    def work(session: Session) -> None:
        pulling.resolve(session, session.select([path])[0], keep, content, version)

    return _run(caller, "resolve", work)


def run_under(lease: service.Lease, caller: Caller, work: Callable[[Session], None]) -> SyncResult:
    with lease.held():
        session = Session(caller, lease, Clone(Remote()))
        if lease.follows_interruption:
            session.notices.append("The sync before this one was interrupted; nothing was lost.")
        tracking.catch_up(session)
        work(session)
        if session.head is None and session.published is None:
            session.notices.append(f"Git has no branch {settings.git_branch()!r} yet; a publish creates it.")
        files = list(session.results.values())
        lease.message = " ".join((summarise(files) or ["No file changed."]) + session.notices)
    return SyncResult(lease.message, session.published or session.head, files)


def _run(caller: Caller, action: str, work: Callable[[Session], None]) -> SyncResult:
    service.require_access(caller, "PUT")
    Remote()  # Say what is not configured without waiting for the lease, or recording a sync.
    lease = service.Lease(caller, action)
    lease.take()
    return run_under(lease, caller, work)
