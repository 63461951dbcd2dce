"""The state of one export or import."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.store.database import Connection


@dataclass(frozen=True)
class Exporting:
    connection: Connection
    counts: Counter[str]
    with_forgotten: bool


@dataclass(frozen=True)
class Importing:
    connection: Connection
    caller: Trusted
    counts: Counter[str] = field(default_factory=Counter)
    #: Maps a note's version in the export to its version in this database.
    note_versions: dict[int, int] = field(default_factory=dict)
