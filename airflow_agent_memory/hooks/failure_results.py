"""The types that the hook returns for failures and proposals. Their fields are a public interface."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from airflow_agent_memory.core.templates import escape_templates


@dataclass(frozen=True, slots=True)
class KnownFailure:
    """
    A kind of failure of one task. ``str()`` of it says how often it was seen and gives its fix, for an alert.

    :param error: The latest error, masked, with its causes and the end of a process's output.
    :param headline: The line of it that says most.
    :param count: How many tries failed so. In a callback, that includes the present one.
    :param fix: The text of the note that is tied to it, or that clearly matches it.
    :param retried: How many of the tries were followed by a retry that ended.
    :param cured: How many of those retries succeeded.
    """

    id: str
    dag_id: str
    task_id: str
    error: str
    headline: str
    count: int
    first_seen: datetime
    last_seen: datetime
    fix: str | None = None
    retried: int = 0
    cured: int = 0

    def __str__(self) -> str:
        first, last = (
            f"{one.astimezone(UTC):%Y-%m-%d %H:%M} UTC" for one in (self.first_seen, self.last_seen)
        )
        seen = (
            f"{self.count:,} times, first on {first} and last on {last}"
            if self.count > 1
            else f"1 time, on {first}"
        )
        retries = f" A retry cured it {self.cured:,} of {self.retried:,} times." if self.retried else ""
        fix = (
            f"Known fix: {self.fix}" if self.fix else "It has no fix yet. Write one in the task's Memory tab."
        )
        return escape_templates(f"This failure was seen {seen}.{retries} {fix}")


class NoKnownFailure:
    """What a template gets in place of None. It and its fields are false and empty, so the alert goes out."""

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return ""

    def __getattr__(self, name: str) -> str:
        if name not in KnownFailure.__dataclass_fields__:
            raise AttributeError(name)
        return ""


@dataclass(frozen=True, slots=True)
class PendingProposal:
    """
    A change to notes that waits for review. ``dag_id`` is None for global and shared memory.

    :param text: The note to add, its corrected wording, or the note to forget.
    :param old_text: The wording that it corrects.
    """

    id: str
    action: Literal["add", "replace", "forget"]
    text: str
    created_at: datetime
    old_text: str | None = None
    dag_id: str | None = None
    key: str | None = None
    shared: str | None = None

    def __str__(self) -> str:
        return escape_templates(self.text)
