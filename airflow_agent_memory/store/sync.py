"""What Git sync remembers between runs."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.git_paths import Item, item_at, path_of
from airflow_agent_memory.store.database import Connection, insert_if_absent
from airflow_agent_memory.store.tables.sync import state, version

#: base: the version that live memory and Git last had in common.
#: sending: live memory as it went into a commit whose push is not known to have arrived.
#: sent: live memory as it went to the review branch.
#: seen: notes that went to Git but are not in the base. Its outline is their fingerprints.
#: refused, conflict: a version in Git that a pull did not take.
#: unpulled: a version in Git that was fetched, but that no pull has come to.
Role = Literal["base", "sending", "sent", "seen", "refused", "conflict", "unpulled"]
UNTAKEN: tuple[Role, ...] = ("refused", "conflict", "unpulled")
#: The digest of a refused file that someone chose to overwrite. No content has it.
UNREAD = "unread"


@dataclass(frozen=True)
class SyncState:
    #: A hash of the repository, branch and folder that the versions belong to.
    target: str | None = None
    #: The branch's commit at the last fetch.
    head: str | None = None
    #: The ids, in their commit messages, of the publishes behind the roles of the same names.
    sending: str | None = None
    sent: str | None = None
    #: The review branch's commit when it was found merged. Git has no record of a squash.
    merged_tip: str | None = None
    holder: str | None = None
    lease_until: datetime | None = None
    unattended_at: datetime | None = None
    last_action: str | None = None
    last_user: str | None = None
    last_at: datetime | None = None
    #: None until that sync ends.
    last_ok: bool | None = None
    last_message: str | None = None
    #: Whether that sync left a file refused or in conflict.
    last_incomplete: bool | None = None
    #: As a JSON object, the misnamed files that the last fetch found, each with why it is skipped.
    strays: str | None = None

    def is_leased(self, now: datetime) -> bool:
        return self.holder is not None and self.lease_until is not None and now < self.lease_until


@dataclass(frozen=True)
class Version:
    path: str
    blob_id: str | None = None
    #: Of the content, whatever its line endings. Empty for no content.
    digest: str = ""
    #: Live memory had this content for as long as it has this stamp.
    stamp: str | None = None
    problem: str | None = None


_STATE = sa.select(*(state.c[field.name] for field in fields(SyncState)))
_VERSIONS = sa.select(version.c.role, *(version.c[field.name] for field in fields(Version)))


class Ledger:
    """The sync tables, on one connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def state(self) -> SyncState:
        row = self._connection.execute(_STATE).first()
        return SyncState(*row) if row else SyncState()

    def lock(self) -> SyncState:
        row = self._connection.execute(_STATE.with_for_update()).first()
        if row is None:
            insert_if_absent(self._connection, state, {"id": 1})
            row = self._connection.execute(_STATE.with_for_update()).one()
        return SyncState(*row)

    def update(self, **values: Any) -> None:
        self._connection.execute(state.update(), values)

    def versions(self, in_git: Mapping[Item, str]) -> defaultdict[Item, dict[Role, Version]]:
        """An erased path is found again among those ``in_git``, so that its file counts as deleted."""
        found: defaultdict[Item, dict[Role, Version]] = defaultdict(dict)
        rows = self._connection.execute(_VERSIONS.add_columns(version.c.item)).all()
        by_key = {} if all(row.path for row in rows) else {_key(item): path for item, path in in_git.items()}
        for role, stored_path, *values, key in rows:
            path = stored_path or by_key.get(key, "")
            if item := item_at(path):
                found[item][role] = Version(path, *values)
        return found

    def outline(self, item: Item, role: Role) -> str:
        return self._connection.scalar(sa.select(version.c.outline).where(_rows(item, role))) or ""

    def put(self, item: Item, role: Role, value: Version, outline: str = "") -> None:
        self.drop(item, role)
        row = {"item": _key(item), "role": role, "outline": outline, **asdict(value)}
        self._connection.execute(version.insert(), row)

    def drop(self, item: Item, *roles: Role) -> None:
        self._connection.execute(version.delete().where(_rows(item, *roles)))

    def promote(self, item: Item, role: Role, to: Role) -> None:
        self.drop(item, to)
        self._connection.execute(version.update().where(_rows(item, role)), {"role": to})


def _key(item: Item) -> str:
    return hashlib.sha256(path_of(item).encode()).hexdigest()


def _rows(item: Item, *roles: Role) -> sa.ColumnElement[bool]:
    return (version.c.item == _key(item)) & version.c.role.in_(roles)
