"""What every part of an export builds on. The fields of a record are a released format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar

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
    #: The versions that exported notes have here.
    note_versions: dict[int, int] = field(default_factory=dict)


class Record(ABC):
    """A dataclass that is one line of an export."""

    type: ClassVar[str]

    @abstractmethod
    def restore(self, into: Importing) -> None: ...
