"""Where a note lives: global memory, a shared memory, a DAG's, or one partition of a DAG's."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from airflow_agent_memory.core.errors import InvalidInput

MAX_NAME_LENGTH = 250
#: How many shared memories one load or search may name.
MAX_SHARED = 20
#: Marks a shared memory's name where a DAG id or a word such as "global" could stand. No DAG id has a colon.
SHARED_PREFIX = "shared:"

_MAX_SHARED_NAME_LENGTH = 100
_DAG_ID = re.compile(r"[\w.-]+")
_SHARED_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True, slots=True)
class Scope:
    """Identifies one memory. Use its properties and methods, rather than branching on its fields."""

    dag_id: str | None = None
    key: str | None = None
    shared: str | None = None

    def __post_init__(self) -> None:
        if self.shared is not None:
            check_shared_name(self.shared)
            if self.dag_id is not None or self.key is not None:
                raise InvalidInput(
                    "A shared memory belongs to no DAG and has no partitions. Name either it, or a DAG."
                )
        if self.dag_id is not None:
            check_dag_id(self.dag_id)
        if self.key is not None:
            check_key(self.key)
            if self.dag_id is None:
                raise InvalidInput("Global memory has no partitions. Leave out the key, or name a DAG.")

    def __str__(self) -> str:
        if self.shared is not None:
            return f"the shared memory {self.shared!r}"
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
        return {"dag_id": self.dag_id, "key": self.key, "shared": self.shared}

    @classmethod
    def from_owner(cls, owner: str, key: str | None = None) -> Scope:
        """The reverse of ``owner``."""
        if owner.startswith(SHARED_PREFIX):
            return cls(key=key, shared=owner.removeprefix(SHARED_PREFIX))
        return cls(owner or None, key)

    @property
    def owner(self) -> str:
        """One text for the scope without its key: a DAG id, ``shared:NAME``, or "" for global memory."""
        # It is stored, so a change here needs a migration.
        return self.dag_id or "" if self.shared is None else SHARED_PREFIX + self.shared

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.owner, self.key))) or "Global"

    @property
    def kind(self) -> Literal["global", "shared", "dag", "key"]:
        if self.shared is not None:
            return "shared"
        return "global" if self.dag_id is None else "dag" if self.key is None else "key"

    @property
    def path(self) -> tuple[str, ...]:
        """The unquoted URL path segments under the memory API. The key is in ``query``."""
        if self.shared is not None:
            return ("shared", self.shared)
        return () if self.dag_id is None else ("dags", self.dag_id)

    @property
    def query(self) -> dict[str, str]:
        return {} if self.key is None else {"key": self.key}

    def without_key(self) -> Scope:
        """The scope that a partition is part of, and whose permissions apply. Any other returns itself."""
        return self if self.key is None else replace(self, key=None)

    def with_wider(self, shared: Collection[str] = ()) -> tuple[Scope, ...]:
        """This scope and those that a reader of it also sees, widest first, with those shared memories."""
        if shared and self.dag_id is None:
            raise InvalidInput(f"Shared memories are read beside a DAG's, not beside {self}. Name a DAG.")
        named = (Scope(shared=name) for name in sorted(shared))
        return tuple(dict.fromkeys((GLOBAL, *named, self.without_key(), self)))

    def is_wider_than(self, other: Scope) -> bool:
        """Whether readers of ``other`` can see this scope too. Any DAG might be admitted to a shared one."""
        if self.shared is not None:
            return other.dag_id is not None
        return self in other.with_wider()[:-1]


def check_dag_id(dag_id: str) -> None:
    if len(dag_id) > MAX_NAME_LENGTH or not _DAG_ID.fullmatch(dag_id):
        raise InvalidInput(
            f"{dag_id[:60]!r} is not a DAG id. Use 1 to {MAX_NAME_LENGTH} letters, digits, dashes, dots "
            "and underscores."
        )


def check_shared_name(name: str) -> None:
    if len(name) > _MAX_SHARED_NAME_LENGTH or not _SHARED_NAME.fullmatch(name):
        raise InvalidInput(
            f"{name[:60]!r} is not the name of a shared memory. Use 1 to {_MAX_SHARED_NAME_LENGTH} letters, "
            "digits, dashes, dots and underscores, and start with neither a dash nor a dot."
        )


def shared_names(value: object) -> tuple[str, ...]:
    """Read the ``shared`` option: a list of names, or a text with commas between them."""
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple | set | frozenset) or not all(isinstance(n, str) for n in names):
        raise InvalidInput(
            f"shared must be the name of a shared memory or a list of them, not {value!r:.80}."
        )
    if len(names) > MAX_SHARED:
        raise InvalidInput(f"shared names {len(names):,} shared memories. Name at most {MAX_SHARED}.")
    unique = sorted({name.strip() for name in names})
    for name in unique:
        check_shared_name(name)
    return tuple(unique)


def check_key(key: str) -> None:
    if not key.strip():
        raise InvalidInput("The key is empty. Give it a value, or leave it out to use the DAG's own memory.")
    if len(key) > MAX_NAME_LENGTH:
        raise InvalidInput(f"The key has {len(key):,} characters. Shorten it to {MAX_NAME_LENGTH}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in key):
        raise InvalidInput("The key holds a control character, such as NUL or a line break. Remove it.")


GLOBAL = Scope()
