"""Publish: commit live memory and push it."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded, Unavailable
from airflow_agent_memory.core.git_paths import Item
from airflow_agent_memory.core.notes import outline
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.service.sync import Role, Version
from airflow_agent_memory.sync import message, pulling, tracking
from airflow_agent_memory.sync.clone import FILE_MODE, TreeEntry
from airflow_agent_memory.sync.content import SyncedContent, combine
from airflow_agent_memory.sync.results import FileResult, name_some
from airflow_agent_memory.sync.session import SyncSession
from airflow_agent_memory.sync.tree import Tree

_ATTEMPTS = 5


@dataclass(frozen=True)
class _StagedFile:
    item: Item
    version: Version
    outline: str
    description: message.ChangedFile


class CommitBuilder:
    """The next commit: the files of the branch, plus the unmerged changes of the review branch."""

    def __init__(self, session: SyncSession) -> None:
        self._session = session
        self._clone = clone = session.clone
        self._changes: dict[str, TreeEntry | None] = {}
        tip = session.review_tip
        self._tip = tip if tip and not clone.is_ancestor(tip, session.head) else None
        self._fork_point = tracking.fork_point(session) if self._tip else None
        self._review, self._fork = Tree(clone, self._tip), Tree(clone, self._fork_point)

    def path(self, item: Item) -> str:
        return self._session.tree.paths.get(item) or self._review.paths.get(item) or self._session.paths[item]

    def current(self, item: Item) -> SyncedContent:
        """The file's content in Git, including unmerged changes on the review branch."""
        branch, path = self._session.tree, self.path(item)
        if self._review.blob_id(item) in (self._fork.blob_id(item), branch.blob_id(item)):
            return branch.read(item, path)
        was, waiting, merged = (tree.read(item, path) for tree in (self._fork, self._review, branch))
        return combine(item, was, waiting, merged, "theirs")[0]

    def put(self, item: Item, data: bytes | None) -> None:
        old = self._session.tree.entry(item)
        entry = None if data is None else TreeEntry(old.mode if old else FILE_MODE, self._clone.write(data))
        self._changes[self._clone.remote.folder + self.path(item)] = entry

    def commit(self, message: str) -> str:
        """If the branch has moved, this merges it in, so that the pull request shows only what is new."""
        head, tip = self._session.head, self._tip
        parents = [head] if head else []
        if tip:
            parents = [tip] if head and self._clone.is_ancestor(head, tip) else [tip, *parents]
            self._carry_over(tip, head)
        return self._clone.commit(head, self._changes, parents, message)

    def _carry_over(self, tip: str, head: str | None) -> None:
        remote = self._clone.remote
        trees = (self._review, self._session.tree)
        items = {remote.folder + path: item for tree in trees for item, path in tree.paths.items()}
        merged = self._clone.changes(self._fork_point, head) if head else {}
        for path, entry in self._clone.changes(self._fork_point, tip).items():
            if path in self._changes:
                continue
            if merged.get(path, entry) == entry:
                self._changes[path] = entry
            elif path in items:
                self.put(items[path], self.current(items[path]).data)
            else:
                raise Conflict(
                    f"{remote.review_branch} and {remote.branch} have both changed {path!r}, which is not "
                    f"memory. Merge {remote.branch} into {remote.review_branch}, then publish again."
                )


def publish(session: SyncSession, paths: Sequence[str] | None) -> None:
    """Pull first, so that the commit is on top of the remote and undoes nobody's change."""
    remote = session.clone.remote
    for _ in range(_ATTEMPTS):
        items = session.select(paths)
        pulling.pull(session, paths)
        if conflicts := sorted(session.paths[item] for item in session.having("conflict")):
            raise Conflict(
                f"Nothing was published, because a conflict stands in {name_some(conflicts)}. See its diff, "
                "and settle it by keeping a side or giving the text."
            )
        draft = CommitBuilder(session)
        offers = [
            offer for item in items if item in session.paths and (offer := _stage(session, draft, item))
        ]
        if not offers or _push(session, draft, offers):
            return
        session.fetch()
        tracking.catch_up(session)
    raise Unavailable(
        f"{remote.review_branch or remote.branch} moved {_ATTEMPTS} times while this was being published. "
        "Nothing was lost. Try again."
    )


def _stage(session: SyncSession, draft: CommitBuilder, item: Item) -> _StagedFile | None:
    """Add the live file to the next commit, if Git does not have it yet."""
    versions, path = session.versions[item], draft.path(item)
    role: Role = "sent" if "sent" in versions else "base"
    last = versions.get(role, Version(path))
    if "refused" in versions or last.stamp == session.stamps.get(item, ""):
        return None
    with service.reading() as records:
        stamp = records.live.stamp(item)
        live = SyncedContent.of(item, records.live.read(item))
        if live.digest == last.digest:
            return None
        before = session.recall(records, item, role, live)
        shape = live.outline(item)
        old, new = outline.notes_in(records.ledger.outline(item, role)), outline.notes_in(shape)
        edits = records.live.edits(item, new - old, old - new)
    try:
        current = before if last.digest == service.UNREAD else draft.current(item)
    except (InvalidInput, LimitExceeded) as error:
        session.report(FileResult(path, "refused", f"On the review branch, {error}"))
        return None
    if before.digest != current.digest:
        with service.reading() as records:
            before = session.recall(records, item, role, live, current)
    wanted, clashes = combine(item, before, live, current)
    if clashes:
        problem = (
            f"{path} was changed in the same place here and on the review branch, so it was not published. "
            "Merge the pull request and settle the conflict, or delete that branch."
        )
        session.report(FileResult(path, "refused", problem))
        return None
    draft.put(item, wanted.in_style_of(item, current))
    own = live.in_style_of(item, current)
    version = Version(path, None if own is None else session.clone.write(own), live.digest, stamp)
    verb = "Delete" if own is None else "Update" if last.digest else "Add"
    return _StagedFile(item, version, shape, message.ChangedFile(verb, path, edits))


def _push(session: SyncSession, draft: CommitBuilder, offers: Sequence[_StagedFile]) -> bool:
    clone, review_branch = session.clone, session.clone.remote.review_branch
    publish_id = secrets.token_hex(16)
    text = message.compose([offer.description for offer in offers], session.caller.author, publish_id)
    commit = draft.commit(text)
    with session.lease.transaction() as records:
        for offer in offers:
            records.ledger.put(offer.item, "sending", offer.version, offer.outline)
        records.ledger.update(sending=publish_id)
    branch, expected = (
        (review_branch, session.review_tip) if review_branch else (clone.remote.branch, session.head)
    )
    if not clone.push(commit, branch, expected):
        return False

    session.reload()
    tracking.record_push(session, arrived=True)
    if review_branch:
        session.notices.append(
            f"Open or update a pull request from {review_branch} to {clone.remote.branch}."
        )
    else:
        tracking.record_merge(session, commit)
    with session.lease.transaction() as records:
        records.audit(session.caller, "sync_publish", commit=commit, branch=branch, files=len(offers))
    session.published = commit
    for offer in offers:
        session.report(FileResult(offer.version.path, "published"))
    return True
