"""
Merge an exported scope into one that has its own history.

A note keeps its id between installations, and its *lineage* is the list of states that it went through.
The side whose lineage continues the other's is the newer one. If neither does, both changed the note.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from airflow_agent_memory.core.importing.edits import Difference, Edits, applied, digest, with_appended
from airflow_agent_memory.core.notes import layout, sections
from airflow_agent_memory.core.notes.entry import NEVER, Entry
from airflow_agent_memory.core.text import text_key


class NoteState(NamedTuple):
    """Texts are digests, so that an export can say that a note was forgotten without holding it."""

    text: str
    source: str
    heading: str
    pinned: bool
    expires_at: datetime | None


#: Oldest first. None is a removal.
Lineage = list[NoteState | None]


@dataclass
class MergedLineages:
    document: list[Entry] = field(default_factory=list)
    added: int = 0
    updated: int = 0
    removed: int = 0
    differences: list[Difference] = field(default_factory=list)


def lineages_of(versions: Iterable[Entry], removals: Collection[int]) -> dict[str, Lineage]:
    """
    :param versions: oldest first.
    :param removals: the revisions that count as a decision to remove a note, if it has not come back since.
    """
    by_id = defaultdict(list)
    for version in versions:
        if version.is_note:
            by_id[version.note_id].append(version)
    lineages = {}
    for note_id, own in by_id.items():
        states: Lineage = [_state(own[0])]
        for old, new in pairwise(own):
            states += [None, _state(new)] if old.removed_revision < new.added_revision else [_state(new)]
        if own[-1].removed_revision != NEVER and own[-1].removed_revision in removals:
            states.append(None)
        lineages[note_id] = [state for state, _ in groupby(states)]
    return lineages


def newer(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> Literal["same", "ours", "theirs", "both"]:
    """Which side changed a value since they last agreed, given each side's values, oldest first."""
    if ours[-1] == theirs[-1]:
        return "same"
    we_had_theirs, they_had_ours = theirs[-1] in ours, ours[-1] in theirs
    if we_had_theirs and they_had_ours:  # One side went back to an earlier value.
        we_had_theirs, they_had_ours = _continues(ours, theirs), _continues(theirs, ours)
    return "both" if we_had_theirs == they_had_ours else "ours" if we_had_theirs else "theirs"


def merge(
    current: Sequence[Entry],
    our_lineages: Mapping[str, Lineage],
    incoming: Sequence[Entry],
    their_lineages: Mapping[str, Lineage],
    last_position: int,
    overwrite: bool,
) -> MergedLineages:
    """With ``overwrite``, the export also wins where a note was changed here."""
    merged, edits = MergedLineages(), Edits()
    live = {entry.note_id: entry for entry in current}
    there = {entry.note_id: entry for entry in incoming}
    twins = _twins(current, incoming, their_lineages)
    arriving: dict[str, Entry] = {}
    for note_id, their_lineage in their_lineages.items():
        ours, theirs = live.get(twins.get(note_id, note_id)), there.get(note_id)
        our_lineage = our_lineages.get(ours.note_id if ours else note_id)
        if theirs is None and (ours is None or their_lineage[-1] is not None):
            continue
        if our_lineage is None or (ours is None and our_lineage[-1] is not None):
            our_lineage, side = [], "theirs"
        else:
            side = newer(*([state and state.text for state in one] for one in (our_lineage, their_lineage)))
        if note_id in twins and theirs is None:
            side = "both"  # Someone wrote it here too, so it is not theirs to remove.
        elif (
            note_id in twins
            and ours
            and theirs
            and side == "both"
            and text_key(ours.text) == text_key(theirs.text)
        ):
            theirs, side = replace(theirs, text=ours.text), "same"
        if side in ("ours", "both") and not overwrite:
            merged.differences.append(_difference(side == "ours", ours, theirs, note_id))
        elif ours and theirs:
            wanted = _combined(ours, our_lineage, theirs, their_lineage)
            merged.updated += wanted != ours
            if wanted.heading == ours.heading:
                edits.replaced[ours.note_id] = wanted
            else:
                edits.removed.add(ours.note_id)
                arriving[note_id] = wanted
        elif ours:
            edits.removed.add(ours.note_id)
            merged.removed += 1
        elif theirs:
            arriving[note_id] = replace(theirs, origin_revision=0)
            merged.added += 1

    at_the_end = _insert(edits, live, twins, incoming, arriving) | (_bare_headings(incoming) - live.keys())
    document = applied(current, edits, last_position)
    source = [arriving.get(entry.note_id, entry) for entry in incoming]
    merged.document = with_appended(document, source, at_the_end, last_position)
    return merged


def _state(entry: Entry) -> NoteState:
    text, source, heading = map(digest, (entry.text, entry.raw.strip(), sections.section_key(entry.heading)))
    return NoteState(text, source, heading, entry.pinned, entry.expires_at)


def _continues(longer: Sequence[Hashable], shorter: Sequence[Hashable]) -> bool:
    rest = (value for value, _ in groupby(longer))
    return all(value in rest for value, _ in groupby(shorter))


def _twins(
    current: Sequence[Entry], incoming: Sequence[Entry], their_lineages: Mapping[str, Lineage]
) -> dict[str, str]:
    """Map exported notes to notes that were written here too, in any of their wordings, by id."""
    pairs = {
        incoming[at].note_id: current[origin].note_id
        for at, origin in layout.counterparts(current, incoming).items()
    }
    taken = {*pairs.values(), *their_lineages}
    unpaired = {
        (digest(entry.text), digest(sections.section_key(entry.heading))): entry.note_id
        for entry in current
        if entry.is_note and entry.note_id not in taken
    }
    here = {entry.note_id for entry in current}
    for note_id, lineage in their_lineages.items():
        for state in filter(None, reversed(lineage)):
            if note_id not in pairs and note_id not in here and (state.text, state.heading) in unpaired:
                pairs[note_id] = unpaired.pop((state.text, state.heading))
    return {theirs: ours for theirs, ours in pairs.items() if theirs != ours and ours not in their_lineages}


def _difference(is_only_ours: bool, ours: Entry | None, theirs: Entry | None, note_id: str) -> Difference:
    note_id, here = (ours.note_id, "edited here") if ours else (note_id, "removed here")
    if is_only_ours:
        return Difference("kept", note_id, here)
    if theirs is None:
        return Difference("conflict", note_id, "in use here, and removed in the export")
    return Difference("conflict", note_id, f"{here}, and different in the export")


def _combined(ours: Entry, our_lineage: Lineage, theirs: Entry, their_lineage: Lineage) -> Entry:
    """Their text, and each other field from the side that changed it."""

    def take(name: str) -> bool:
        values = [[getattr(state, name) for state in one if state] for one in (our_lineage, their_lineage)]
        side = newer(*values)
        # If the two never agreed, a pin or a longer life wins, as it does when a note is saved again.
        return side == "theirs" or (side == "both" and outlasts.get(name, False))

    ends = ours.expires_at, theirs.expires_at
    outlasts = {"pinned": theirs.pinned, "expires_at": bool(ends[0] and (not ends[1] or ends[1] > ends[0]))}
    if ours.text != theirs.text:
        ours = replace(
            ours, raw=theirs.raw, text=theirs.text, fingerprint=theirs.fingerprint, origin_revision=0
        )
    elif take("source"):
        ours = replace(ours, raw=theirs.raw)
    return replace(
        ours, **{name: getattr(theirs, name) for name in ("heading", "pinned", "expires_at") if take(name)}
    )


def _bare_headings(document: Sequence[Entry]) -> set[str]:
    """A heading with nothing under it is a fact of its own."""
    levels = pairwise([*map(sections.level_of, document), 1])
    return {one.note_id for one, (own, after) in zip(document, levels, strict=True) if 0 < after <= own}


def _insert(
    edits: Edits,
    live: Mapping[str, Entry],
    twins: Mapping[str, str],
    incoming: Sequence[Entry],
    arriving: Mapping[str, Entry],
) -> set[str]:
    """Put each arriving note after the block that it follows in its section. Returns those that have none."""
    anchor = None
    at_the_end = set()
    for entry in incoming:
        here = live.get(twins.get(entry.note_id, entry.note_id))
        if note := arriving.get(entry.note_id):
            if anchor:
                edits.inserted.setdefault(anchor, []).append(note)
            else:
                at_the_end.add(note.note_id)
        elif here and sections.section_key(here.heading) == sections.section_key(entry.heading):
            anchor = here.note_id
        elif sections.level_of(entry):
            anchor = None
    return at_the_end
