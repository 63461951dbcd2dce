"""What the demo's Airflow is given, beside what its two runs save, so that there is something to look at."""

from __future__ import annotations

from dags_examples.demo.local_airflow import MEMORY_API, LocalAirflow

GLOBAL_MEMORY = """\
# Conventions

- All schedules and timestamps are in UTC.
- The warehouse is read-only on Sundays from 02:00 to 04:00.
"""


def seed(airflow: LocalAirflow) -> None:
    """Called before the two runs."""
    airflow.client().put(MEMORY_API, json={"content": GLOBAL_MEMORY}).raise_for_status()
