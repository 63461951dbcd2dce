"""Scopes with their history and proposals, and run records, in an export."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from pydantic import AwareDatetime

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
from airflow_agent_memory.service.upkeep.archive.records import Exporting, Importing, Record
from airflow_agent_memory.store import entries, proposals, revisions, scopes, tries
from airflow_agent_memory.store.proposals import Proposal
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState

Quoting = TypeVar("Quoting", Revision, Proposal)


@dataclass
class Block:
    version: int
    note_id: str
    is_note: bool
    raw: str
    text: str
    heading: str
    position: int
    pinned: bool
    expires_at: AwareDatetime | None
    origin_revision: int
    added_revision: int
    removed_revision: int | None

    @classmethod
    def of(cls, entry: Entry, latest_revision: int) -> Block:
        values = {name: getattr(entry, name) for name in cls.__dataclass_fields__}
        if entry.removed_revision > latest_revision:
            values["removed_revision"] = None
        return cls(**values)

    def entry(self) -> Entry:
        values: dict[str, Any] = dict(vars(self), removed_revision=self.removed_revision or NEVER)
        return Entry(**values, fingerprint=fingerprint(self.text))


@dataclass
class ScopeRecord(Record):
    type: ClassVar[str] = "scope"

    dag_id: str | None
    key: str | None
    team: str | None
    kept_from: int
    revisions: list[Revision]
    blocks: list[Block]
    proposals: list[Proposal]

    def restore(self, into: Importing) -> None:
        scope = Scope(self.dag_id, self.key)
        stored = [block.entry() for block in self.blocks]
        live = sorted((one for one in stored if one.removed_revision == NEVER), key=lambda one: one.position)
        self._check(scope, live)
        state = before = scopes.lock(into.connection, scope)
        if state.revision:
            # Two histories cannot become one, so only the notes that are missing here are added.
            change = documents.extension(into.connection, state, live)
            state = commits.commit(into.connection, into.caller, state, "import", change)
            into.counts["scopes_merged_without_history"] += 1
        elif self.revisions:
            state = self._restore_history(into, state, stored, live)
            into.counts["scopes"] += 1
        into.counts["notes"] += state.note_count - before.note_count

        for proposal in self.proposals:
            if not (
                proposals.get(into.connection, proposal.id)
                or proposals.by_digest(into.connection, state, proposal.digest)
            ):
                proposals.add(into.connection, state, proposal)
                into.counts["proposals"] += 1

    def _check(self, scope: Scope, live: list[Entry]) -> None:
        screening.screen(self.key or "", "The key")
        documents.parse(layout.document_of(live), f"The document of {scope}")
        if self.blocks and not self.revisions:
            raise InvalidInput("Its notes have no revisions. Export it again.")
        for revision in self.revisions:
            screening.screen(revision.reason or "", f"The reason of revision {revision.id}")
            if revision.evidence:
                screening.screen(revision.evidence.quote, f"The quote of revision {revision.id}")
        for block in self.blocks:
            if not re.fullmatch(NOTE_ID_PATTERN, block.note_id):
                raise InvalidInput("A note's id is damaged. Export it again.")
            screening.screen(
                f"{block.raw}\n\n{block.text}\n\n{block.heading}", f"A version of note {block.note_id}"
            )
        for proposal in self.proposals:
            screening.screen(f"{proposal.text}\n\n{proposal.old_text or ''}", f"Proposal {proposal.id}")
            if proposal.evidence:
                screening.screen(proposal.evidence.quote, f"The quote of proposal {proposal.id}")

    def _restore_history(
        self, into: Importing, state: ScopeState, stored: list[Entry], live: list[Entry]
    ) -> ScopeState:
        ids = {revision.id: revisions.add(into.connection, state, revision) for revision in self.revisions}
        if not {entry.origin_revision for entry in stored} <= ids.keys():
            raise InvalidInput("A note names a revision that the export lacks. Export it again.")
        kept_from = ids.get(self.kept_from, 0)
        ids[NEVER] = NEVER
        renumbered = [
            replace(
                entry,
                origin_revision=ids[entry.origin_revision],
                # Where `clean` has dropped a revision, the nearest that is known stands in.
                added_revision=ids.get(entry.added_revision, ids[entry.origin_revision]),
                removed_revision=ids.get(entry.removed_revision, kept_from),
            )
            for entry in stored
        ]
        into.note_versions.update(entries.restore(into.connection, state, renumbered))
        summary = {
            "team": self.team,
            "kept_from": kept_from,
            "note_count": sum(entry.is_note for entry in live),
            "size": sum(entry.size for entry in live),
            "last_position": max((entry.position for entry in stored), default=0),
            "updated_at": self.revisions[-1].created_at,
        }
        scopes.update(into.connection, state, **summary)
        restored = scopes.get(into.connection, state.scope)
        return commits.commit(into.connection, into.caller, restored, "import", Change(), even_if_empty=True)


@dataclass
class TryRecord(Record):
    type: ClassVar[str] = "try"

    ti_id: str
    author: Author
    created_at: AwareDatetime
    reads: list[tries.Read]

    def restore(self, into: Importing) -> None:
        if tries.get_with_proof(into.connection, self.ti_id):
            return
        tries.enrol(into.connection, tries.Try(self.ti_id, self.author, self.created_at), proof="")
        for read in self.reads:
            notes = [(note_id, into.note_versions.get(version, 0)) for note_id, version in read.notes]
            tries.add_read(into.connection, self.ti_id, replace(read, notes=notes))
        into.counts["run_records"] += 1


RECORDS: tuple[type[Record], ...] = (ScopeRecord, TryRecord)


def export(out: Exporting) -> Iterator[Record]:
    for state in scopes.all_states(out.connection):
        history = revisions.all_of(out.connection, state)
        blocks = [Block.of(entry, state.revision) for entry in entries.all_versions(out.connection, state)]
        raised = proposals.of_scope(out.connection, state)
        if not out.with_forgotten and (forgotten := _forgotten(blocks, history)):
            left_out = [block.entry() for block in blocks if block.note_id in forgotten]
            blocks = [block for block in blocks if block.note_id not in forgotten]
            about_them, erase = revisions_of(left_out), blanker_of_all({entry.text for entry in left_out})
            history = [
                replace(one, evidence=None) if one.id in about_them else _requoted(one, erase)
                for one in history
            ]
            raised = [_requoted(one, erase) for one in raised if one.note_id not in forgotten]
            out.counts["forgotten_notes_left_out"] += len(forgotten)
        out.counts.update(scopes=1, notes=state.note_count, proposals=len(raised))
        scope = state.scope
        yield ScopeRecord(scope.dag_id, scope.key, state.team, state.kept_from, history, blocks, raised)
    for attempt in tries.all_tries(out.connection):
        out.counts["run_records"] += 1
        yield TryRecord(
            attempt.ti_id, attempt.author, attempt.created_at, tries.reads_of(out.connection, attempt.ti_id)
        )


def _requoted(record: Quoting, rewrite: Callable[[str], str]) -> Quoting:
    if record.evidence is None:
        return record
    return replace(record, evidence=replace(record.evidence, quote=rewrite(record.evidence.quote)))


def _forgotten(blocks: list[Block], history: list[Revision]) -> set[str]:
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
