"""Timing in turns, and the figures that come of it."""

from __future__ import annotations

import json
import os
import random
import statistics
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

RESULTS = Path(__file__).parent / "results"

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Figure:
    """
    :param beside: What ``value`` is compared with, in the same unit.
    :param most: The target, if there is one: for the ratio, or with no ``beside`` for the value.
    """

    work: str
    value: float
    beside: float | None = None
    most: float | None = None
    unit: str = "ms"

    @property
    def judged(self) -> float:
        return self.value / self.beside if self.beside else self.value

    @property
    def is_missed(self) -> bool:
        return self.most is not None and self.judged > self.most

    def __str__(self) -> str:
        ratio = f" / {self.beside:,.2f} = {self.judged:.3f}" if self.beside else ""
        target = f", at most {self.most:g}: {'MISSED' if self.is_missed else 'met'}" if self.most else ""
        return f"{self.work}: {self.value:,.2f} {self.unit}{ratio}{target}"


def timed(work: Callable[..., object], *arguments: object) -> float:
    """Milliseconds."""
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def medians(sides: Mapping[Name, Callable[[], float]], rounds: int, warm_up: int = 1) -> dict[Name, float]:
    """Each round takes one sample of each side in a new order, so other load falls on all alike."""
    samples: dict[Name, list[float]] = {name: [] for name in sides}
    order = random.Random(0)
    for _ in range(warm_up + rounds):
        for name in order.sample(list(sides), len(sides)):
            samples[name].append(sides[name]())
    return {name: statistics.median(values[warm_up:]) for name, values in samples.items()}


def save(benchmark: str, database: str, figures: Sequence[Figure]) -> None:
    rows = [
        {name: round(value, 2) if isinstance(value, float) else value for name, value in asdict(one).items()}
        for one in figures
    ]
    lines = ",\n".join(map(json.dumps, rows))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{benchmark}-{database}.json").write_text(
        f'{{"load_average": {os.getloadavg()[0]:.1f}, "figures": [\n{lines}\n]}}\n'
    )


def load(benchmark: str, database: str) -> list[Figure]:
    saved = json.loads((RESULTS / f"{benchmark}-{database}.json").read_text())
    return [Figure(**row) for row in saved["figures"]]
