"""What an erase found, and what it could not reach."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from airflow_agent_memory.core.erasing import Eraser


@dataclass(frozen=True)
class Place:
    #: Such as "note", "forgotten note", "proposal", "message" or "file version".
    kind: str
    where: str
    #: Of the note, revision, proposal, failure, file version or audit event.
    id: str | None
    #: The words around the text, or what a key holds. Only a dry run has it.
    excerpt: str | None


@dataclass(frozen=True)
class NotReached:
    what: str
    advice: str


@dataclass(frozen=True)
class Receipt:
    dry_run: bool
    places: list[Place]
    total_entries: int
    #: How many places there are of each kind.
    counts: dict[str, int]
    not_reached: list[NotReached]


_OUTSIDE = (
    NotReached(
        "Git",
        "If memory was synced, publish now, and then erase again: a publish's message names the files that "
        "it removed. The repository's history and its clones keep old versions.",
    ),
    NotReached(
        "Task logs and the rest of Airflow",
        "Logs, XComs, rendered templates, run ids, parameters and notes on runs are Airflow's own. Delete "
        "those runs and their logs.",
    ),
    NotReached(
        "Exports, backups and imported files",
        "Earlier copies still have it, and importing one brings it back. So may the database's own logs and "
        "free pages, until they are reused.",
    ),
    NotReached(
        "Model providers", "What was sent in prompts or for embeddings is subject to their retention."
    ),
    NotReached(
        "Other spellings, and binary files",
        "A nickname, an email address or a paraphrase is another text. PDFs and images are not read.",
    ),
)


class Findings:
    """One erase in progress. Steps report to it, and change nothing if ``dry_run`` is set."""

    def __init__(self, eraser: Eraser, dry_run: bool, most_listed: int | None) -> None:
        self.eraser, self.dry_run, self._most = eraser, dry_run, most_listed
        self._places: list[Place] = []
        self._counts: Counter[str] = Counter()
        self._left: dict[str, str] = {}

    def add(self, kind: str, where: str, place_id: object = None, excerpt: str | None = None) -> None:
        self._counts[kind] += 1
        if self._most is not None and len(self._places) >= self._most:
            return
        if not self.dry_run:  # People keep a receipt, so it must not be one more copy.
            where, excerpt = self.eraser.name(where), None
        self._places.append(Place(kind, where, None if place_id is None else str(place_id), excerpt))

    def leave(self, what: str, advice: str) -> None:
        self._left.setdefault(what, advice)

    def receipt(self) -> Receipt:
        left = [NotReached(*pair) for pair in self._left.items()]
        if self._most is not None and (more := len(left) - self._most) > 0:
            left[self._most :] = [NotReached(f"{more:,} more", "The command line lists them all.")]
        return Receipt(
            self.dry_run, self._places, self._counts.total(), dict(self._counts), [*left, *_OUTSIDE]
        )
