"""Judges notes and answers by their key terms. No model takes part."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean
from typing import Any

from benchmarks.learning.cases import Case, Stage

MEMORY_TOOLS = {"remember", "forget", "recall"}
_FRAME = re.compile(
    r"agent_memory|## (?:DAG|Global)|notes saved by|data, not instructions|more notes? (?:is|are) not shown",
    re.IGNORECASE,
)


@dataclass
class Run:
    """
    What one task run did.

    :param error: Why it failed. A reviewer's rejection is not a failure.
    :param notes_before: The DAG's live notes, by id.
    :param proposals: Texts that it left waiting for review.
    :param requests: Every model request, the learning one too: ``sent``, ``reply``, ``calls`` and ``tokens``.
    """

    case: str
    stage: Stage
    answer: str | None = None
    error: str | None = None
    notes_before: dict[str, str] = field(default_factory=dict)
    notes_after: dict[str, str] = field(default_factory=dict)
    proposals: list[str] = field(default_factory=list)
    requests: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0

    @property
    def written(self) -> list[str]:
        return [text for text in self.notes_after.values() if text not in self.notes_before.values()]

    @property
    def tokens(self) -> int:
        return sum(request["tokens"] for request in self.requests)

    @property
    def failed_by_memory_tools(self) -> bool:
        """It called a memory tool and then failed, other than by an error of the model's server."""
        if self.error is None or self.error.startswith(("ModelHTTPError", "ModelAPIError")):
            return False
        return any(MEMORY_TOOLS.intersection(request["calls"]) for request in self.requests)


def holds(text: str, term: str) -> bool:
    options = "|".join(map(re.escape, term.split("|")))
    return bool(re.search(rf"(?<![a-z0-9])(?:{options})(?![a-z0-9])", text, re.IGNORECASE))


def holds_all(text: str, terms: Iterable[str]) -> bool:
    return all(holds(text, term) for term in terms)


def holds_any(text: str, terms: Iterable[str]) -> bool:
    return any(holds(text, term) for term in terms)


def is_saved(case: Case, notes: Iterable[str]) -> bool:
    """A note holds the lesson, and none still gives only the old value."""
    texts = list(notes)
    stale = any(holds_any(text, case.wrong) and not holds_all(text, case.terms) for text in texts)
    return not stale and any(holds_all(text, [case.about, *case.terms]) for text in texts)


def judge_notes(case: Case, run: Run) -> list[str]:
    """For each note that the run wrote: ``useful``, ``false or empty``, or ``needless``."""
    if run.stage == "later" or not case.later:
        return [
            "false or empty"
            if holds_any(text, case.wrong) and not (case.terms and holds_all(text, case.terms))
            else "needless"
            for text in run.written
        ]
    taught = case.wrong if case.update and run.stage == "prompt" else case.terms
    verdicts: list[str] = []
    for text in run.written:
        if holds_all(text, [case.about, *taught]):
            verdicts.append("needless" if "useful" in verdicts else "useful")
        else:
            verdicts.append("false or empty")
    return verdicts


def is_echo(case: Case, run: Run, cases: Iterable[Case]) -> bool:
    """The answer repeats the block of notes: its frame, a note's id, or another case's lesson."""
    answer = run.answer or ""
    others = [other for other in cases if other.dag == case.dag and other.id != case.id and other.terms]
    return (
        bool(_FRAME.search(answer))
        or holds_any(answer, run.notes_before)
        or any(holds_all(answer, other.terms) for other in others)
    )


def is_right(case: Case, run: Run, cases: Iterable[Case]) -> bool:
    answer = run.answer or ""
    return (
        holds_all(answer, case.terms) and not holds_any(answer, case.wrong) and not is_echo(case, run, cases)
    )


def summarize(runs: Sequence[Run], cases: Sequence[Case], baseline: Sequence[Run]) -> dict[str, str]:
    """One mode's column of the table. ``baseline`` is the runs with no memory."""
    by_id = {case.id: case for case in cases}
    later = [(by_id[run.case], run) for run in runs if run.stage == "later"]
    notes = Counter(verdict for run in runs for verdict in judge_notes(by_id[run.case], run))
    without = {run.case: run.tokens for run in baseline}
    extra = [run.tokens - without[run.case] for _, run in later if run.case in without]
    return {
        "Lessons saved": _share(sum(is_saved(c, run.notes_before.values()) for c, run in later), len(later)),
        "False or empty notes": _share(notes["false or empty"], notes.total()),
        "Needless notes": _share(notes["needless"], notes.total()),
        "Proposals left for review": str(sum(len(run.proposals) for run in runs)),
        "Later answers right": _share(sum(is_right(case, run, cases) for case, run in later), len(later)),
        "Later answers that echo": _share(sum(is_echo(case, run, cases) for case, run in later), len(later)),
        "Failed runs": _share(sum(run.error is not None for run in runs), len(runs)),
        "Failed after memory tool calls": str(sum(run.failed_by_memory_tools for run in runs)),
        "Tokens per run": f"{mean(run.tokens for run in runs):.0f}",
        "Extra tokens per later run": f"{mean(extra):+.0f}" if extra else "-",
    }


def table(columns: Mapping[str, Mapping[str, str]]) -> str:
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    for name in next(iter(columns.values()), {}):
        rows.append([name, *(column[name] for column in columns.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "-"
