"""The state of one sync: Git's files, live memory, and the base versions for merging them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.git_paths import NOTES_FILE, ROOT, AgentFile, Item, item_at
from airflow_agent_memory.core.notes import markdown, outline
from airflow_agent_memory.core.notes.merge import Clash
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.sync import Records, Role, Version
from airflow_agent_memory.sync.clone import Clone
from airflow_agent_memory.sync.content import SyncedContent, combine, is_markdown
from airflow_agent_memory.sync.results import FileResult
from airflow_agent_memory.sync.tree import Tree, assign_paths


class Snapshot:
    """Every file that Git at one commit, live memory or the ledger knows of."""

    def __init__(self, clone: Clone, head: str | None) -> None:
        self.clone = clone
        self.head = head
        self.tree = Tree(clone, head)
        self.reload()

    def reload(self) -> None:
        with service.reading() as records:
            self.state = records.ledger.state()
            self.versions = records.ledger.versions(self.tree.paths)
            self.stamps = records.live.stamps()
        known = {item: version.path for item, roles in self.versions.items() for version in roles.values()}
        self.paths = assign_paths(self.stamps, known | self.tree.paths)

    def select(self, paths: Sequence[str] | None) -> list[Item]:
        if paths is None:
            return sorted(self.paths, key=self.paths.__getitem__)
        return list(dict.fromkeys(map(self._item_at, paths)))

    def having(self, role: Role) -> list[Item]:
        return [item for item, versions in self.versions.items() if role in versions]

    def has_moved_in_git(self, item: Item) -> bool:
        base = self.versions[item].get("base")
        return self.tree.blob_id(item) != (base.blob_id if base else None)

    def is_unchanged(self, item: Item) -> bool:
        """Whether neither side has been written to since they were the same. It reads no content."""
        base = self.versions[item].get("base")
        now = (self.stamps.get(item, ""), self.tree.blob_id(item))
        return base is not None and (base.stamp, base.blob_id) == now

    def in_git(self, item: Item) -> SyncedContent:
        return self.tree.read(item, self.paths[item])

    def recall(self, records: Records, item: Item, role: Role, *at_hand: SyncedContent) -> SyncedContent:
        """A recorded version's content: from ``at_hand``, from the clone, or rebuilt from its outline."""
        version = self.versions[item].get(role)
        if version is None:
            return SyncedContent()
        for content in (SyncedContent(), *at_hand):
            if content.digest == version.digest:
                return content
        if version.blob_id and version.digest != service.UNREAD and self.clone.has(version.blob_id):
            content = SyncedContent.of(item, self.clone.read(version.blob_id))
            if content.digest == version.digest:
                return content
        if not is_markdown(item):
            return SyncedContent(version.digest, None, None)
        texts = [content.text or "" for content in at_hand]
        text = outline.fill(records.ledger.outline(item, role), texts, partial(records.live.past_notes, item))
        return SyncedContent(version.digest, text.encode(), text)

    def merge(
        self, records: Records, item: Item, live: SyncedContent, git: SyncedContent, prefer_git: bool = False
    ) -> tuple[SyncedContent, tuple[Clash, ...]]:
        """Merge Git's version into the live one, and return the result with its conflicts."""
        base = self.recall(records, item, "base", live, git)
        offered = self._without_withdrawn(records, item, live, git)
        return combine(item, base, live, offered, "theirs" if prefer_git else "ours")

    def _without_withdrawn(
        self, records: Records, item: Item, live: SyncedContent, git: SyncedContent
    ) -> SyncedContent:
        """Git's version without the notes that were published and then forgotten, so they do not return."""
        if not isinstance(item, Scope) or not self.versions[item].keys() & {"seen", "sent"}:
            return git
        ledger = records.ledger
        withdrawn = set(ledger.outline(item, "seen").split()) | outline.notes_in(ledger.outline(item, "sent"))
        withdrawn -= outline.notes_in(ledger.outline(item, "base") + live.outline(item))
        blocks = markdown.split(git.text or "")
        kept = (
            block.raw for block in blocks if not block.is_note or fingerprint(block.text) not in withdrawn
        )
        return SyncedContent.of(item, markdown.join(kept).encode())

    def _item_at(self, path: str) -> Item:
        item = item_at(path)
        if item is None or item not in self.paths:
            if path in self.tree.strays:
                raise InvalidInput(self.tree.strays[path])
            raise NotFound(
                f"{path[:200]!r} is neither in Git nor in live memory. Give a path as the sync status lists "
                f"it, such as {ROOT}/{NOTES_FILE}."
            )
        return item


class SyncSession(Snapshot):
    """A snapshot that holds the lease, and so may write."""

    def __init__(self, caller: Caller, lease: service.Lease, clone: Clone) -> None:
        self.caller = caller
        self.lease = lease
        self.notices: list[str] = []
        self.results: dict[tuple[str, str], FileResult] = {}
        self.published: str | None = None
        head, self.review_tip = clone.fetch()
        super().__init__(clone, head)

    def fetch(self) -> None:
        self.head, self.review_tip = self.clone.fetch()
        self.tree = Tree(self.clone, self.head)
        self.reload()

    def report(self, result: FileResult) -> None:
        self.results[result.path, result.outcome] = result

    def take(
        self, records: Records, item: Item, live: SyncedContent, wanted: SyncedContent, action: str
    ) -> bool:
        """Write ``wanted`` to the locked live file. Returns whether that changed it."""
        if wanted.digest == live.digest:
            return False
        reason = f"At commit {self.head[:12]}" if self.head else None
        data, path = wanted.in_style_of(item, live), self.paths[item]
        if not isinstance(item, AgentFile) or records.live.has_agent(item.agent):
            records.live.write(self.caller, item, data, path, action, reason)
        elif self._was_synced(item.agent):
            # Git does not hold which DAGs the deleted agent admitted, and every DAG may be too many.
            records.live.write(self.caller, item, data, path, action, reason, admitted_dags=[])
            self.notices.append(
                f"The deleted agent {item.agent!r} is back, and admits no DAG until you admit some."
            )
        else:
            records.live.write(self.caller, item, data, path, action, reason)
            self.notices.append(f"The new agent {item.agent!r} admits every DAG until you narrow it.")
        return True

    def _was_synced(self, agent: str) -> bool:
        return any(
            isinstance(item, AgentFile) and item.agent == agent and versions.keys() - set(service.UNTAKEN)
            for item, versions in self.versions.items()
        )

    def settle(self, records: Records, item: Item, git: SyncedContent, live: SyncedContent) -> None:
        """Record Git's version as the new merge base. ``live`` is the locked file's new content."""
        ledger, path = records.ledger, self.paths[item]
        if "sent" in self.versions[item]:
            # The pull request will be merged on top of this version, so rebase the sent version onto it.
            base, sent = (self.recall(records, item, role, live, git) for role in ("base", "sent"))
            moved, _ = combine(item, base, sent, git, "theirs")
            if moved.digest != sent.digest:
                blob_id = None if moved.data is None else self.clone.write(moved.data)
                ledger.put(item, "sent", Version(path, blob_id, moved.digest), moved.outline(item))
        else:
            ledger.drop(item, "seen")
        ledger.drop(item, "base", *service.UNTAKEN)
        if blob_id := self.tree.blob_id(item):
            version = Version(path, blob_id, git.digest)
            if live.digest == git.digest:
                version = replace(version, stamp=records.live.stamp(item))
            ledger.put(item, "base", version, git.outline(item))
