"""Compute how to undo some revisions while keeping all others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from airflow_agent_memory.core.notes.entry import NEVER, Entry
from airflow_agent_memory.core.notes.sections import SEPARATOR, identity


@dataclass(frozen=True)
class Step:
    """One revision's change to one note. None means that the note was not there."""

    revision: int
    before: Entry | None
    after: Entry | None


@dataclass(frozen=True)
class Reversal:
    #: The combined change that the undone revisions made to the note.
    work: Step
    #: The last change to the note by anyone.
    latest: Step

    @property
    def note(self) -> Entry:
        note = self.work.after or self.work.before
        assert note is not None
        return note

    @property
    def is_overtaken(self) -> bool:
        return not _same(self.latest.after, self.work.after)

    @property
    def is_done(self) -> bool:
        return _same(self.latest.after, self.work.before)


def reversals(versions: Iterable[Entry], undone: Collection[int]) -> Iterator[Reversal]:
    """What undoing those revisions means for each note, given all of the notes' versions."""
    by_note = defaultdict(list)
    for version in versions:
        by_note[version.note_id].append(version)
    for history in by_note.values():
        steps = _steps(history)
        ours = [number for number, step in enumerate(steps) if step.revision in undone]
        if not ours:
            continue
        first = last = ours[-1]
        # Going back stops at another author's change, so that it is kept.
        while first - 1 in ours:
            first -= 1
        work = Step(steps[last].revision, steps[first].before, steps[last].after)
        if not _same(work.before, work.after):
            yield Reversal(work, steps[-1])


def safe_to_revert(found: Iterable[Reversal], current: Sequence[Entry]) -> set[str]:
    """The ids of the notes that nobody changed later, and whose old text would not be a duplicate."""
    candidates = {one.note.note_id: one for one in found if not one.is_overtaken}
    restoring = sorted(
        ((one.work.revision, one.work.before) for one in candidates.values() if one.work.before),
        key=lambda pair: pair[0],
    )
    # Of notes with equal text, restore all that were removed first: a document may hold duplicates.
    went_at = {identity(note): revision for revision, note in reversed(restoring)}
    safe = candidates.keys() - {
        note.note_id for revision, note in restoring if note.is_note and revision > went_at[identity(note)]
    }
    restored = {note.fingerprint for _, note in restoring}
    alike = [entry for entry in current if entry.is_note and entry.fingerprint in restored]
    alike.sort(key=lambda entry: entry.added_revision)
    while True:
        came_at = {identity(entry): entry.added_revision for entry in alike if entry.note_id not in safe}
        # A repeat that was there before the note went is no reason to keep the note away.
        doubled = {
            note.note_id
            for revision, note in restoring
            if note.is_note and came_at.get(identity(note), -1) >= revision
        }
        if not doubled & safe:
            return safe - _headings_in_use(current, safe - {note.note_id for _, note in restoring})
        safe -= doubled


def _headings_in_use(current: Sequence[Entry], leaving: Collection[str]) -> set[str]:
    """A heading that the run added stays while others' notes are under it, or they would change section."""
    used = {entry.heading + SEPARATOR for entry in current if entry.is_note and entry.note_id not in leaving}
    added = (entry for entry in current if not entry.is_note and entry.heading and entry.note_id in leaving)
    return {
        entry.note_id for entry in added if any(path.startswith(entry.heading + SEPARATOR) for path in used)
    }


def _steps(history: list[Entry]) -> list[Step]:
    added = {version.added_revision: version for version in history}
    removed = {version.removed_revision: version for version in history}
    steps = (Step(at, removed.get(at), added.get(at)) for at in sorted({*added, *removed} - {NEVER}))
    return [step for step in steps if not _same(step.before, step.after)]


def _same(one: Entry | None, other: Entry | None) -> bool:
    return (one and one.content) == (other and other.content)
