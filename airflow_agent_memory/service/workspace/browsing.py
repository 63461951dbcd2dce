"""Read-only views of a workspace: search, folders, and the tables of its databases."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from airflow_agent_memory import settings
from airflow_agent_memory.core.search import passages
from airflow_agent_memory.core.search.passages import Passage
from airflow_agent_memory.core.workspace.file_text import text_of
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.search.texts import rank
from airflow_agent_memory.service.workspace import contents, files, sql
from airflow_agent_memory.service.workspace.files import FileVersion, record_reads
from airflow_agent_memory.store import database
from airflow_agent_memory.store import files as stored_files

_TABLES = r"""
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name
"""


@dataclass(frozen=True)
class FolderItem:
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
    #: The page has more rows than fit in one response.
    truncated: bool


def search(caller: Caller, name: str, query: str, limit: int = 10, key: str | None = None) -> list[Passage]:
    """Passages of text files, best first. A binary file is found by its path alone."""
    common = agents.use(caller, name)
    owners = {None: common, key: agents.partition(caller, common, key)}
    texts: dict[str, bytes] = {}
    with database.reading() as connection:
        current = {file.path: file for file in files.visible(connection, common, owners[key])}
        for owner in owners.values():
            its_texts = [file for file in current.values() if file.is_text and file.key == owner.key]
            texts |= stored_files.contents(connection, owner, its_texts)
    every_passage = [
        passage for path in current for passage in passages.split(path, text_of(texts.pop(path, b"")) or "")
    ]
    found = passages.rank(every_passage, query, settings.language(), lambda some: rank(some, query, limit))
    read = [current[passage.path] for passage in found]
    for owner in owners.values():
        record_reads(
            caller, owner, "search", [(file.path, file.id) for file in read if file.key == owner.key]
        )
    return found


def folder(caller: Caller, agent: str, prefix: str, key: str | None = None) -> list[FolderItem]:
    """The direct children of a folder, folders first. ``prefix`` is empty or ends with a slash."""
    by_name = defaultdict(list)
    for file in files.page(caller, agent, prefix, 2 * contents.MAX_FILES, key=key).files:
        name, slash, _ = file.path.removeprefix(prefix).partition("/")
        by_name[name + slash].append(file)
    return [
        FolderItem(name, sum(file.size for file in found), len(found), max(found, key=lambda file: file.id))
        for name, found in sorted(by_name.items(), key=lambda pair: (not pair[0].endswith("/"), pair[0]))
    ]


def tables(caller: Caller, agent: str, path: str, key: str | None = None) -> list[str]:
    return [str(name) for (name,) in sql.run(caller, agent, path, _TABLES, read_only=True, key=key).rows]


def rows(
    caller: Caller, agent: str, path: str, table: str, limit: int, offset: int, key: str | None = None
) -> Rows:
    quoted = '"{}"'.format(table.replace('"', '""'))
    count = f"SELECT count(*) FROM {quoted}"
    # The outer join gives the count also for a page that has no rows.
    query = f"SELECT * FROM ({count}) LEFT JOIN (SELECT * FROM {quoted} LIMIT {limit:d} OFFSET {offset:d})"
    result = sql.run(caller, agent, path, query, read_only=True, key=key)
    # If even the first row is too large for a response, the count needs a query of its own.
    counted = result.rows or sql.run(caller, agent, path, count, read_only=True, key=key).rows
    total = counted[0][0]
    found = [row[1:] for row in result.rows] if offset < total else []
    return Rows(result.columns[1:], found, total, result.truncated)
