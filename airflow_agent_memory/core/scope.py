"""Where a note lives: global memory, a DAG's, or one partition of a DAG's."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from airflow_agent_memory.core.errors import InvalidInput

MAX_NAME_LENGTH = 250
_DAG_ID = re.compile(r"[\w.-]+")


@dataclass(frozen=True, slots=True)
class Scope:
    """Identifies one memory. Use its properties and methods, rather than branching on its fields."""

    dag_id: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if self.dag_id is not None:
            check_dag_id(self.dag_id)
        if self.key is not None:
            check_key(self.key)
            if self.dag_id is None:
                raise InvalidInput("Global memory has no partitions. Leave out the key, or name a DAG.")

    def __str__(self) -> str:
        if self.dag_id is None:
            return "global memory"
        partition = "" if self.key is None else f", key {self.key!r}"
        return f"the memory of DAG {self.dag_id!r}{partition}"

    @classmethod
    def from_names(cls, values: Mapping[str, Any]) -> Scope:
        """The reverse of ``names``. Other entries are ignored."""
        return cls(**{name: values.get(name) for name in GLOBAL.names})

    @property
    def names(self) -> dict[str, str | None]:
        """The flat form that JSON, page URLs and command arguments use."""
        return {"dag_id": self.dag_id, "key": self.key}

    @property
    def title(self) -> str:
        return " / ".join(filter(None, self.names.values())) or "Global"

    @property
    def kind(self) -> Literal["global", "dag", "key"]:
        return "global" if self.dag_id is None else "dag" if self.key is None else "key"

    @property
    def path(self) -> tuple[str, ...]:
        """The unquoted URL path segments under the memory API. The key is in ``query``."""
        return () if self.dag_id is None else ("dags", self.dag_id)

    @property
    def query(self) -> dict[str, str]:
        return {} if self.key is None else {"key": self.key}

    def without_key(self) -> Scope:
        """The scope that a partition is part of, and whose permissions apply. Any other returns itself."""
        return self if self.key is None else replace(self, key=None)

    def with_wider(self) -> tuple[Scope, ...]:
        """This scope and those that a reader of it also sees, widest first."""
        return tuple(dict.fromkeys((GLOBAL, self.without_key(), self)))


def check_dag_id(dag_id: str) -> None:
    if len(dag_id) > MAX_NAME_LENGTH or not _DAG_ID.fullmatch(dag_id):
        raise InvalidInput(
            f"{dag_id[:60]!r} is not a DAG id. Use 1 to {MAX_NAME_LENGTH} letters, digits, dashes, dots "
            "and underscores."
        )


def check_key(key: str) -> None:
    if not key.strip():
        raise InvalidInput("The key is empty. Give it a value, or leave it out to use the DAG's own memory.")
    if len(key) > MAX_NAME_LENGTH:
        raise InvalidInput(f"The key has {len(key):,} characters. Shorten it to {MAX_NAME_LENGTH}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in key):
        raise InvalidInput("The key holds a control character, such as NUL or a line break. Remove it.")


GLOBAL = Scope()
