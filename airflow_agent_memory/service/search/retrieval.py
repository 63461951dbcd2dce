"""Search and the prompt block. The notes that a task is given are saved in its run record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core import prompt
from airflow_agent_memory.core.notes.note import Note, has_expired
from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.core.prompt import Selection
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search import ranking
from airflow_agent_memory.core.search.selection import select
from airflow_agent_memory.service import clock, metrics
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes import reading
from airflow_agent_memory.service.notes.reading import NoteDetails, NoteSummary
from airflow_agent_memory.service.search import indexes
from airflow_agent_memory.service.search.embedding.model import embed_query
from airflow_agent_memory.store import database, entries, scopes, tries
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class Loaded:
    #: Internal: a later try passes it as ``replay`` to get the same block. None for a person.
    id: int | None
    block: str
    notes: list[NoteSummary]
    left_out: int
    tokens: int


def search(
    caller: Caller,
    scope: Scope,
    query: str,
    limit: int,
    *,
    as_of: datetime | None = None,
    inherit: bool = False,
) -> list[NoteSummary]:
    """The notes that match, best first. With ``inherit``, also from the wider scopes."""
    if not inherit:
        caller.require("GET", scope)
    chain = caller.readable_chain(scope) if inherit else [scope]
    model_key, meaning = embed_query(query)
    with indexes.borrowed(_revisions(chain, as_of), model_key) as found:
        notes = ranking.search(found, query, limit, as_of or clock.now(), meaning)
    _record(caller, "recall", notes, 0, as_of)
    return [NoteSummary.of(note) for note in notes]


def search_with_details(caller: Caller, scope: Scope, query: str, limit: int) -> list[NoteDetails]:
    """The scope's notes that match, best first, with their authors and times."""
    found = search(caller, scope, query, limit)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        present = (entries.by_id(connection, state, note.id) for note in found)
        return reading.details(connection, scope, [entry for entry in present if entry])


def search_everywhere(caller: Caller, query: str, limit: int) -> list[NoteSummary]:
    """One search over every scope that a person may read."""
    caller.require_person("search all DAGs' memory")
    with database.reading() as connection:
        states = [state for state in scopes.all_states(connection) if state.note_count]
    readable = caller.readable_scopes({state.scope for state in states})
    model_key, meaning = embed_query(query)
    # One scope at a time, so the cache keeps its bound. Then the best of each are ranked together.
    best: list[Note] = []
    for state in states:
        if state.scope in readable:
            with indexes.borrowed([(state, None)], model_key) as found:
                best += ranking.search(found, query, limit, clock.now(), meaning)
    order = ranking.rank_texts([f"{note.heading}\n{note.text}" for note in best], query, limit)
    # Notes that matched only by embedding come last.
    return [NoteSummary.of(best[place]) for place in dict.fromkeys([*order, *range(len(best))])][:limit]


def load(
    caller: Caller,
    scope: Scope,
    query: str | None = None,
    budget: int = DEFAULT_BUDGET,
    *,
    as_of: datetime | None = None,
    replay: int | None = None,
) -> Loaded:
    """The prompt block for a scope and the wider ones."""
    chain = caller.readable_chain(scope)
    with metrics.timed("load_duration"):
        selection = _replayed(caller, replay)
        if selection is None:
            model_key, meaning = embed_query(query)
            with indexes.borrowed(_revisions(chain, as_of), model_key) as found:
                selection = select(found, query, budget, as_of or clock.now(), meaning)
        read_id = _record(caller, "load", selection.notes, selection.left_out, as_of)
        block = prompt.render(selection)
    metrics.count("notes_loaded", len(selection.notes))
    metrics.count("notes_left_out", selection.left_out)
    notes = [NoteSummary.of(note) for note in selection.notes]
    return Loaded(read_id, block, notes, selection.left_out, prompt.count_tokens(block))


def notes_left_out(
    caller: Caller, scope: Scope, query: str, loaded: Loaded, limit: int, as_of: datetime | None
) -> list[NoteSummary]:
    """Some of the notes that did not fit a prompt block: first those that match its query best."""
    if not loaded.left_out:
        return []
    given, then = {note.id for note in loaded.notes}, as_of or clock.now()
    enough = len(given) + limit
    candidates = search(caller, scope, query, enough, as_of=as_of, inherit=True) if query else []
    for one in reversed(caller.readable_chain(scope)):
        listed = reading.page(caller, one, enough, as_of=as_of).notes
        candidates += [note for note in listed if not has_expired(note.expires_at, then)]
    return list({note.id: note for note in candidates if note.id not in given}.values())[:limit]


def similar(state: ScopeState, text: str) -> NoteSummary | None:
    """A note that a new text nearly repeats or contradicts, as of the state before that was added."""
    with indexes.borrowed([(state, None)]) as found:
        note = ranking.closest(found[0], text, clock.now()) if found else None
    return NoteSummary.of(note) if note else None


def _revisions(chain: Sequence[Scope], as_of: datetime | None) -> list[tuple[ScopeState, int | None]]:
    with database.reading() as connection:
        states = scopes.get_chain(connection, chain)
        return [(state, reading.revision_at(connection, state, as_of) if as_of else None) for state in states]


def _replayed(caller: Caller, read_id: int | None) -> Selection | None:
    if read_id is None or not isinstance(caller, Task):
        return None
    with database.reading() as connection:
        earlier = tries.earlier_load(connection, read_id, caller.author)
        if earlier is None:
            return None
        notes = tries.notes_read(connection, [earlier])
    return Selection(
        tuple(notes[version] for _, version in earlier.notes if version in notes), earlier.left_out
    )


def _record(
    caller: Caller, kind: tries.ReadKind, notes: Sequence[Note], left_out: int, as_of: datetime | None
) -> int | None:
    if not isinstance(caller, Task):
        return None
    record = tries.Read(kind, [(note.id, note.version) for note in notes], left_out, as_of, clock.now())
    with database.writing() as connection:
        return tries.add_read(connection, caller.ti_id, record)
