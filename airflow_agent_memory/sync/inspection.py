"""Read-only sync operations: each file's status, and its diff."""

from __future__ import annotations

import difflib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded, NotConfigured
from airflow_agent_memory.core.git_paths import AgentFile, Item, item_at
from airflow_agent_memory.core.notes import outline
from airflow_agent_memory.core.notes.merge import Clash
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import clock
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.sync import Records, Role, SyncState, Version
from airflow_agent_memory.sync.clone import Clone
from airflow_agent_memory.sync.content import SyncedContent, combine_edit
from airflow_agent_memory.sync.pulling import version_of
from airflow_agent_memory.sync.remote import Remote
from airflow_agent_memory.sync.results import (
    FileDiff,
    FileResult,
    FileStatus,
    LastSync,
    NoteConflict,
    Status,
    SyncStatus,
)
from airflow_agent_memory.sync.session import Snapshot

_STATUSES: tuple[Status, ...] = ("conflict", "modified", "untracked", "missing", "synced")


def status(caller: Caller, limit: int = 100, offset: int = 0) -> SyncStatus:
    """Compare live memory with Git as of the last sync, without running git. Problems come first."""
    service.require_access(caller, "GET")
    counts = dict.fromkeys(_STATUSES, 0)
    try:
        remote = Remote()
    except NotConfigured as error:
        return SyncStatus(False, str(error), None, None, None, None, 0, None, None, counts, [], 0)
    snapshot = _snapshot(Clone(remote), None)
    with service.reading() as records:
        found = (_file_status(snapshot, records, item) for item in snapshot.select(None))
        files = sorted(filter(None, found), key=lambda file: (not file.problem, _STATUSES.index(file.status)))
    is_same_target = snapshot.state.target == remote.target
    strays = json.loads(snapshot.state.strays or "{}") if is_same_target else {}
    return SyncStatus(
        configured=True,
        message=None,
        url=remote.url,
        branch=remote.branch,
        review_branch=remote.review_branch,
        path=remote.folder.removesuffix("/"),
        interval=settings.git_sync_interval(),
        commit=snapshot.state.head if is_same_target else None,
        last_sync=_last_sync(snapshot.state),
        counts=counts | Counter(file.status for file in files),
        files=files[offset : offset + limit],
        total_entries=len(files),
        skipped=[FileResult(path, "refused", problem) for path, problem in strays.items()],
    )


def diff(caller: Caller, path: str) -> FileDiff:
    """Compare one live file with Git's version as of the last sync."""
    service.require_access(caller, "GET")
    clone = Clone(Remote())
    with service.reading() as records:
        state = records.ledger.state()
    head = state.head if state.target == clone.remote.target else None
    if not clone.has(head):
        latest, _ = clone.fetch()
        head = head if clone.has(head) else latest
    snapshot = _snapshot(clone, head)
    (item,) = snapshot.select([path])
    path, git, merged, problem = snapshot.paths[item], None, None, None
    clashes: tuple[Clash, ...] = ()
    try:
        git = snapshot.in_git(item)
    except (InvalidInput, LimitExceeded) as error:
        problem = str(error)
    with service.reading() as records:
        live = SyncedContent.of(item, records.live.read(item))
        file = _file_status(snapshot, records, item)
        if git and "conflict" in snapshot.versions[item]:
            merged, clashes = snapshot.merge(records, item, live, git)
    return FileDiff(
        path=path,
        status=file.status if file else "missing" if snapshot.tree.blob_id(item) else "synced",
        diff=_unified(path, git, live) if git else "",
        live=str(live),
        git=str(git) if git else None,
        conflicts=[
            NoteConflict("" if outline.is_placeholder(clash.base) else clash.base, clash.ours, clash.theirs)
            for clash in clashes
        ],
        merged=merged.text if merged else None,
        problem=problem or (file.problem if file else None),
        version=version_of(live, snapshot.tree.blob_id(item)),
    )


def merge_edit(
    file: FileDiff, before: str, edited: str, prefer: Literal["ours", "theirs"]
) -> tuple[str, tuple[Clash, ...]]:
    """Apply to the diff's ``merged`` text what an editor changed in an earlier one."""
    item = item_at(file.path)
    if item is None or file.merged is None:
        raise Conflict(f"{file.path} has no conflict to settle any more. Look at its status again.")
    base, ours, theirs = (SyncedContent.of(item, text.encode()) for text in (before, edited, file.merged))
    merged, clashes = combine_edit(item, base, ours, theirs, prefer)
    return str(merged), clashes


def _snapshot(clone: Clone, head: str | None) -> Snapshot:
    snapshot = Snapshot(clone, head)
    if snapshot.state.target != clone.remote.target:
        snapshot.versions.clear()  # They are another repository's, and the next sync will drop them.
    return snapshot


def _file_status(snapshot: Snapshot, records: Records, item: Item) -> FileStatus | None:
    versions = snapshot.versions[item]
    digest = _live_digest(records, item, versions, snapshot.stamps.get(item))
    base = versions["base"].digest if "base" in versions else ""
    untaken = next((versions[role] for role in service.UNTAKEN if role in versions), None)
    in_review = "sent" in versions and digest == versions["sent"].digest != base
    status: Status
    if "conflict" in versions:
        status = "conflict"
    elif not digest:
        if not (base or untaken or in_review):
            return None
        status = "missing"
    elif untaken or base:
        status = "synced" if digest == base and not untaken else "modified"
    else:
        status = "untracked"
    path, problem = snapshot.paths[item], untaken.problem if untaken else None
    if isinstance(item, AgentFile):
        return FileStatus(GLOBAL, path, status, item.agent, in_review, problem)
    return FileStatus(item, path, status, None, in_review, problem)


def _live_digest(records: Records, item: Item, versions: Mapping[Role, Version], stamp: str | None) -> str:
    if stamp is None:
        return ""
    known = next((version.digest for version in versions.values() if version.stamp == stamp), None)
    return known or SyncedContent.of(item, records.live.read(item)).digest


def _last_sync(state: SyncState) -> LastSync | None:
    if state.last_action is None or state.last_at is None:
        return None
    begun = (state.last_action, state.last_user, state.last_at)
    if state.last_ok is not None:
        message = state.last_message or ""
        if not state.last_ok:
            return LastSync(*begun, "failed", message)
        return LastSync(*begun, "incomplete" if state.last_incomplete else "succeeded", message)
    if state.is_leased(clock.now()):
        return LastSync(*begun, "running", "")
    return LastSync(*begun, "interrupted", "Its process ended midway. Nothing was lost; sync again.")


def _unified(path: str, git: SyncedContent, live: SyncedContent) -> str:
    if git.digest == live.digest:
        return ""
    if git.text is None or live.text is None:
        return f"Binary files git/{path} and live/{path} differ\n"
    old, new = (text.rstrip().split("\n") if text else [] for text in (git.text, live.text))
    return "".join(
        f"{line}\n" for line in difflib.unified_diff(old, new, f"git/{path}", f"live/{path}", lineterm="")
    )
