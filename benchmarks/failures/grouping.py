"""Signatures and the matching of notes, on labelled errors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from airflow_agent_memory.core.failures.matching import strength
from airflow_agent_memory.core.failures.signature import key_lines, signature

TUNING, HELD_OUT = (Path(__file__).with_name(name) for name in ("tuning.txt", "held_out.txt"))
LEAST_RIGHT = 0.95


@dataclass
class Kind:
    name: str
    note: str | None = None
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Grouping:
    """An error is right only if its signature is that of all errors of its kind, and of no other."""

    right: int
    errors: int
    split: list[str]
    merged: list[str]


@dataclass(frozen=True)
class Matching:
    """Each kind's first error is offered every note of the batch."""

    found: int
    missed: list[str]
    #: The kinds that were shown another kind's note, and that note.
    wrong: list[tuple[str, str]]


def read(path: Path) -> list[Kind]:
    kinds: list[Kind] = []
    for section in path.read_text().split("\n== ")[1:]:
        head, *errors = section.rstrip().split("\n--\n")
        name, _, note = head.partition("\nnote: ")
        kinds.append(Kind(name, note or None, errors))
    return kinds


def group(kinds: Sequence[Kind]) -> Grouping:
    signatures = {kind.name: set(map(signature, kind.errors)) for kind in kinds}
    names = defaultdict(set)
    for name, found in signatures.items():
        for one in found:
            names[one].add(name)
    split = [name for name, found in signatures.items() if len(found) > 1]
    merged = [name for name, found in signatures.items() if any(len(names[one]) > 1 for one in found)]
    right = sum(len(kind.errors) for kind in kinds if kind.name not in (*split, *merged))
    return Grouping(right, sum(len(kind.errors) for kind in kinds), split, merged)


def match(kinds: Sequence[Kind]) -> Matching:
    notes = [kind.note for kind in kinds if kind.note]
    found, missed, wrong = 0, [], []
    for kind in kinds:
        lines = key_lines(kind.errors[0])
        evidence, shown = max((strength(lines, note), note) for note in notes)
        if evidence and shown == kind.note:
            found += 1
        elif evidence:
            wrong.append((kind.name, shown))
        elif kind.note:
            missed.append(kind.name)
    return Matching(found, missed, wrong)


def measure() -> bool:
    shares = []
    for path in (TUNING, HELD_OUT):
        kinds = read(path)
        grouping, matching = group(kinds), match(kinds)
        shares.append(grouping.right / grouping.errors)
        print(f"{path.name}: {grouping.right} of {grouping.errors} errors right ({shares[-1]:.1%})")
        print(f"  Of {len(kinds)} kinds, split: {grouping.split}\n  Merged: {grouping.merged}")
        print(f"  Notes found: {matching.found} of {sum(bool(kind.note) for kind in kinds)}")
        print(f"  Missed: {matching.missed}\n  Shown another kind's note: {matching.wrong}")
    return min(shares) >= LEAST_RIGHT
