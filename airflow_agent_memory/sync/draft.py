"""The next commit. Its files are the branch's, with what waits on the review branch laid over them."""

from __future__ import annotations

from airflow_agent_memory.core.errors import Conflict
from airflow_agent_memory.core.git_paths import Item
from airflow_agent_memory.sync import tracking
from airflow_agent_memory.sync.clone import FILE_MODE, Entry
from airflow_agent_memory.sync.content import Content, combine
from airflow_agent_memory.sync.session import Session
from airflow_agent_memory.sync.tree import Tree


class Draft:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._clone = clone = session.clone
        self._changes: dict[str, Entry | None] = {}
        tip = session.review_tip
        self._tip = tip if tip and not clone.is_ancestor(tip, session.head) else None
        self._fork_point = tracking.fork_point(session) if self._tip else None
        self._review, self._fork = Tree(clone, self._tip), Tree(clone, self._fork_point)

    def path(self, item: Item) -> str:
        return self._session.tree.paths.get(item) or self._review.paths.get(item) or self._session.paths[item]

    def current(self, item: Item) -> Content:
        """The file before live memory is put into it."""
        branch, path = self._session.tree, self.path(item)
        if self._review.blob_id(item) in (self._fork.blob_id(item), branch.blob_id(item)):
            return branch.read(item, path)
        was, waiting, merged = (tree.read(item, path) for tree in (self._fork, self._review, branch))
        return combine(item, was, waiting, merged, "theirs")[0]

    def put(self, item: Item, data: bytes | None) -> None:
        old = self._session.tree.entry(item)
        entry = None if data is None else Entry(old.mode if old else FILE_MODE, self._clone.write(data))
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
