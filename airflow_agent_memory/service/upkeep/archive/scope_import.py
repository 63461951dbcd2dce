"""Import of a scope: with its history if it was never written here, and otherwise merged note by note."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from airflow_agent_memory.core.errors import Conflict, InvalidInput
from airflow_agent_memory.core.importing import lineages
from airflow_agent_memory.core.importing.folders import ImportedSource
from airflow_agent_memory.core.importing.lineages import MergedLineages, NoteState
from airflow_agent_memory.core.notes import layout
from airflow_agent_memory.core.notes.entry import NEVER, Entry, EntryChanges
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.service.upkeep import steps
from airflow_agent_memory.service.upkeep.archive.context import Checking, Importing
from airflow_agent_memory.service.upkeep.archive.format import ScopeRecord
from airflow_agent_memory.service.upkeep.archive.notes import entry_of, exported_lineages, own_lineages
from airflow_agent_memory.store import archive, database, entries, proposals, revisions, scopes, sources
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.proposals import Proposal
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState

_REVISIONS_AT_ONCE = 200
_ENTRIES_AT_ONCE = 2000
_PROPOSALS_AT_ONCE = 50


def check(record: ScopeRecord, checking: Checking) -> None:
    scope = _scope(record)
    if record.blocks and not record.revisions:
        raise InvalidInput("Its notes have no revisions. Export it again.")
    if not {block.origin_revision for block in record.blocks} <= {one.id for one in record.revisions}:
        raise InvalidInput("A note names a revision that the export lacks. Export it again.")
    ids = [*(block.note_id for block in record.blocks), *(one.id for one in record.proposals)]
    if not all(re.fullmatch(NOTE_ID_PATTERN, one) for one in ids):
        raise InvalidInput("The id of a note or proposal is damaged. Export it again.")
    with checking.in_use():
        screening.screen(record.key or "", "The key")
    with checking.in_use():
        documents.parse(
            layout.document_of(_live([*map(entry_of, record.blocks)])), f"The document of {scope}"
        )
    for revision in record.revisions:
        checking.history(f"The reason of revision {revision.id}", revision.reason)
        checking.history(
            f"The quote of revision {revision.id}", revision.evidence.quote if revision.evidence else None
        )
    for block in record.blocks:
        checking.history(
            f"A version of note {block.note_id}", block.raw, block.text, *block.heading.split(" > ")
        )
    for proposal in (one.to(Proposal) for one in record.proposals):
        for change in proposal.changes:
            checking.history(f"Proposal {proposal.id}", change.text, change.old_text)
        checking.history(
            f"The quote of proposal {proposal.id}", proposal.evidence.quote if proposal.evidence else None
        )
        checking.history(f"The reason of proposal {proposal.id}", proposal.reason)
    checking.history("The name of an imported file", *(source.path for source in record.sources))


def restore(records: Iterator[ScopeRecord], into: Importing) -> None:
    for record in records:
        scope, stored = _scope(record), [entry_of(block) for block in record.blocks]
        if scope.shared is not None and scope.shared not in into.shared:
            raise InvalidInput(f"The export lacks the access settings of {scope}. Export it again.")
        with database.reading() as connection:
            is_new = not scopes.get(connection, scope).revision
        if is_new and record.revisions and (into.options.dry_run or _restore_history(record, stored, into)):
            into.counts.update(scopes=1, notes=sum(entry.is_note for entry in _live(stored)))
        elif record.revisions or not is_new:
            _merge(record, stored, into)
        _add_proposals(record, into)
        if not into.options.dry_run:
            _map_versions(scope, stored, into)


def drop_staged(into: Importing) -> None:
    with database.reading() as connection:
        staged = scopes.all_states(connection, archive.STAGING_DAG)
    for state in staged:
        _drop(state.scope, into)


def _scope(record: ScopeRecord) -> Scope:
    return Scope.from_names(vars(record))


def _live(stored: Sequence[Entry]) -> list[Entry]:
    return sorted((one for one in stored if one.removed_revision == NEVER), key=lambda one: one.position)


def _restore_history(record: ScopeRecord, stored: list[Entry], into: Importing) -> bool:
    """The scope appears whole or not at all. Returns False if someone wrote to it first."""
    scope = _scope(record)
    if len(record.revisions) <= _REVISIONS_AT_ONCE and len(stored) <= _ENTRIES_AT_ONCE:
        with into.transactions.writing() as connection:
            if (state := scopes.lock(connection, scope)).revision:
                return False
            summary = _write_history(record, stored, state, lambda: nullcontext(connection))
            _finish(connection, record, state, summary, into)
        return True

    name = archive.staging_scope(scope)
    _drop(name, into)
    with into.transactions.writing() as connection:
        scopes.invalidate_indexes(connection, scopes.lock(connection, name))
        staged = scopes.get(connection, name)

    @contextmanager
    def staging() -> Iterator[Connection]:
        with into.transactions.writing() as connection:
            if scopes.lock(connection, name) != staged:
                raise Conflict(f"Another import, a purge or `clean` interrupted the import of {scope}.")
            yield connection

    summary = _write_history(record, stored, staged, staging)
    with staging() as connection:
        if not (state := scopes.lock(connection, scope)).revision:
            archive.hand_over_proposals(connection, state, staged)
            scopes.delete_unwritten(connection, state)
            scopes.rename(connection, staged, scope)
            _finish(connection, record, replace(staged, scope=scope), summary, into)
            return True
    _drop(name, into)
    return False


def _write_history(
    record: ScopeRecord,
    stored: list[Entry],
    state: ScopeState,
    transaction: Callable[[], AbstractContextManager[Connection]],
) -> dict[str, Any]:
    """Store the revisions and entries under new numbers. Returns the values for the scope's row."""
    ids = {NEVER: NEVER}
    for batch in database.batches((one.to(Revision) for one in record.revisions), _REVISIONS_AT_ONCE):
        with transaction() as connection:
            ids |= {revision.id: revisions.add(connection, state, revision) for revision in batch}
    kept_from = ids.get(record.kept_from, 0)
    renumbered = (
        replace(
            entry,
            origin_revision=ids[entry.origin_revision],
            # If `clean` dropped a revision, use the nearest one that was kept.
            added_revision=ids.get(entry.added_revision, ids[entry.origin_revision]),
            removed_revision=ids.get(entry.removed_revision, kept_from),
        )
        for entry in stored
    )
    for some in database.batches(renumbered, _ENTRIES_AT_ONCE):
        with transaction() as connection:
            entries.restore(connection, state, some)
    live = _live(stored)
    return {
        "team": record.team,
        "kept_from": kept_from,
        "revision_count": sum(ids[one.id] >= kept_from for one in record.revisions),
        "note_count": sum(entry.is_note for entry in live),
        "size": sum(entry.size for entry in live),
        "last_position": max((entry.position for entry in stored), default=0),
        "updated_at": record.revisions[-1].created_at,
    }


def _finish(
    connection: Connection, record: ScopeRecord, state: ScopeState, summary: dict[str, Any], into: Importing
) -> None:
    scopes.update(connection, state, **summary)
    restored = scopes.get(connection, state.scope)
    commits.commit(connection, into.caller, restored, "import", EntryChanges(), even_if_empty=True)
    _add_sources(connection, record, restored)


def _drop(name: Scope, into: Importing) -> None:
    while True:
        with into.transactions.writing() as connection:
            staged = scopes.lock(connection, name)
            scopes.invalidate_indexes(connection, staged)  # Stops an import that is still writing to it.
            if not archive.shrink_staged(connection, staged):
                scopes.delete_unwritten(connection, staged)
                return


def _merge(record: ScopeRecord, stored: list[Entry], into: Importing) -> None:
    """Histories cannot be joined, so the changes arrive as new revisions."""
    scope, incoming = _scope(record), _live(stored)
    theirs = exported_lineages(stored, [one.to(Revision) for one in record.revisions]) | {
        note_id: [state and NoteState(*state) for state in states]
        for note_id, states in record.lineages.items()
    }

    def plan(connection: Connection, state: ScopeState) -> tuple[EntryChanges, MergedLineages]:
        current = entries.at(connection, state, state.revision)
        ours = own_lineages(entries.all_versions(connection, state), revisions.all_of(connection, state))
        merged = lineages.merge(current, ours, incoming, theirs, state.last_position, into.options.overwrite)
        return EntryChanges.between(current, merged.document), merged

    def add_sources(connection: Connection, state: ScopeState, _: object, later: Sequence[Entry]) -> None:
        if not later:
            _add_sources(connection, record, state)

    if into.options.dry_run:
        merged = steps.preview(scope, plan).result
    else:
        merged = steps.commit(into.caller, scope, "import", plan, into.transactions, also=add_sources).result
    into.counts.update(
        scopes_merged_without_history=1,
        notes=merged.added,
        notes_updated=merged.updated,
        notes_removed=merged.removed,
    )
    for kind, note_id, cause in merged.differences:
        into.differs(kind, f"note {note_id} in {scope}", cause)


def _add_sources(connection: Connection, record: ScopeRecord, state: ScopeState) -> None:
    if record.sources:
        own = sources.of_scope(connection, state)
        every = {one.path: one for one in (*(source.to(ImportedSource) for source in record.sources), *own)}
        sources.change(connection, state, own, every.values())


def _add_proposals(record: ScopeRecord, into: Importing) -> None:
    scope, dry_run = _scope(record), into.options.dry_run
    for batch in database.batches((one.to(Proposal) for one in record.proposals), _PROPOSALS_AT_ONCE):
        with database.reading() if dry_run else into.transactions.writing() as connection:
            state = (scopes.get if dry_run else scopes.lock)(connection, scope)
            for one in batch:
                if not (
                    proposals.get(connection, one.id) or proposals.by_digest(connection, state, one.digest)
                ):
                    into.counts["proposals"] += 1
                    if not dry_run:
                        proposals.add(connection, state, one)


def _map_versions(scope: Scope, stored: Sequence[Entry], into: Importing) -> None:
    """Matched by content, so that a repeated import finds the versions that an interrupted one stored."""

    def key(entry: Entry) -> tuple[object, ...]:
        return entry.note_id, entry.raw, entry.heading, entry.pinned, entry.expires_at

    with database.reading() as connection:
        here = entries.all_versions(connection, scopes.get(connection, scope))
    by_content = {key(entry): entry.version for entry in here}
    by_place = {(key(entry), entry.position): entry.version for entry in here}
    for entry in stored:
        if version := by_place.get((key(entry), entry.position), by_content.get(key(entry))):
            into.note_versions[entry.version] = version
