"""Erases a text from a SQLite file. It runs in ``sql_process``, so only the standard library can be used."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from airflow_agent_memory.core.erasing import Eraser
from airflow_agent_memory.core.phrases import Phrase

# A virtual table keeps its index in ordinary tables with these endings, and its text in NAME_content.
_INDEX_TABLES = ("data", "idx", "docsize", "config", "segments", "segdir", "stat")
# The start of an overflow page is the number of the next, which may cut a text in two.
_LINK_BYTES = 4


def erase(database: sqlite3.Connection, path: str, request: dict[str, Any]) -> dict[str, Any]:
    """
    Returns ``found``, the parts that held the text, and ``left``, those that still do.

    The file is rebuilt either way, so keep the old one if nothing was found.
    """
    eraser = Eraser(Phrase(**request["phrase"]), request["salt"])
    count = partial(_count_in_file, database, Path(path), eraser.phrase)
    before = count()
    schema = database.execute("SELECT type, name, rootpage, sql FROM sqlite_master").fetchall()
    # A trigger could copy the old value to another table, or refuse the change.
    triggers = [(name, sql) for kind, name, _, sql in schema if kind == "trigger"]
    for name, _ in triggers:
        database.execute(f"DROP TRIGGER {_quoted(name)}")
    virtual = {name: sql for kind, name, page, sql in schema if kind == "table" and not page}
    indexes = {f"{name}_{ending}" for name in virtual for ending in _INDEX_TABLES}
    found, left = [], []
    for kind, name, page, _ in schema:
        if kind == "table" and page and name not in indexes and name != "sqlite_sequence":
            was_there, is_there = _erase_table(database, name, eraser)
            found += [name] * was_there
            left += [name] * is_there
    for name, sql in virtual.items():
        if "fts4" in sql.lower() or "fts5" in sql.lower():
            try:
                database.execute(f"INSERT INTO {_quoted(name)}({_quoted(name)}) VALUES ('rebuild')")
            except sqlite3.OperationalError:  # It keeps no text to rebuild its index from.
                left.append(name)
    for _, sql in triggers:
        database.execute(sql)
    left += [f"the definition of {name}" for _, name, _, sql in schema if eraser.phrase.is_in(sql or "")]
    database.execute("VACUUM")
    if not found and count() < before:
        found.append("deleted rows")
    return {"found": found, "left": left}


def _erase_table(database: sqlite3.Connection, table: str, eraser: Eraser) -> tuple[bool, bool]:
    """Whether it held the text, and whether it still does."""
    database.create_function("holds", 1, lambda value: eraser.phrase.is_in(_as_text(value)))
    database.create_function("marked", 1, partial(_rewritten, eraser.prose))
    database.create_function("renamed", 1, partial(_rewritten, eraser.name))
    columns = database.execute(f"PRAGMA table_xinfo({_quoted(table)})").fetchall()
    holds = " OR ".join(f"holds({_quoted(column[1])})" for column in columns)

    def is_there() -> bool:
        return database.execute(f"SELECT 1 FROM {_quoted(table)} WHERE {holds} LIMIT 1").fetchall() != []

    if not is_there():
        return False, False
    for column in (_quoted(name) for _, name, *_, is_generated in columns if not is_generated):
        # A unique column needs stand-ins that differ. An INTEGER PRIMARY KEY takes neither.
        for function in ("marked", "renamed"):
            change = f"UPDATE OR ABORT {_quoted(table)} SET {column} = {function}({column})"
            try:
                database.execute(f"{change} WHERE holds({column})")
            except sqlite3.IntegrityError:
                continue
            break
    return True, is_there()


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, str | int) else ""


def _rewritten(rewrite: Callable[[str], str], value: str | int | bytes) -> str | bytes:
    if not isinstance(value, bytes):
        return rewrite(str(value))
    try:
        return rewrite(value.decode()).encode()
    except UnicodeDecodeError:  # Changing the length of binary data would corrupt it.
        return value


def _count_in_file(database: sqlite3.Connection, path: Path, phrase: Phrase) -> int:
    """How often the text is in the file's bytes. Values touch there, so it counts parts of words too."""
    [(size,)], [(encoding,)] = database.execute("PRAGMA page_size"), database.execute("PRAGMA encoding")
    data = path.read_bytes()
    joined = b"".join(data[start + _LINK_BYTES : start + size] for start in range(0, len(data), size))
    return sum(1 for _ in phrase.pattern.finditer(joined.decode(encoding, "replace")))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
