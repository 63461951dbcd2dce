"""Which of a run's changes were taken back by undoing it, for the pages that list them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.notes.history import RevisionDetails
from airflow_agent_memory.store import agents, database, entries, files, revision_search, scopes
from airflow_agent_memory.store.files import FileVersion


@dataclass(frozen=True)
class UndoMark:
    user: str | None
    at: datetime
    #: False if some of the revision's notes stayed.
    is_whole: bool = True


def reason_for(dag_id: str | None, run_id: str | None) -> str:
    # An undo is found again by its reason, so a change here needs a migration.
    return f"Run {run_id} of {dag_id}"


def of_revisions(shown: Iterable[RevisionDetails]) -> dict[int, UndoMark]:
    """By revision id, for revisions that the caller was allowed to read."""
    by_scope: defaultdict[Scope, list[RevisionDetails]] = defaultdict(list)
    for revision in shown:
        if revision.author.run_id is not None:
            by_scope[revision.scope].append(revision)
    marks = {}
    with database.reading() as connection:

        @cache
        def notes_changed(state: scopes.ScopeState, revision_id: int) -> set[str]:
            change = entries.change_of(connection, state, revision_id)
            return {entry.note_id for entry in (*change.added, *change.removed)}

        for scope, written in by_scope.items():
            state = scopes.get(connection, scope)
            undos = revision_search.of_scope(
                connection, state, "undo", min(one.created_at for one in written)
            )
            for revision in written:
                own, reason = {change.note_id for change in revision.changes}, _reason_of(revision.author)
                staying = set(own)
                for undo in (one for one in undos if one.id > revision.id and one.reason == reason):
                    if reverted := own & notes_changed(state, undo.id):
                        staying -= reverted
                        marks[revision.id] = UndoMark(undo.user, undo.created_at, not staying)
    return marks


def of_files(shown: Iterable[FileVersion]) -> dict[int, UndoMark]:
    """By version id, for versions that the caller was allowed to see."""
    by_file: defaultdict[tuple[str, str | None, str], list[FileVersion]] = defaultdict(list)
    for version in shown:
        by_file[version.agent, version.key, version.path].append(version)
    marks: dict[int, UndoMark] = {}
    with database.reading() as connection:
        for (name, key, path), written in by_file.items():
            agent = agents.get(connection, name, key)
            undos = (
                [one for one in files.history(connection, agent, path) if one.action == "undo"]
                if agent
                else []
            )
            marks |= {
                version.id: UndoMark(undo.author.user, undo.created_at)
                for version in written
                for undo in undos
                if undo.id > version.id and undo.reason == _reason_of(version.author)
            }
    return marks


def _reason_of(author: Author) -> str:
    return reason_for(author.dag_id, author.run_id)
