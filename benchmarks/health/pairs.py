"""Precision and recall on labelled pairs of notes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from airflow_agent_memory.core.health.grouping import find_groups
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.scope import Scope

KINDS = ("duplicate", "conflict")
NEITHER = "neither"
TUNING, HELD_OUT = (Path(__file__).with_name(name) for name in ("tuning.txt", "held_out.txt"))
LEAST_PRECISION, LEAST_RECALL = 0.9, 0.8


@dataclass(frozen=True)
class Pair:
    label: str
    first: str
    second: str


@dataclass(frozen=True)
class Score:
    right: int
    found: int
    labelled: int

    @property
    def precision(self) -> float:
        return self.right / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.labelled, 1)

    @property
    def meets_targets(self) -> bool:
        return self.precision >= LEAST_PRECISION and self.recall >= LEAST_RECALL


def read(path: Path) -> list[Pair]:
    """A line such as ``[conflict]`` labels the lines after it, which are two notes with `` | `` between."""
    pairs, label = [], ""
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if line.strip() in [f"[{one}]" for one in (*KINDS, NEITHER)]:
            label = line.strip()[1:-1]
        elif line.strip() and not line.startswith("# "):
            if not label or line.count(" | ") != 1:
                raise ValueError(f"{path}:{number}: expected a label such as [conflict], or 'note | note'.")
            pairs.append(Pair(label, *line.split(" | ")))
    return pairs


def as_notes(texts: Sequence[str]) -> list[NoteVersion]:
    scope = Scope("benchmark")
    return [NoteVersion(f"{at:012x}", at, scope, text, "", at, at) for at, text in enumerate(texts, 1)]


def judge(pair: Pair) -> str:
    """What the health check says of a memory that holds only these two notes."""
    groups = find_groups(as_notes([pair.first, pair.second]), 2)
    return groups[0].relation.kind if groups else NEITHER


def score(pairs: Sequence[Pair], kinds: Collection[str] = KINDS) -> Score:
    """A finding of the wrong kind is both a false one and a missed one."""
    judged = [(pair.label, judge(pair)) for pair in pairs]
    return Score(
        right=sum(label == found and label in kinds for label, found in judged),
        found=sum(found in kinds for _, found in judged),
        labelled=sum(label in kinds for label, _ in judged),
    )
