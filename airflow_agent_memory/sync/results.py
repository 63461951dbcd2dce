"""The result types of Git sync."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from airflow_agent_memory.service.shapes import InScope

Status = Literal["synced", "modified", "untracked", "conflict", "missing"]
Outcome = Literal["pulled", "published", "discarded", "resolved", "conflict", "refused"]

_MAX_NAMES = 5


@dataclass(frozen=True)
class FileResult:
    path: str
    outcome: Outcome
    message: str | None = None

    @property
    def is_left_out(self) -> bool:
        return self.outcome in ("conflict", "refused")


@dataclass(frozen=True)
class SyncResult:
    message: str
    #: The commit that was published, or else the branch's latest.
    commit: str | None
    #: Only the files that something happened to.
    files: list[FileResult]
    #: ``incomplete`` if a file was refused or is in conflict.
    state: Literal["succeeded", "incomplete"]


@dataclass(frozen=True)
class LastSync:
    action: str
    user: str | None
    at: datetime
    state: Literal["running", "succeeded", "incomplete", "failed", "interrupted"]
    message: str


@dataclass(frozen=True)
class FileStatus(InScope):
    path: str
    status: Status
    #: Set for an agent's file, whose scope is global.
    agent: str | None
    #: Whether the current live version is on the review branch, not yet merged.
    in_review: bool
    #: Why the last pull rejected the file.
    problem: str | None


@dataclass(frozen=True)
class SyncStatus:
    configured: bool
    #: How to configure sync, if it is not.
    message: str | None
    url: str | None
    branch: str | None
    review_branch: str | None
    path: str | None
    interval: int
    commit: str | None
    last_sync: LastSync | None
    counts: dict[Status, int]
    files: list[FileStatus]
    total_entries: int
    #: Up to 100 files in Git that look like memory but are misnamed, each with the reason.
    skipped: list[FileResult] = field(default_factory=list)


@dataclass(frozen=True)
class NoteConflict:
    """A note that both sides changed. An empty text means that it is not there."""

    base: str
    live: str
    git: str


@dataclass(frozen=True)
class FileDiff:
    path: str
    status: Status
    #: A unified diff from Git's version to the live one.
    diff: str
    live: str
    #: None if the file is refused.
    git: str | None
    conflicts: list[NoteConflict]
    #: Both sides' changes, with the live side of each conflict: a start for settling it by hand.
    merged: str | None
    problem: str | None
    #: Pass this when resolving a conflict, so that a change made meanwhile is not overwritten.
    version: str


def name_some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MAX_NAMES:,} more" if len(paths) > _MAX_NAMES else ""
    return ", ".join(paths[:_MAX_NAMES]) + more


def summarise(files: Sequence[FileResult]) -> list[str]:
    by_outcome = defaultdict(list)
    for file in files:
        by_outcome[file.outcome].append(file.path)
    named = [f"{outcome.capitalize()}: {name_some(paths)}." for outcome, paths in by_outcome.items()]
    # Every conflict has the same explanation, and the status and the diff give it.
    details = dict.fromkeys(file.message for file in files if file.message and file.outcome != "conflict")
    return named + list(details)[:_MAX_NAMES]
