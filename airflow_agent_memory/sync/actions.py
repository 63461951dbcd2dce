"""Pull, publish, discard, resolve and unattended sync. Each holds the lease and records its result."""

from __future__ import annotations

import json
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from itertools import islice
from typing import Literal

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput, NotConfigured
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.service.callers import Caller, Trusted
from airflow_agent_memory.sync import publishing, pulling, tracking
from airflow_agent_memory.sync.clone import Clone
from airflow_agent_memory.sync.remote import Remote
from airflow_agent_memory.sync.results import SyncResult, name_some, summarise
from airflow_agent_memory.sync.session import SyncSession

log = logging.getLogger(__name__)

_MAX_POLL_SECONDS = 10
_MAX_STRAYS = 100


def pull(caller: Caller, paths: Sequence[str] | None = None) -> SyncResult:
    """Merge Git's changes into live memory. With no paths: all files."""
    return _run(caller, "pull", lambda session: pulling.pull(session, paths))


def publish(caller: Caller, paths: Sequence[str] | None = None) -> SyncResult:
    """Pull, then commit and push live memory. Raises ``Conflict`` while any file has a conflict."""
    return _run(caller, "publish", lambda session: publishing.publish(session, paths))


def discard(caller: Caller, paths: Sequence[str] | None = None) -> SyncResult:
    """Reset live memory to Git. Memory that was never in Git is cleared only if its path is given."""

    def work(session: SyncSession) -> None:
        tracked = [
            item
            for item in session.select(None)
            if "base" in session.versions[item] or session.tree.entry(item)
        ]
        pulling.discard(session, tracked if paths is None else session.select(paths))
        if paths is None and (untracked := sorted(session.paths[i] for i in session.stamps.keys() - tracked)):
            session.notices.append(f"Not in Git, and so left alone: {name_some(untracked)}.")

    return _run(caller, "discard", work)


def resolve(
    caller: Caller,
    path: str,
    *,
    keep: Literal["live", "git"] | None = None,
    content: str | None = None,
    version: str | None = None,
    edited_from: str | None = None,
) -> SyncResult:
    """Resolve a file's conflict.

    :param keep: the side that wins where they clash. All other changes of both sides are kept.
    :param content: instead, the whole text that live memory gets.
    :param version: from the diff that the choice was made on.
    :param edited_from: the diff's ``merged``, if ``content`` began as that. Later changes are then kept.
    """
    service.require_access(caller, "PUT")
    if (keep is None) == (content is None):
        raise InvalidInput("Give either the side to keep (live or git), or the content.")
    if edited_from is not None and content is None:
        raise InvalidInput("The text that an edit began from needs the edited content too. Give both.")

    def work(session: SyncSession) -> None:
        pulling.resolve(session, session.select([path])[0], keep, content, version, edited_from)

    return _run(caller, "resolve", work)


def syncing_in_background() -> AbstractContextManager[None]:
    """Pull and publish at the configured interval, if there is one, during the ``with`` block."""
    try:
        interval = settings.git_sync_interval()
    except NotConfigured as error:  # A bad setting must not keep Airflow's API server from starting.
        log.warning("Memory is not synced with Git unattended. %s", error)
        interval = 0
    if not interval:
        return nullcontext()

    def sync_if_due(stop: threading.Event) -> None:
        caller = Trusted("git-sync")
        lease = service.Lease(caller, "unattended")
        if lease.take_if_due(timedelta(seconds=interval)):
            result = _run_under(lease, caller, lambda session: publishing.publish(session, None))
            log.log(logging.INFO if result.files else logging.DEBUG, "Git sync: %s", result.message)

    return repeating("sync", sync_if_due, every=min(interval, _MAX_POLL_SECONDS), failure="Git sync failed.")


def _run_under(lease: service.Lease, caller: Caller, work: Callable[[SyncSession], None]) -> SyncResult:
    with lease.held():
        session = SyncSession(caller, lease, Clone(Remote()))
        if lease.follows_interruption:
            session.notices.append("The sync before this one was interrupted; nothing was lost.")
        tracking.catch_up(session)
        with lease.transaction() as records:  # For the status, which does not run git.
            records.ledger.update(strays=json.dumps(dict(islice(session.tree.strays.items(), _MAX_STRAYS))))
        try:
            work(session)
        except AgentMemoryError as error:
            if changed := [file for file in session.results.values() if not file.is_left_out]:
                already = " ".join(summarise(changed) + session.notices)
                raise type(error)(f"{error} These changes were made first. {already}") from error
            raise
        if session.head is None and session.published is None:
            session.notices.append(f"Git has no branch {settings.git_branch()!r} yet; a publish creates it.")
        files = list(session.results.values())
        lease.is_incomplete = any(file.is_left_out for file in files)
        sentences = summarise(files) or ["No file changed."]
        if files and lease.action == "publish" and session.published is None:
            sentences.insert(0, "Nothing was published.")
        lease.message = " ".join(sentences + session.notices)
    commit = session.published or session.head
    return SyncResult(lease.message, commit, files, "incomplete" if lease.is_incomplete else "succeeded")


def _run(caller: Caller, action: str, work: Callable[[SyncSession], None]) -> SyncResult:
    service.require_access(caller, "PUT")
    Remote()  # Raises for bad settings before waiting for the lease or recording a sync.
    lease = service.Lease(caller, action)
    lease.take()
    return _run_under(lease, caller, work)
