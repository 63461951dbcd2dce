"""Export of scopes, with their history and proposals."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from airflow_agent_memory.core.conversations.cleaning import blanker_of_all
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.importing.lineages import Lineage, lineages_of
from airflow_agent_memory.core.notes.entry import NEVER, Entry, revisions_of
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import check_dag_id, check_shared_name
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service.upkeep.archive.context import Exporting
from airflow_agent_memory.service.upkeep.archive.format import (
    ExportedBlock,
    ExportedNoteProposal,
    ExportedRevision,
    ExportedSource,
    Record,
    ScopeRecord,
)
from airflow_agent_memory.store import archive, entries, proposals, revisions, scopes, shared, sources
from airflow_agent_memory.store.proposals import Proposal
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState

Quoting = TypeVar("Quoting", Revision, Proposal)

_FORGETS = ("forget", "approve")
# These empty or tidy one installation, and say nothing about the notes.
_HOUSEKEEPING = ("clear", "move", "expire")


def require_dags(out: Exporting) -> None:
    for name in out.options.shared or ():
        check_shared_name(name)
        if shared.get(out.connection, name) is None:
            raise shared.missing(name)
    for dag_id in out.options.dag_ids or ():
        check_dag_id(dag_id)
        if not scopes.all_states(out.connection, dag_id):
            raise NotFound(
                f"DAG {dag_id!r} has no memory. `airflow agent-memory list` shows those that have."
            )


def export(out: Exporting) -> Iterator[Record]:
    options = out.options
    for state in scopes.all_states(out.connection):
        if state.scope.dag_id == archive.STAGING_DAG or not options.covers(state.scope):
            continue
        # Locking a scope leaves a row, also for a shared memory that does not exist.
        if state.scope.shared is not None and shared.get(out.connection, state.scope.shared) is None:
            continue
        if options.notes_only and state.scope.kind == "key" and not options.with_keys:
            out.counts["partitions_left_out"] += 1
        elif state.revision or not options.notes_only:
            yield _record(out, state)


def exported_lineages(versions: Sequence[Entry], history: Sequence[Revision]) -> dict[str, Lineage]:
    """For the exporting side, where most ways to remove a note should remove it elsewhere too."""
    return _lineages(versions, history, {one.id for one in history if one.action not in _HOUSEKEEPING})


def own_lineages(versions: Sequence[Entry], history: Sequence[Revision]) -> dict[str, Lineage]:
    """For the importing side, where a backup brings back any note that was not removed by name."""
    return _lineages(versions, history, {one.id for one in history if one.action in (*_FORGETS, "import")})


def entry_of(block: ExportedBlock) -> Entry:
    values: dict[str, Any] = dict(vars(block), removed_revision=block.removed_revision or NEVER)
    return Entry(**values, fingerprint=fingerprint(block.text))


def _lineages(
    versions: Sequence[Entry], history: Sequence[Revision], removals: Collection[int]
) -> dict[str, Lineage]:
    # All that is left of a purged note is its id, in the reason of the purge.
    reasons = " ".join(one.reason or "" for one in history if one.action == "purge")
    purged: dict[str, Lineage] = {note_id: [None] for note_id in re.findall(NOTE_ID_PATTERN, reasons)}
    return purged | lineages_of(versions, removals)


def _record(out: Exporting, state: ScopeState) -> ScopeRecord:
    history = revisions.all_of(out.connection, state)
    versions = entries.all_versions(out.connection, state)
    lineages = exported_lineages(versions, history)
    kept_from, raised = state.kept_from, []
    if out.options.notes_only:
        versions = [
            replace(one, added_revision=one.origin_revision)
            for one in versions
            if one.removed_revision == NEVER
        ]
        origins = {one.origin_revision for one in versions}
        # A revision's reason and quote can name a customer. Its time and author date the note.
        history = [replace(one, reason=None, evidence=None) for one in history if one.id in origins]
        kept_from = max(origins, default=0)
        lineages = {note_id: one for note_id, one in lineages.items() if len(one) > 1 or not one[0]}
    else:
        raised = proposals.of_scope(out.connection, state)
        forgotten = set() if out.options.with_forgotten else _forgotten(versions, history)
        lineages = {note_id: lineages[note_id] for note_id in sorted(forgotten)}
        if forgotten:
            left_out = [one for one in versions if one.note_id in forgotten]
            versions = [one for one in versions if one.note_id not in forgotten]
            about_them, erase = revisions_of(left_out), blanker_of_all({entry.text for entry in left_out})
            history = [
                replace(one, evidence=None) if one.id in about_them else _requoted(one, erase)
                for one in history
            ]
            raised = [
                _requoted(one, erase)
                for one in raised
                if forgotten.isdisjoint(change.note_id for change in one.changes)
            ]
            out.counts["forgotten_notes_left_out"] += len(forgotten)
    out.counts.update(scopes=1, notes=state.note_count, proposals=len(raised))
    return ScopeRecord(
        **state.scope.names,
        team=state.team,
        kept_from=kept_from,
        revisions=[ExportedRevision.of(one) for one in history],
        blocks=[_block(entry) for entry in versions],
        proposals=[ExportedNoteProposal.of(one) for one in raised],
        lineages={note_id: [*one] for note_id, one in lineages.items()},
        sources=[ExportedSource.of(one) for one in sources.of_scope(out.connection, state)],
    )


def _block(entry: Entry) -> ExportedBlock:
    block = ExportedBlock.of(entry)
    if entry.removed_revision == NEVER:
        block.removed_revision = None
    return block


def _requoted(record: Quoting, rewrite: Callable[[str], str]) -> Quoting:
    if record.evidence is None:
        return record
    return replace(record, evidence=replace(record.evidence, quote=rewrite(record.evidence.quote)))


def _forgotten(versions: Sequence[Entry], history: Sequence[Revision]) -> set[str]:
    """The notes that someone asked to forget, as opposed to those that a save, a clear or an undo removed."""
    forgets = {revision.id for revision in history if revision.action in _FORGETS}
    last_versions = {entry.note_id: entry for entry in versions}
    texts = {entry.fingerprint for entry in last_versions.values() if entry.removed_revision in forgets}
    # The same text may have been there before, under another id.
    return {
        note_id
        for note_id, entry in last_versions.items()
        if entry.is_note and entry.removed_revision != NEVER and entry.fingerprint in texts
    }
