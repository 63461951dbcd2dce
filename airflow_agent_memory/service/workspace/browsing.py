"""A workspace as a person looks through it: by folder, and inside its databases."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.workspace import contents, files, sql
from airflow_agent_memory.service.workspace.files import FileVersion

_TABLES = r"""
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name
"""


@dataclass(frozen=True)
class Item:
    """A file, or a folder, whose name ends with a slash."""

    name: str
    size: int
    file_count: int
    #: The file, or the one in the folder that changed last.
    latest: FileVersion


@dataclass(frozen=True)
class Rows:
    columns: list[str]
    rows: list[list[Any]]
    total_entries: int
    #: The page has more rows than fit in one answer.
    truncated: bool


def folder(caller: Caller, agent: str, prefix: str) -> list[Item]:
    """What lies directly in a folder, folders first. ``prefix`` is empty or ends with a slash."""
    by_name = defaultdict(list)
    for file in files.page(caller, agent, prefix, contents.MAX_FILES).files:
        name, slash, _ = file.path.removeprefix(prefix).partition("/")
        by_name[name + slash].append(file)
    return [
        Item(name, sum(file.size for file in found), len(found), max(found, key=lambda file: file.id))
        for name, found in sorted(by_name.items(), key=lambda pair: (not pair[0].endswith("/"), pair[0]))
    ]


def tables(caller: Caller, agent: str, path: str) -> list[str]:
    return [str(name) for (name,) in sql.run(caller, agent, path, _TABLES, read_only=True).rows]


def rows(caller: Caller, agent: str, path: str, table: str, limit: int, offset: int) -> Rows:
    quoted = '"{}"'.format(table.replace('"', '""'))
    count = f"SELECT count(*) FROM {quoted}"
    # The outer join gives the count also for a page that has no rows.
    query = f"SELECT * FROM ({count}) LEFT JOIN (SELECT * FROM {quoted} LIMIT {limit:d} OFFSET {offset:d})"
    result = sql.run(caller, agent, path, query, read_only=True)
    # Not even the first row may fit in an answer.
    counted = result.rows or sql.run(caller, agent, path, count, read_only=True).rows
    total = counted[0][0]
    found = [row[1:] for row in result.rows] if offset < total else []
    return Rows(result.columns[1:], found, total, result.truncated)
