"""Export and import of scopes, with their history and proposals, and of run records."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.cleaning import blanker_of_all
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes import layout
from airflow_agent_memory.core.notes.entry import NEVER, Change, Entry, revisions_of
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.service.upkeep.archive.context import Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    ExportedAuthor,
    ExportedBlock,
    ExportedNoteProposal,
    ExportedRead,
    ExportedRevision,
    Record,
    ScopeRecord,
    TaskTryRecord,
)
from airflow_agent_memory.store import entries, proposals, revisions, scopes, tries
from airflow_agent_memory.store.proposals import Proposal
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState

Quoting = TypeVar("Quoting", Revision, Proposal)


def restore_scope(record: ScopeRecord, into: Importing) -> None:
    scope = Scope(record.dag_id, record.key)
    stored = [_entry(block) for block in record.blocks]
    live = sorted((one for one in stored if one.removed_revision == NEVER), key=lambda one: one.position)
    _check(record, scope, live)
    state = before = scopes.lock(into.connection, scope)
    if state.revision:
        # Histories cannot be merged, so only the missing notes are added.
        change = documents.extension(into.connection, state, live)
        state = commits.commit(into.connection, into.caller, state, "import", change)
        into.counts["scopes_merged_without_history"] += 1
    elif record.revisions:
        state = _restore_history(record, into, state, stored, live)
        into.counts["scopes"] += 1
    into.counts["notes"] += state.note_count - before.note_count

    for proposal in (one.to(Proposal) for one in record.proposals):
        if not (
            proposals.get(into.connection, proposal.id)
            or proposals.by_digest(into.connection, state, proposal.digest)
        ):
            proposals.add(into.connection, state, proposal)
            into.counts["proposals"] += 1


def _check(record: ScopeRecord, scope: Scope, live: list[Entry]) -> None:
    screening.screen(record.key or "", "The key")
    documents.parse(layout.document_of(live), f"The document of {scope}")
    if record.blocks and not record.revisions:
        raise InvalidInput("Its notes have no revisions. Export it again.")
    for revision in record.revisions:
        screening.screen(revision.reason or "", f"The reason of revision {revision.id}")
        if revision.evidence:
            screening.screen(revision.evidence.quote, f"The quote of revision {revision.id}")
    for block in record.blocks:
        if not re.fullmatch(NOTE_ID_PATTERN, block.note_id):
            raise InvalidInput("A note's id is damaged. Export it again.")
        screening.screen(
            f"{block.raw}\n\n{block.text}\n\n{block.heading}", f"A version of note {block.note_id}"
        )
    for proposal in record.proposals:
        for change in proposal.to(Proposal).changes:
            screening.screen(f"{change.text}\n\n{change.old_text or ''}", f"Proposal {proposal.id}")
        if proposal.evidence:
            screening.screen(proposal.evidence.quote, f"The quote of proposal {proposal.id}")


def _restore_history(
    record: ScopeRecord, into: Importing, state: ScopeState, stored: list[Entry], live: list[Entry]
) -> ScopeState:
    ids = {
        revision.id: revisions.add(into.connection, state, revision.to(Revision))
        for revision in record.revisions
    }
    if not {entry.origin_revision for entry in stored} <= ids.keys():
        raise InvalidInput("A note names a revision that the export lacks. Export it again.")
    kept_from = ids.get(record.kept_from, 0)
    ids[NEVER] = NEVER
    renumbered = [
        replace(
            entry,
            origin_revision=ids[entry.origin_revision],
            # If `clean` dropped a revision, use the nearest one that was kept.
            added_revision=ids.get(entry.added_revision, ids[entry.origin_revision]),
            removed_revision=ids.get(entry.removed_revision, kept_from),
        )
        for entry in stored
    ]
    into.note_versions.update(entries.restore(into.connection, state, renumbered))
    summary = {
        "team": record.team,
        "kept_from": kept_from,
        "note_count": sum(entry.is_note for entry in live),
        "size": sum(entry.size for entry in live),
        "last_position": max((entry.position for entry in stored), default=0),
        "updated_at": record.revisions[-1].created_at,
    }
    scopes.update(into.connection, state, **summary)
    restored = scopes.get(into.connection, state.scope)
    return commits.commit(into.connection, into.caller, restored, "import", Change(), even_if_empty=True)


def restore_try(record: TaskTryRecord, into: Importing) -> None:
    if tries.get_with_proof(into.connection, record.ti_id):
        return
    tries.enrol(
        into.connection, tries.Try(record.ti_id, record.author.to(Author), record.created_at), proof=""
    )
    for read in record.reads:
        notes = [(note_id, into.note_versions.get(version, 0)) for note_id, version in read.notes]
        tries.add_read(into.connection, record.ti_id, replace(read.to(tries.Read), notes=notes))
    into.counts["run_records"] += 1


def export(out: Exporting) -> Iterator[Record]:
    for state in scopes.all_states(out.connection):
        history = revisions.all_of(out.connection, state)
        blocks = [_block(entry, state.revision) for entry in entries.all_versions(out.connection, state)]
        raised = proposals.of_scope(out.connection, state)
        if not out.with_forgotten and (forgotten := _forgotten(blocks, history)):
            left_out = [_entry(block) for block in blocks if block.note_id in forgotten]
            blocks = [block for block in blocks if block.note_id not in forgotten]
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
        scope = state.scope
        yield ScopeRecord(
            dag_id=scope.dag_id,
            key=scope.key,
            team=state.team,
            kept_from=state.kept_from,
            revisions=[ExportedRevision.of(one) for one in history],
            blocks=blocks,
            proposals=[ExportedNoteProposal.of(one) for one in raised],
        )
    for attempt in tries.all_tries(out.connection):
        out.counts["run_records"] += 1
        yield TaskTryRecord(
            ti_id=attempt.ti_id,
            author=ExportedAuthor.of(attempt.author),
            created_at=attempt.created_at,
            reads=[ExportedRead.of(one) for one in tries.reads_of(out.connection, attempt.ti_id)],
        )


def _block(entry: Entry, latest_revision: int) -> ExportedBlock:
    block = ExportedBlock.of(entry)
    if entry.removed_revision > latest_revision:
        block.removed_revision = None
    return block


def _entry(block: ExportedBlock) -> Entry:
    values: dict[str, Any] = dict(vars(block), removed_revision=block.removed_revision or NEVER)
    return Entry(**values, fingerprint=fingerprint(block.text))


def _requoted(record: Quoting, rewrite: Callable[[str], str]) -> Quoting:
    if record.evidence is None:
        return record
    return replace(record, evidence=replace(record.evidence, quote=rewrite(record.evidence.quote)))


def _forgotten(blocks: list[ExportedBlock], history: list[Revision]) -> set[str]:
    """The notes that someone asked to forget, as opposed to those that a save, a clear or an undo removed."""
    forgets = {revision.id for revision in history if revision.action in ("forget", "approve")}
    last_versions = {block.note_id: block for block in blocks}
    texts = {fingerprint(block.text) for block in last_versions.values() if block.removed_revision in forgets}
    # The same text may have been there before, under another id.
    return {
        note_id
        for note_id, block in last_versions.items()
        if block.is_note and block.removed_revision and fingerprint(block.text) in texts
    }
