"""
Runs SQL on one SQLite file, as a short-lived process of its own: ``python -I -S sql_process.py FILE``.

A separate process is needed because a long SQLite function call cannot be interrupted, and because SQLite's
memory limit is process-wide while Airflow's own database may be SQLite too. The request is JSON on standard
input, and the result is JSON on standard output. Only the standard library can be imported here.
"""

from __future__ import annotations

import json
import math
import re
import resource
import signal
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

_MB = 1024 * 1024
_HEAP_BYTES = 256 * _MB
_PROCESS_BYTES = 768 * _MB
_VALUE_BYTES = 16 * _MB
_MAX_ROWS = 10_000
_MAX_RESULT_BYTES = _MB

_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo"),
    *("foreign_keys", "defer_foreign_keys", "foreign_key_list", "foreign_key_check"),
    *("integrity_check", "quick_check", "optimize", "user_version", "application_id"),
}
_PRAGMAS_TO_READ = {
    *("page_count", "page_size", "freelist_count", "schema_version", "data_version"),
    *("encoding", "journal_mode"),
}
_MODULES = {"fts4", "fts5", "fts5vocab", "rtree"}
_BARRED_NAMES = {"load_extension", "fts3_tokenizer", "sqlite_dbpage"}
_PLAIN_VACUUM = re.compile(r"\s*vacuum\s*;?\s*", re.IGNORECASE)


class _Guard:
    """SQLite's authorizer. It is also asked about what the file's own views and triggers do."""

    def __init__(self) -> None:
        self.statement = ""
        self.refused: str | None = None

    def __call__(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if refused := self._forbidden_feature(action, (first or "").lower(), second and second.lower()):
            self.refused = refused
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    def _forbidden_feature(self, action: int, first: str, second: str | None) -> str | None:
        match action:
            # VACUUM works by attaching a database with no name, which is in memory here.
            case sqlite3.SQLITE_ATTACH if first or not _PLAIN_VACUUM.fullmatch(self.statement):
                return "ATTACH or VACUUM INTO"
            case sqlite3.SQLITE_PRAGMA:
                is_allowed = first in _PRAGMAS or (first in _PRAGMAS_TO_READ and second is None)
                return None if is_allowed else f"PRAGMA {first[:40]}"
            case sqlite3.SQLITE_CREATE_VTABLE if second not in _MODULES:
                return "that kind of virtual table"
            case sqlite3.SQLITE_FUNCTION if second in _BARRED_NAMES:
                return second
        return first if first in _BARRED_NAMES else None


def _limit_process(seconds: int, file_bytes: int) -> None:
    signal.alarm(seconds + 1)  # In case the parent, which enforces the timeout, is killed.
    for kind, most in (
        (resource.RLIMIT_AS, _PROCESS_BYTES),
        (resource.RLIMIT_FSIZE, file_bytes + _MB),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # It is lower already, or this is macOS, which has no RLIMIT_AS.
            resource.setrlimit(kind, (most, most))


def _limit_database(database: sqlite3.Connection, file_bytes: int) -> None:
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
    database.execute(f"PRAGMA hard_heap_limit = {_HEAP_BYTES}")
    # The file is a copy, which is thrown away if anything fails.
    for pragma in (
        "cell_size_check = ON",
        "journal_mode = MEMORY",
        "synchronous = OFF",
        "temp_store = MEMORY",
    ):
        database.execute(f"PRAGMA {pragma}")
    [page_size] = database.execute("PRAGMA page_size").fetchone()
    database.execute(f"PRAGMA max_page_count = {file_bytes // page_size + 1}")


def _statements(sql: str) -> Iterator[str]:
    start = 0
    for semicolon in re.finditer(
        r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|(;)""", sql, re.DOTALL
    ):
        if semicolon[1] and sqlite3.complete_statement(sql[start : semicolon.end()]):
            yield sql[start : semicolon.end()]
            start = semicolon.end()
    if sql[start:].strip():
        yield sql[start:]


def _cell(value: object) -> object:
    if isinstance(value, bytes):
        return {"hex": value[:_MAX_RESULT_BYTES].hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value[:_MAX_RESULT_BYTES] if isinstance(value, str) else value


def _result(cursor: sqlite3.Cursor) -> dict[str, Any]:
    rows: list[list[object]] = []
    result = {"columns": [column[0][:200] for column in cursor.description], "rows": rows, "truncated": False}
    size = 0
    for values in cursor:
        row = list(map(_cell, values))
        size += len(json.dumps(row))
        if size > _MAX_RESULT_BYTES or len(rows) == _MAX_ROWS:
            return result | {"truncated": True}
        rows.append(row)
    return result


def _texts(database: sqlite3.Connection, room: int) -> dict[str, list[str]]:
    """Each table's distinct text values. Virtual tables store theirs in ordinary tables."""
    texts = {}
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    for (table,) in tables.fetchall():
        values = set()
        for row in database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""'))):
            for value in row:
                if isinstance(value, str) and value not in values:
                    values.add(value)
                    if (room := room - len(value)) < 0:  # A generated column may hold more than the file.
                        raise MemoryError
        texts[table] = [value.replace("\0", " ") for value in values]
    return texts


def _erase(database: sqlite3.Connection, path: str, request: dict[str, Any], guard: _Guard) -> dict[str, Any]:
    sys.path.append(str(Path(__file__).parents[3]))
    from airflow_agent_memory.service.workspace import sql_erasing

    database.execute("PRAGMA ignore_check_constraints = ON")
    guard.statement = "VACUUM"
    database.set_authorizer(guard)
    return sql_erasing.erase(database, path, request)


def _run(path: str, request: dict[str, Any], guard: _Guard) -> dict[str, Any]:
    result: dict[str, Any] = {}
    with closing(sqlite3.connect(path, isolation_level=None, cached_statements=0)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        _limit_database(database, request["file_bytes"])
        if "erase" in request:
            return _erase(database, path, request["erase"], guard)
        database.set_authorizer(guard)
        if request.get("list_texts"):
            return {"texts": _texts(database, request["file_bytes"])}
        for statement in [request["sql"]] if request["parameters"] else _statements(request["sql"]):
            guard.statement = statement
            with closing(database.execute(statement, request["parameters"])) as cursor:
                result = _result(cursor) if cursor.description else result
        if database.in_transaction:
            return {"error": "invalid", "message": "a transaction must end with COMMIT in the same call"}
        return result | {"rows_changed": database.total_changes}


def _answer(path: str, request: dict[str, Any]) -> dict[str, Any]:
    guard = _Guard()
    try:
        return _run(path, request, guard)
    except MemoryError:
        return {"error": "memory"}
    except (sqlite3.Error, OverflowError, ValueError) as error:
        if guard.refused:
            return {"error": "refused", "message": guard.refused}
        kinds = {sqlite3.SQLITE_FULL: "full", sqlite3.SQLITE_TOOBIG: "memory"}
        return {
            "error": kinds.get(getattr(error, "sqlite_errorcode", 0), "invalid"),
            "message": str(error)[:300],
        }


if __name__ == "__main__":
    _request = json.load(sys.stdin)
    _limit_process(_request["seconds"], _request["file_bytes"])
    sys.stdout.write(json.dumps(_answer(sys.argv[1], _request)))
