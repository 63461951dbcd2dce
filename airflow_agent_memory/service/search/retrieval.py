"""Search and the prompt block. The notes that a task is given are saved in its run record."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from airflow_agent_memory import settings
from airflow_agent_memory.core import prompt
from airflow_agent_memory.core.notes.note import HEADING, NoteVersion, has_expired
from airflow_agent_memory.core.notes.readable import as_read
from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.core.prompt import Reason, Selection
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search import ranking
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.selection import select
from airflow_agent_memory.core.search.structure import structure_of
from airflow_agent_memory.core.search.units import InContext, in_context
from airflow_agent_memory.service import clock, metrics
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.health import uses
from airflow_agent_memory.service.notes import reading
from airflow_agent_memory.service.notes.reading import NoteDetails, NoteSummary
from airflow_agent_memory.service.search import context, indexes
from airflow_agent_memory.service.search.embedding.model import embed_query
from airflow_agent_memory.store import database, entries, scopes, tries
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class FoundNote(NoteSummary):
    #: The day on which its text was written, in Airflow's default zone.
    written_on: date | None
    #: Its number, if it is a step of a procedure.
    step: int | None
    #: The note with its lead-in, steps, items or code, as Markdown. None if it stands by itself.
    context: str | None


@dataclass(frozen=True)
class LoadedNote(NoteSummary):
    written_on: date | None
    step: int | None
    #: Whether it belongs with the note before it: as its item, its code or the next step.
    continues: bool
    #: None for a recorded search, and for a load that an earlier release recorded.
    reason: Reason | None

    @classmethod
    def all_of(cls, selection: Selection, days: Mapping[int, date]) -> list[LoadedNote]:
        notes = []
        for note in selection.notes:
            placement = selection.placements.get(note.version, prompt.PLAIN)
            day, reason = days.get(note.origin_revision), selection.reasons.get(note.version)
            notes.append(cls(*_summary(note), day, placement.step, placement.continues, reason))
        return notes


@dataclass(frozen=True)
class Loaded:
    #: Internal: a later try passes it as ``replay`` to get the same block. None for a person.
    id: int | None
    block: str
    notes: list[LoadedNote]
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
    shared: Collection[str] = (),
) -> list[FoundNote]:
    """The notes that match, best first, also from ``shared`` memories and with ``inherit`` wider scopes."""
    chain = scopes_to_search(caller, scope, inherit, shared)
    model_key, meaning = embed_query(query)
    with indexes.borrowed(_revisions(chain, as_of), model_key) as found:
        now = as_of or clock.now()
        units = _in_context(found, ranking.search(found, query, limit, now, meaning), query, now)
        notes = _dated(found, units)
    _record(caller, "recall", Selection(tuple(unit.note for unit in units), 0), as_of)
    return notes


def scopes_to_search(caller: Caller, scope: Scope, inherit: bool, shared: Collection[str]) -> list[Scope]:
    """Widest first. Raises if the caller may not read the scope, or one of the shared memories."""
    if not inherit and not shared:
        caller.require("GET", scope)
        return [scope]
    return [one for one in caller.readable_chain(scope, shared) if inherit or one.shared or one == scope]


def search_with_details(caller: Caller, scope: Scope, query: str, limit: int) -> list[NoteDetails]:
    """The scope's notes that match, best first, with their authors and times."""
    found = search(caller, scope, query, limit)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        present = (entries.by_id(connection, state, note.id) for note in found)
        return reading.details(connection, scope, [entry for entry in present if entry])


def search_everywhere(
    caller: Caller, query: str, limit: int, *, partitions_of: str | None = None
) -> list[NoteSummary]:
    """One search over every scope that a person may read, or only over the partitions of one DAG."""
    return [NoteSummary.of(note) for note in _best_everywhere(caller, query, limit, partitions_of)]


def recall_everywhere(caller: Caller, query: str, limit: int) -> list[FoundNote]:
    """As :func:`search_everywhere`, with each note's context, which a model needs to read it rightly."""
    best = _best_everywhere(caller, query, limit, None)
    by_version: dict[int, FoundNote] = {}
    for scope in {note.scope for note in best}:
        with indexes.borrowed(_revisions([scope], None)) as found:
            # The scope may have changed since it was searched.
            notes = [note for note in best if any(index.holds(note) for index in found)]
            units = _in_context(found, notes, query, clock.now())
            by_version.update(zip((unit.note.version for unit in units), _dated(found, units), strict=True))
    return [by_version[note.version] for note in best if note.version in by_version]


def _best_everywhere(caller: Caller, query: str, limit: int, partitions_of: str | None) -> list[NoteVersion]:
    caller.require_person("search all DAGs' memory")
    with database.reading() as connection:
        every = scopes.all_states(connection, partitions_of)
    states = [state for state in every if state.note_count and (state.scope.key or not partitions_of)]
    readable = caller.readable_scopes({state.scope for state in states})
    model_key, meaning = embed_query(query)
    # One scope at a time, so the cache keeps its bound. Then the best of each are ranked together.
    best: list[NoteVersion] = []
    for state in states:
        if state.scope in readable:
            with indexes.borrowed([(state, None)], model_key) as found:
                best += ranking.search(found, query, limit, clock.now(), meaning)
    texts = [f"{note.heading}\n{note.text}" for note in best]
    order = ranking.rank_texts(texts, query, limit, settings.language())
    # Notes that matched only by embedding come last.
    return [best[place] for place in dict.fromkeys([*order, *range(len(best))])][:limit]


def load(
    caller: Caller,
    scope: Scope,
    query: str | None = None,
    budget: int = DEFAULT_BUDGET,
    *,
    as_of: datetime | None = None,
    replay: int | None = None,
    filler: bool = True,
    shared: Collection[str] = (),
) -> Loaded:
    """The prompt block for a scope and the wider ones. ``filler`` adds the newest notes that still fit."""
    chain = caller.readable_chain(scope, shared)
    with metrics.timed("load_duration"):
        selection = _replayed(caller, replay)
        if selection is None:
            model_key, meaning = embed_query(query)
            with indexes.borrowed(_revisions(chain, as_of), model_key) as found:
                now = as_of or clock.now()
                selection = select(
                    found, query, budget, now, meaning, filler=filler, added_alone=context.added_alone
                )
                days = context.days_of(selection.notes, found[-1] if found else None)
        else:
            days = context.days_of(selection.notes)
        read_id = _record(caller, "load", selection, as_of)
        block = prompt.render(selection, days)
    metrics.count("notes_loaded", len(selection.notes))
    metrics.count("notes_left_out", selection.left_out)
    notes = LoadedNote.all_of(selection, days)
    return Loaded(read_id, block, notes, selection.left_out, prompt.count_tokens(block))


def count_as_used(caller: Caller, notes: Iterable[NoteSummary]) -> None:
    """Call it for a prompt or a recall, not for a person who browses. A task's reads always count."""
    if not isinstance(caller, Task):
        uses.mark(note.id for note in notes if not (isinstance(note, LoadedNote) and note.reason == "filler"))


def notes_left_out(
    caller: Caller,
    scope: Scope,
    query: str,
    loaded: Loaded,
    limit: int,
    as_of: datetime | None,
    shared: Collection[str] = (),
) -> list[NoteSummary]:
    """Some of the notes that did not fit a prompt block: first those that match its query best."""
    if not loaded.left_out:
        return []
    given, then = {note.id for note in loaded.notes}, as_of or clock.now()
    enough = len(given) + limit
    candidates: list[NoteSummary] = []
    if query:
        candidates += search(caller, scope, query, enough, as_of=as_of, inherit=True, shared=shared)
    for one in reversed(caller.readable_chain(scope, shared)):
        listed = reading.page(caller, one, enough, as_of=as_of).notes
        candidates += [note for note in listed if not has_expired(note.expires_at, then)]
    return list({note.id: note for note in candidates if note.id not in given}.values())[:limit]


def similar(state: ScopeState, text: str) -> NoteSummary | None:
    """A note that a new text nearly repeats or contradicts, as of the state before that was added."""
    with indexes.borrowed([(state, None)]) as found:
        note = ranking.closest(found[0], text, clock.now()) if found else None
    return NoteSummary.of(note) if note and note.marker != HEADING else None


def recorded_selection(read: tries.Read, notes: Mapping[int, NoteVersion]) -> Selection:
    """What a recorded read showed. ``notes`` are by version, and any that it lacks is left out."""
    versions = [version for _, version in read.notes]
    return Selection(
        tuple(as_read(notes[version]) for version in versions if version in notes),
        read.left_out,
        {version: reason for version, reason in zip(versions, read.reasons, strict=False) if reason},
        dict(zip(versions, read.placements, strict=False)),
    )


def _summary(note: NoteVersion) -> tuple[Scope, str, str, str, bool, datetime | None]:
    return note.scope, note.id, note.text, note.heading, note.pinned, note.expires_at


def _in_context(
    found: Sequence[NoteIndex], notes: Sequence[NoteVersion], query: str, now: datetime
) -> list[InContext]:
    structures = [structure_of(index, context.added_alone) for index in found if len(index)]
    by_scope = {structure.note(0).scope: structure for structure in structures}
    return list(filter(None, (in_context(by_scope[note.scope], note, query, now) for note in notes)))


def _dated(found: Sequence[NoteIndex], units: Sequence[InContext]) -> list[FoundNote]:
    days = context.days_of((unit.note for unit in units), found[-1]) if units else {}
    return [
        FoundNote(*_summary(unit.note), days.get(unit.note.origin_revision), unit.step, unit.context)
        for unit in units
    ]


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
    return recorded_selection(earlier, notes)


def _record(caller: Caller, kind: tries.ReadKind, selection: Selection, as_of: datetime | None) -> int | None:
    if not isinstance(caller, Task):
        return None
    notes = [(note.id, note.version) for note in selection.notes]
    reasons = [selection.reasons.get(version) for _, version in notes] if selection.reasons else []
    placed = selection.placements
    placements = [placed.get(version, prompt.PLAIN) for _, version in notes] if placed else []
    record = tries.Read(kind, notes, selection.left_out, as_of, clock.now(), reasons, placements)
    with database.writing() as connection:
        read_id = tries.add_read(connection, caller.ti_id, record)
    uses.mark(note_id for note_id, version in notes if selection.reasons.get(version) != "filler")
    return read_id
