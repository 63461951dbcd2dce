"""The CPU time of ``GET S/health`` on memories of two sizes, and what it finds among that many notes."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Sequence
from itertools import islice

from airflow_agent_memory.core.health.grouping import find_groups
from benchmarks.health import pairs
from benchmarks.speed import corpus

MOST_RATIO = 12
_SUBJECTS = "feed export report table sync invoice backup dashboard queue model"
_CLAIMS = (
    "arrives at {hour:02}:{minute:02} UTC",
    "has about {number} rows",
    "is kept for {minute} days",
    "is owned by {name}",
    "must not be rerun after {hour:02}:00",
    "fails with E{number} when {name} is down",
)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def short_facts(size: int, seed: int = 0) -> list[str]:
    """Notes in a few wordings, about customers who have 20 each. Many contradict another."""
    pick = random.Random(seed)
    names = ["".join(pick.choices(_SYLLABLES, k=4)).title() for _ in range(size // 20 + 1)]
    return [
        f"{pick.choice(names)}'s {pick.choice(_SUBJECTS.split())} {pick.choice(_CLAIMS)}.".format(
            hour=pick.randrange(24),
            minute=pick.randrange(60),
            number=pick.randrange(100, 10_000),
            name=pick.choice(names),
        )
        for _ in range(size)
    ]


def operations(size: int, seed: int = 0) -> list[str]:
    """Longer notes. Each has hundreds of near copies, which is the worst case for finding candidates."""
    return list(islice(corpus.notes(seed), size))


CORPORA = {"short facts": short_facts, "operations": operations}


def seconds(name: str, sizes: Sequence[int], repeats: int) -> dict[int, tuple[float, float]]:
    """For each size, the median CPU seconds of the first request after a change, and of the next one."""
    from tests.api.memory import B, put, remember
    from tests.harness.api import Api

    admin = Api()("admin")
    paths = {size: f"{B}/dags/{name.replace(' ', '_')}_{size}" for size in sizes}
    for size, path in paths.items():
        put(admin, "".join(f"- {text}\n" for text in CORPORA[name](size - repeats, seed=size)), path)

    def timed(path: str) -> float:
        started = time.process_time()
        admin.get(f"{path}/health").raise_for_status()
        return time.process_time() - started

    times: dict[int, list[tuple[float, float]]] = {size: [] for size in sizes}
    for repeat in range(repeats):
        for size, path in paths.items():
            remember(admin, f"Change {repeat} was made.", path)
            times[size].append((timed(path), timed(path)))
    return {
        size: (statistics.median(first for first, _ in both), statistics.median(again for _, again in both))
        for size, both in times.items()
    }


def found_among(labelled: Sequence[pairs.Pair], size: int) -> pairs.Score:
    """Shuffles the pairs of each label into a memory of that size, and scores those that share a finding."""
    right = found = 0
    for label in (*pairs.KINDS, pairs.NEITHER):
        # One note may be in several pairs, so each is used once.
        chosen = list({pair.first: pair for pair in labelled if pair.label == label}.values())
        texts = [text for pair in chosen for text in (pair.first, pair.second)]
        texts += short_facts(size // 2) + operations(size // 2)
        random.Random(0).shuffle(texts)
        groups = find_groups(pairs.as_notes(texts), len(texts))
        group_of = {texts[place]: group for group in groups for place in group.members}
        together = [
            group
            for pair in chosen
            if (group := group_of.get(pair.first)) and group is group_of.get(pair.second)
        ]
        found += len(together)
        right += sum(group.relation.kind == label for group in together)
    return pairs.Score(right, found, len({(p.label, p.first) for p in labelled if p.label in pairs.KINDS}))
