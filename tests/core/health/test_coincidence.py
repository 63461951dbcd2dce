import random

import pytest

from airflow_agent_memory.core.health.coincidence import Coincidence, EndedTask, coincidences


def runs(given, given_bad, others, others_bad, notes=("a",)):
    return [
        *(EndedTask(f"given_{at}", at < given_bad, [*notes, "always"]) for at in range(given)),
        *(EndedTask(f"other_{at}", at < others_bad, ["always"]) for at in range(others)),
    ]


@pytest.mark.parametrize("counts", [(5, 5, 5, 0), (10, 8, 20, 1), (100, 40, 1900, 50), (1000, 990, 1000, 10)])
def test_a_clear_difference_is_found_with_its_counts(counts):
    assert coincidences(runs(*counts, notes="ab")) == [Coincidence(("a", "b"), *counts)]


@pytest.mark.parametrize(
    "counts",
    [(4, 4, 50, 0), (50, 50, 4, 0), (6, 3, 6, 1), (1000, 200, 1000, 50), (20, 0, 20, 20), (9, 9, 9, 9)],
)
def test_few_runs_and_small_differences_are_not_reported(counts):
    assert coincidences(runs(*counts)) == []


def test_the_mapped_instances_of_one_run_are_not_several_failures():
    assert coincidences([EndedTask("monday", True, ["a"])] * 20 + runs(0, 0, 20, 0)) == []


def test_chance_alone_seldom_makes_one_of_many_notes_suspect():
    pick, notes = random.Random(0), [f"note_{at}" for at in range(100)]
    tasks = [
        [EndedTask(str(at), pick.random() < 0.3, pick.sample(notes, 15)) for at in range(60)]
        for _ in range(100)
    ]
    assert sum(bool(coincidences(task)) for task in tasks) <= 5
