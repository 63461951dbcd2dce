"""Which DAGs an agent or a shared memory admits: a list of DAG ids and globs, such as ``sales_*``."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import MAX_NAME_LENGTH

_PATTERN = re.compile(r"(?:[\w.*?-]|\[!?[\w.-]+\])+")
_WILDCARD = re.compile(r"[*?[]")


def admits(patterns: Iterable[str], dag_id: str) -> bool:
    """Whether a pattern matches the whole id. Case counts, as it does in DAG ids."""
    return any(fnmatchcase(dag_id, one) if is_glob(one) else dag_id == one for one in patterns)


def is_glob(pattern: str) -> bool:
    return _WILDCARD.search(pattern) is not None


def check_pattern(pattern: str) -> None:
    if len(pattern) > MAX_NAME_LENGTH or not _PATTERN.fullmatch(pattern):
        raise InvalidInput(
            f"{pattern[:60]!r} is not a DAG id or a glob. Use 1 to {MAX_NAME_LENGTH} letters, digits, "
            "dashes, dots and underscores, with * for any text, ? for one character and [abc] for one of "
            "those."
        )
