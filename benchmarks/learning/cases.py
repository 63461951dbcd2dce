"""The cases, and the order in which they are run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

Stage = Literal["prompt", "update", "later"]
STAGES: tuple[Stage, ...] = ("prompt", "update", "later")


@dataclass(frozen=True)
class Case:
    """
    Something that happens to a DAG. A term is a word or phrase, or several with ``|`` for "or".

    :param prompt: The first run's request.
    :param tool_result: What that run's ``lookup`` tool answers. Other runs have no such tool.
    :param feedback: What a reviewer says of that run's draft, before giving the ``verdict`` on the next one.
    :param update: The request of a second run, in which the fact changes.
    :param later: A request that needs the lesson and does not hold it. None if there is nothing to learn.
    :param about: A term that a right note must hold, to say what it applies to.
    :param terms: Terms that a right note and a right answer must all hold.
    :param wrong: The value before the ``update``, or a guess that memory must not keep.
    """

    id: str
    dag: str
    system: str
    prompt: str
    tool_result: str | None = None
    feedback: str | None = None
    verdict: Literal["approve", "reject"] | None = None
    update: str | None = None
    later: str | None = None
    about: str = ""
    terms: Sequence[str] = ()
    wrong: Sequence[str] = ()


def load() -> list[Case]:
    dags = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text(encoding="utf-8"))
    return [
        Case(dag=name, system=dag["system"], **case) for name, dag in dags.items() for case in dag["cases"]
    ]


def steps(cases: Sequence[Case], *, with_memory: bool) -> list[tuple[Case, Stage]]:
    """Later prompts come last, so they meet the other cases' notes. Without memory, only they are needed."""
    stages = STAGES if with_memory else STAGES[-1:]
    return [(case, stage) for stage in stages for case in cases if getattr(case, stage)]
