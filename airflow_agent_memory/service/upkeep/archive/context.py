"""The options and the state of one export or import."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from airflow_agent_memory.core.errors import LimitExceeded, SecretRefused
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.upkeep.transactions import Transactions
from airflow_agent_memory.store.database import Connection


@dataclass(frozen=True)
class ExportOptions:
    with_forgotten: bool = False
    #: Only these DAGs' scopes and run records.
    dag_ids: Collection[str] | None = None
    #: Only live notes, and those of partitions only with ``with_keys``.
    notes_only: bool = False
    with_keys: bool = False
    #: Only these shared memories. With ``dag_ids``, both.
    shared: Collection[str] | None = None

    @property
    def is_whole(self) -> bool:
        return self.dag_ids is None and self.shared is None

    def covers(self, scope: Scope) -> bool:
        return self.is_whole or scope.dag_id in (self.dag_ids or ()) or scope.shared in (self.shared or ())

    @property
    def has_agents(self) -> bool:
        """Agents belong to no DAG, and their conversations go with them."""
        return self.is_whole and not self.notes_only


@dataclass(frozen=True)
class ImportOptions:
    dry_run: bool = False
    #: Whether the import wins over changes that were made here.
    overwrite: bool = False
    #: Whether to remove the notes of files that are no longer in the folder.
    prune: bool = False
    #: Whether to treat every record of an export as if its checksum were right.
    trust: bool = False
    encoding: str | None = None


@dataclass(frozen=True)
class Exporting:
    connection: Connection
    counts: Counter[str]
    options: ExportOptions


@dataclass(frozen=True)
class Checking:
    """
    The secret check and the limits, for one record.

    A *trusted* record is as an export wrote it, so its text passed the checks of that installation. Its
    settings or release may differ from ours, and a backup must still open, so a failure is only a warning.
    """

    is_trusted: bool
    warnings: list[str]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Wraps the checks of something that agents will read."""
        try:
            yield
        except (SecretRefused, LimitExceeded) as error:
            if not self.is_trusted:
                raise
            self.warnings.append(f"Warning: accepted, because it was stored where it was exported. {error}")

    def history(self, what: str, *texts: str | None) -> None:
        """Check each text alone: the end of one and the start of the next could look like a secret."""
        if not self.is_trusted:
            for text in dict.fromkeys(filter(None, texts)):
                screening.screen(text, what)


@dataclass(frozen=True)
class Importing:
    caller: Trusted
    options: ImportOptions
    transactions: Transactions = field(default_factory=Transactions)
    counts: Counter[str] = field(default_factory=Counter)
    #: A line for each thing that stays different from the export.
    differences: list[str] = field(default_factory=list)
    #: Maps a note's version in the export to its version in this database.
    note_versions: dict[int, int] = field(default_factory=dict)
    #: The agents that the export has had so far.
    agents: set[str] = field(default_factory=set)
    #: The shared memories whose access settings it has had so far.
    shared: set[str] = field(default_factory=set)

    def differs(self, kind: str, what: str, cause: str) -> None:
        self.counts["conflicts" if kind == "conflict" else "kept_as_changed_here"] += 1
        self.differences.append(f"{kind.capitalize()}: {what}: {cause}.")
