"""The labelled sets, and how a ranking is scored on them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"
LIMIT = 10


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    #: The texts of the notes that answer it. ``None`` is one that does not exist, and counts as a miss.
    evidence: Sequence[str | None]

    def recall(self, found: Sequence[str]) -> float:
        """The share of the evidence that was found. With no evidence, 1 if nothing was."""
        if not self.evidence:
            return float(not found)
        return sum(text in found for text in self.evidence) / len(self.evidence)

    def reciprocal_rank(self, found: Sequence[str]) -> float:
        return next((1 / rank for rank, text in enumerate(found, 1) if text in self.evidence), 0.0)


@dataclass(frozen=True)
class Memory:
    name: str
    document: str
    questions: Sequence[Question]


def read(document: Path, kind: str = "") -> Memory:
    """A Markdown file, with its questions in the ``.jsonl`` beside it."""
    rows = map(json.loads, document.with_suffix(".jsonl").read_text("utf-8").splitlines())
    questions = [
        Question(row.get("kind", kind), row["question"], [text and text.strip() for text in row["evidence"]])
        for row in rows
    ]
    return Memory(document.stem, document.read_text("utf-8"), questions)


def read_folder(folder: Path) -> list[Memory]:
    """Numbered files, as LoCoMo's conversations are, count as one set under the folder's name."""
    documents = [path.with_suffix(".md") for path in sorted(folder.glob("*.jsonl"))]
    return [read(path, folder.name if path.stem.isdigit() else path.stem) for path in documents]


def operations() -> Memory:
    """Each log excerpt is asked twice: alone, and inside a whole task log."""
    memory = read(DATA / "operations.md")
    log = (DATA / "task-log.txt").read_text("utf-8")
    in_a_log = [
        replace(question, kind="whole log", text=log.replace("$error", question.text))
        for question in memory.questions
        if question.kind == "log"
    ]
    return replace(memory, questions=[*memory.questions, *in_a_log])
