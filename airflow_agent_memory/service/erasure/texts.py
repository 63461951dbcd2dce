"""Erases a text from the rows of a table, a few rows in each transaction."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.git_paths import AgentFile, item_at
from airflow_agent_memory.core.importing.edits import digest
from airflow_agent_memory.core.notes.entry import NEVER, EntryChanges
from airflow_agent_memory.core.notes.markdown_syntax import marker_of
from airflow_agent_memory.core.notes.note import has_expired
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.erasure.locations import Locator
from airflow_agent_memory.service.erasure.receipt import Findings
from airflow_agent_memory.service.notes import commits
from airflow_agent_memory.store import agents, airflow_tables, archive, database, scopes
from airflow_agent_memory.store.erasure import notes, rows
from airflow_agent_memory.store.erasure.columns import AGENTS, AUDIT_LOG, ENTRIES, IMPORTS, SearchedTable
from airflow_agent_memory.store.erasure.rows import Row
from airflow_agent_memory.store.scopes import ScopeState

_ROWS_AT_ONCE = 100
_ERASE_EVENT = "agent_memory.erase"


class TextErasure:
    """:param key: The key that is erased whole, so that what it holds is not listed again."""

    def __init__(self, caller: Caller, findings: Findings, key: str | None) -> None:
        self._caller, self._findings, self._key = caller, findings, key
        self._eraser, self._locator = findings.eraser, Locator()
        self._revised: set[int] = set()
        with database.reading() as connection:
            self._active_dags = airflow_tables.active_dags(connection)
            self._last_event = rows.last_id(connection, AUDIT_LOG)

    def erase_in(self, source: SearchedTable) -> None:
        if not (columns := source.searched):
            return
        may_be_in = self._eraser.phrase.may_be_in
        for page in rows.pages(source):
            likely = (row for row in page if may_be_in(" ".join([row[name] or "" for name in columns])))
            found = [(row, changes) for row in likely if (changes := self._changes(source, row))]
            self._report(source, found)
            if not self._findings.dry_run:
                for batch in database.batches((row for row, _ in found), _ROWS_AT_ONCE):
                    self._rewrite(source, batch)

    def _changes(self, source: SearchedTable, row: Row) -> dict[str, Any]:
        return {
            name: new
            for name in source.searched
            if (old := row[name])
            and self._eraser.phrase.may_be_in(old)
            and (new := self._erased(source, row, name)) != old
        }

    def _erased(self, source: SearchedTable, row: Row, name: str) -> str:
        eraser, old = self._eraser, str(row[name])
        match source.holds[name]:
            case "prose" if source is ENTRIES and name == "raw":
                marker = marker_of(old.splitlines()[0])  # A step's number is not a part of its text.
                return marker + eraser.prose(old.removeprefix(marker))
            case "prose":
                return eraser.prose(old)
            case "json" | "users_json" as holds:
                return eraser.json(old, is_users=holds == "users_json")
            case "steps":
                return eraser.steps(old)
            case "git_path":
                return "" if any(map(eraser.phrase.is_in, _names_in(old))) else old
            case "name" if source is AUDIT_LOG and row["event"] == _ERASE_EVENT:
                advice = "It is who ran an erase, which stays on record."
                return self._left(old, "in the audit log", advice)
            case "name":
                return eraser.name(old, getattr(source.table.c[name].type, "length", None))
            case "author_dag" if old not in self._active_dags:
                return eraser.name(old, getattr(source.table.c[name].type, "length", None))
        return self._left(
            old,
            "of a DAG, team, agent or shared memory",
            "DAGs refer to it, so it stays. Rename the DAG and `move` its memory, or delete the agent or "
            "shared memory, and erase again.",
        )

    def _left(self, name: str, whose: str, advice: str) -> str:
        if excerpt := self._eraser.excerpt(name):
            self._findings.leave(f"The name {excerpt} {whose}", advice)
        return name

    def _report(self, source: SearchedTable, found: Sequence[tuple[Row, dict[str, Any]]]) -> None:
        live: set[str] = set()
        if source is ENTRIES and found:
            with database.reading() as connection:
                live = notes.live_ids(connection, {row["note_id"] for row, _ in found})
        for row, changes in found:
            where, key = self._locator.locate(source, row)
            is_own_event = source is AUDIT_LOG and row["id"] > self._last_event
            if is_own_event or (key is not None and key == self._key):
                continue
            kind = _kind_of_entry(row, live) if source is ENTRIES else source.kind
            if source is AGENTS and "partition_key" in changes:
                kind = "key"
            elif changes.keys() == {"evidence_quote"}:
                kind = "evidence"
            excerpts = filter(None, (self._eraser.excerpt(row[name]) for name in changes))
            self._findings.add(kind, where, _id_of(source, row), next(excerpts, None))

    def _rewrite(self, source: SearchedTable, seen: Sequence[Row]) -> None:
        if source is ENTRIES:
            by_scope = defaultdict(list)
            for row in seen:
                by_scope[row["scope_id"]].append(row)
            for scope_id, some in by_scope.items():
                self._rewrite_entries(scope_id, some)
            return
        with database.writing() as connection:
            for row in rows.locked(connection, source, seen):
                if changes := self._changes(source, row):
                    rows.update(connection, source, row, changes | _hashes(source, row, changes))

    def _rewrite_entries(self, scope_id: int, seen: Sequence[Row]) -> None:
        with database.writing() as connection:
            # The scope is found by its id alone.
            if (state := scopes.lock_again(connection, ScopeState(GLOBAL, scope_id))) is None:
                return
            growth = 0
            for row in rows.locked(connection, ENTRIES, seen):
                if changes := self._changes(ENTRIES, row):
                    rows.update(connection, ENTRIES, row, changes | _hashes(ENTRIES, row, changes))
                    if row["removed_revision"] == NEVER and "raw" in changes:
                        growth += len(changes["raw"].encode()) - len(row["raw"].encode())
            notes.drop_vectors(connection, [row["version"] for row in seen])
            scopes.update(connection, state, size=state.size + growth)
            scopes.invalidate_indexes(connection, state)
            # A new revision changes the ETag, so that an editor that was open cannot save the text back.
            if scope_id not in self._revised and state.scope.dag_id != archive.STAGING_DAG:
                state = scopes.lock(connection, state.scope)
                commits.commit(connection, self._caller, state, "erase", EntryChanges(), even_if_empty=True)
        self._revised.add(scope_id)


def _hashes(source: SearchedTable, row: Row, changes: Row) -> dict[str, str]:
    """The columns that are computed from those that change."""
    if source is ENTRIES and "text" in changes:
        return {"fingerprint": fingerprint(changes["text"])}
    if source is AGENTS and "partition_key" in changes:
        return {"name": agents.row_name(row["partition_of"], changes["partition_key"])}
    if source is IMPORTS:
        return {"item": digest(changes["path"])}
    return {}


def _names_in(git_path: str) -> Iterator[str]:
    """The key or file that a path in Git stands for, whose escapes may hide a text, or else the path."""
    with suppress(InvalidInput):
        if (item := item_at(git_path)) is not None:
            yield item.path if isinstance(item, AgentFile) else item.key or ""
            return
    yield git_path


def _kind_of_entry(row: Row, live: set[str]) -> str:
    is_live = row["removed_revision"] == NEVER
    if not row["is_note"]:
        is_heading = bool(row["text"]) and row["heading"].endswith(row["text"])
        return "heading" if is_heading else "comment"
    if is_live:
        return "expired note" if has_expired(row["expires_at"], clock.now()) else "note"
    return "reworded note" if row["note_id"] in live else "forgotten note"


def _id_of(source: SearchedTable, row: Row) -> object:
    if source is ENTRIES:
        return row["note_id"]
    is_shown = source.kind in (
        "revision",
        "proposal",
        "held change",
        "failure",
        "file history",
        "audit event",
    )
    return row.get("id") if is_shown else None
