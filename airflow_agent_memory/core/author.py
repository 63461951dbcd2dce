"""Who made a change."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Author:
    """A person, a try of a task, or both when the person approved what the task proposed."""

    user: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    logical_date: datetime | None = None

    def __str__(self) -> str:
        if self.task_id is None:
            return self.user or "unknown"
        mapped = "" if self.map_index in (None, -1) else f"[{self.map_index}]"
        approved = f", approved by {self.user}" if self.user else ""
        return f"{self.dag_id}.{self.task_id}{mapped} ({self.run_id}, try {self.try_number}){approved}"
