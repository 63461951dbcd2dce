"""Finds the fix for an error: a note that is tied to its kind, or one that clearly matches it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from airflow_agent_memory.core.failures import matching
from airflow_agent_memory.core.failures.report import NO_TEXT
from airflow_agent_memory.core.failures.signature import KeyLine, key_lines
from airflow_agent_memory.core.notes.note import HEADING
from airflow_agent_memory.core.notes.readable import without_comments
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.core.search import ranking
from airflow_agent_memory.core.search.structure import structure_of
from airflow_agent_memory.core.search.units import in_context
from airflow_agent_memory.service import clock, shared
from airflow_agent_memory.service.callers import Caller, Trusted
from airflow_agent_memory.service.search import context, indexes
from airflow_agent_memory.service.shapes import InScope
from airflow_agent_memory.store import database, failures, fixes, scopes
from airflow_agent_memory.store.failures import FailureKind

_CANDIDATES = 10


@dataclass(frozen=True)
class Fix(InScope):
    """The note that is a failure's fix."""

    id: str
    text: str
    #: False if nobody tied it to this very kind: it matches the error, or is tied to that of another task.
    tied: bool


class FixFinder:
    """Looks only in memories that both the failing DAG and the caller may read. Use it for one request."""

    def __init__(self, caller: Caller) -> None:
        self.may_read = cache(lambda scope: caller.may("GET", scope))
        self._chain = cache(self._chain_of)

    def of_kind(self, kind: FailureKind) -> Fix | None:
        return self.of_error(kind.dag_id, kind.error, kind.signature, kind.id)

    def of_error(
        self, dag_id: str | None, error: str, signature: str, failure_id: str | None = None
    ) -> Fix | None:
        chain = self._chain(dag_id)
        with database.reading() as connection:
            tied = fixes.notes(connection, signature, chain, clock.now())
        if own := next((note for note in tied if note.failure_id == failure_id), None):
            return Fix(own.scope, own.note_id, without_comments(own.text), tied=True)
        if error == NO_TEXT:
            return None
        lines = key_lines(error)
        if tied and matching.is_specific(lines):
            nearest = max(tied, key=lambda note: chain.index(note.scope))
            return Fix(nearest.scope, nearest.note_id, without_comments(nearest.text), tied=False)
        return _best_match(chain, lines)

    def _chain_of(self, dag_id: str | None) -> list[Scope]:
        """Widest first."""
        own = [] if dag_id is None else [*shared.admitting(dag_id), Scope(dag_id)]
        return list(filter(self.may_read, [GLOBAL, *own]))


def refresh(kinds: Sequence[FailureKind]) -> None:
    """Store whether each has a fix now. Lists are sorted and counted by that."""
    with database.reading() as connection:
        revision = failures.latest_revision(connection)
    finder = FixFinder(Trusted("known failures"))
    for kind in kinds:
        has_fix = finder.of_kind(kind) is not None
        with database.writing() as connection:
            current = failures.get(connection, kind.id, lock=True)
            if current and current.checked_revision == kind.checked_revision:
                failures.update(connection, kind.id, has_fix=has_fix, checked_revision=revision)


def _best_match(chain: Sequence[Scope], lines: Sequence[KeyLine]) -> Fix | None:
    """Search only suggests notes. It always finds something, so ``matching`` decides."""
    query, now = "\n".join(line.text for line in lines), clock.now()
    with database.reading() as connection:
        states = scopes.get_chain(connection, chain) if chain else []
    with indexes.borrowed([(state, None) for state in states]) as found:
        judged = [
            (matching.strength(lines, f"{note.heading}\n{note.text}"), chain.index(note.scope), note)
            for note in ranking.search(found, query, _CANDIDATES, now)
            if note.marker != HEADING
        ]
        strength, _, note = max(judged, key=lambda one: one[:2], default=(0, 0, None))
        if not strength or note is None:
            return None
        structures = (structure_of(index, context.added_alone) for index in found if len(index))
        home = next(structure for structure in structures if structure.note(0).scope == note.scope)
        # A step of a runbook comes with the other steps, and a sentence with its command.
        unit = in_context(home, note, query, now)
    return Fix(note.scope, note.id, (unit and unit.context) or note.text, tied=False)
