"""Finds notes whose runs ended badly clearly more often than the other runs of the same task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import comb

#: With fewer runs on either side, or fewer that ended badly, nothing is reported.
_LEAST_RUNS, LEAST_BAD_RUNS = 5, 3

_LEAST_DIFFERENCE = 0.3
_MOST_CHANCE = 0.01
#: The chance of any false finding for a task. It is shared among all sets of runs that are tested.
_MOST_CHANCE_IN_ALL = 0.05


@dataclass(frozen=True, slots=True)
class EndedTask:
    """A task instance, as its last try ended."""

    run_id: str
    is_bad: bool
    note_ids: Collection[str]


@dataclass(frozen=True, slots=True)
class Coincidence:
    #: These were given to exactly the same runs, so the counts cannot tell them apart.
    note_ids: tuple[str, ...]
    given: int
    given_bad: int
    others: int
    others_bad: int


def coincidences(ended: Sequence[EndedTask]) -> list[Coincidence]:
    """Takes the instances of one task."""
    given_to = defaultdict(list)
    for place, task in enumerate(ended):
        for note_id in task.note_ids:
            given_to[note_id].append(place)
    alike = defaultdict(list)
    for note_id, places in given_to.items():
        if _LEAST_RUNS <= len(places) <= len(ended) - _LEAST_RUNS:
            alike[tuple(places)].append(note_id)
    all_bad = sum(task.is_bad for task in ended)
    found = []
    for group, note_ids in alike.items():
        bad_runs = [ended[place].run_id for place in group if ended[place].is_bad]
        given, bad = len(group), len(bad_runs)
        one = Coincidence(tuple(note_ids), given, bad, len(ended) - given, all_bad - bad)
        if (
            # The mapped instances of one run fail together, and so are one piece of evidence.
            len(set(bad_runs)) >= LEAST_BAD_RUNS
            and bad / given - one.others_bad / one.others >= _LEAST_DIFFERENCE
            and _is_unlikely(one, min(_MOST_CHANCE, _MOST_CHANCE_IN_ALL / len(alike)))
        ):
            found.append(one)
    return found


def _is_unlikely(one: Coincidence, most_chance: float) -> bool:
    """Fisher's exact test, one-sided."""
    all_bad = one.given_bad + one.others_bad
    term = comb(one.given, one.given_bad) * comb(one.others, one.others_bad)
    term_chance, chance = term / comb(one.given + one.others, all_bad), 0.0
    for bad in range(one.given_bad, min(one.given, all_bad) + 1):
        chance += term_chance
        term_chance *= (one.given - bad) * (all_bad - bad) / ((bad + 1) * (one.others - all_bad + bad + 1))
    return chance <= most_chance
