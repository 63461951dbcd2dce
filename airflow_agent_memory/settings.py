"""The ``[agent_memory]`` section: each setting's default, description and reader in one place."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from configparser import ConfigParser
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Generic, TypeVar

from airflow_agent_memory.core.admission import check_pattern
from airflow_agent_memory.core.errors import InvalidInput, NotConfigured

SECTION = "agent_memory"
MB = 1024 * 1024

T = TypeVar("T")


@dataclass(frozen=True)
class Setting(Generic[T]):
    """One configuration option. Calling it returns the current value."""

    name: str
    type: str
    parse: Callable[[str], T]
    default: str
    description: str
    sensitive: bool = False

    def __call__(self) -> T:
        conf = _configuration().conf
        if self.sensitive:  # It may come from a command or a secrets backend, and be rotated.
            value = conf.get(SECTION, self.name, fallback=None) or self.default
        else:
            variable = os.environ.get(f"AIRFLOW__{SECTION}__{self.name}".upper())
            is_in_file = ConfigParser.has_option(conf, SECTION, self.name)
            in_file = ConfigParser.get(conf, SECTION, self.name, raw=True) if is_in_file else None
            value = _configured(self.name, variable, in_file) or self.default
        try:
            return self.parse(value.strip())
        except (ValueError, re.error) as error:
            raise NotConfigured(f"Correct the setting {self}: {error}.") from None

    def __str__(self) -> str:
        return f"[{SECTION}] {self.name}"


@cache
def _configuration() -> ModuleType:
    """Imported on first use, and only once: an import statement would take longer than the lookup."""
    return import_module("airflow.sdk.configuration")


@lru_cache(maxsize=256)
def _configured(name: str, *sources: str | None) -> str | None:
    """Cached until ``sources`` change: Airflow's lookup is slow, and a request makes up to twenty."""
    value: str | None = _configuration().conf.get(SECTION, name, fallback=None)
    return value


def _count(value: str) -> int:
    if not value.isdecimal():
        raise ValueError(f"{value!r} is not a whole number")
    return int(value)


def _boolean(value: str) -> bool:
    if value.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise ValueError(f"{value!r} is neither True nor False")
    return value.lower() in ("true", "t", "1")


def _patterns(value: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(line.strip()) for line in value.splitlines() if line.strip())


def _dag_patterns(value: str) -> tuple[str, ...]:
    patterns = tuple(value.replace(",", " ").split())
    try:
        for pattern in patterns:
            check_pattern(pattern)
    except InvalidInput as error:
        raise ValueError(str(error).removesuffix(".")) from None
    return patterns


def _language(value: str) -> str:
    import Stemmer

    if value.lower() not in Stemmer.algorithms():
        raise ValueError(f"{value!r} is not one of {', '.join(Stemmer.algorithms())}")
    return value.lower()


def _number(name: str, default: int, description: str) -> Setting[int]:
    return Setting(name, "integer", _count, str(default), description)


def _text(name: str, default: str, description: str, *, sensitive: bool = False) -> Setting[str]:
    return Setting(name, "string", str, default, description, sensitive)


api_url = _text(
    "api_url",
    "",
    "Base URL of the API server that tasks call for memory. Set it when ``[core] execution_api_server_url`` "
    "names a server that runs only the execution API.",
)
auto_migrate = Setting(
    "auto_migrate",
    "boolean",
    _boolean,
    "False",
    "Let the API server create and upgrade the memory tables when it starts. For hosts, such as Amazon MWAA, "
    "that run ``airflow db migrate`` without this package.",
)
request_timeout = _number("request_timeout", 30, "Seconds that a task waits for one answer.")
retry_seconds = _number(
    "retry_seconds", 60, "Seconds that a task keeps retrying while the API server cannot be reached."
)
lock_timeout = _number("lock_timeout", 10, "Most seconds that the API server waits for a database lock.")
statement_timeout = _number(
    "statement_timeout",
    20,
    "Most seconds that the API server lets one database statement run. 0 is no limit.",
)
learn_timeout = _number("learn_timeout", 120, "Most seconds that a task spends on ``learn`` after a run.")
require_review = Setting(
    "require_review", "boolean", _boolean, "False", "Hold every change by a task as a proposal."
)
triage_dags = Setting(
    "triage_dags",
    "string",
    _dag_patterns,
    "",
    "DAG ids or globs, separated by commas. Their tasks may list the failures of every DAG, read its notes "
    "and propose changes to them.",
)
track_failures = Setting(
    "track_failures",
    "boolean",
    _boolean,
    "False",
    "Record each failed try of any task, and log its known fix. Set it on workers and on the API server.",
)
max_failure_kinds = _number(
    "max_failure_kinds", 200, "Most kinds of failure kept for one DAG. Past it, the least recent are dropped."
)
secret_allow_patterns = Setting(
    "secret_allow_patterns",
    "string",
    _patterns,
    "",
    "Regular expressions, one per line. A suspected secret that one of them matches in full is accepted.",
)
max_note_length = _number("max_note_length", 4000, "Most characters in a remembered note.")
max_scope_notes = _number("max_scope_notes", 100_000, "Most notes in one scope.")
max_scope_bytes = _number("max_scope_bytes", 20 * MB, "Most bytes of Markdown in one scope.")
max_writes_per_try = _number("max_writes_per_try", 1000, "Most changes by one try of a task.")
unused_after_days = _number(
    "unused_after_days", 90, "Days without a match after which health reports a note as unused. 0 is never."
)
max_agent_bytes = _number("max_agent_bytes", 50 * MB, "Most bytes in all of an agent's files together.")
max_agent_history_bytes = _number(
    "max_agent_history_bytes",
    200 * MB,
    "Most bytes kept for earlier versions of an agent's files. Past it, the oldest versions are dropped.",
)
max_identity_bytes = _number(
    "max_identity_bytes", 16 * 1024, "Most bytes in each of SOUL.md, PURPOSE.md and USER.md."
)
sql_timeout = _number("sql_timeout", 10, "Most seconds that one call of ``workspace_sql`` may run.")
session_budget = _number("session_budget", 8000, "Most tokens of a conversation that are loaded again.")
chat_conn_id = _text("chat_conn_id", "pydanticai_default", "Connection of the model that answers in chat.")
index_cache_bytes = _number(
    "index_cache_bytes", 512 * MB, "Most bytes of search indexes that each API server process keeps."
)
language = Setting(
    "language",
    "string",
    _language,
    "english",
    "Language of the notes, such as ``german`` or ``russian``. It picks the stemmer for search.",
)
embedding_model = _text(
    "embedding_model",
    "",
    "Embedding model for search by meaning: a Hugging Face name or a folder that holds an ONNX model, or "
    "with ``embedding_conn_id`` the provider's model. Empty means search by words only.",
)
embedding_conn_id = _text(
    "embedding_conn_id", "", "A ``pydanticai`` connection whose API makes the embeddings."
)
embedding_threshold = _text(
    "embedding_threshold",
    "",
    "Least cosine similarity at which a note that shares no word with the query is found. Empty means the "
    "value tuned for all-MiniLM-L6-v2.",
)
git_url = _text("git_url", "", "Repository to sync memory with.", sensitive=True)
git_conn_id = _text("git_conn_id", "", "A ``git`` connection with the repository and its credentials.")
git_branch = _text("git_branch", "main", "Branch that memory is pulled from.")
git_path = _text("git_path", "", "Folder of the repository that holds ``memory/``. Empty means its root.")
git_review_branch = _text(
    "git_review_branch", "", "Branch that memory is published to for review. Empty means ``git_branch``."
)
git_sync_interval = _number(
    "git_sync_interval", 0, "Seconds between unattended syncs by the API server. 0 turns them off."
)

ALL = tuple(value for value in list(globals().values()) if isinstance(value, Setting))
