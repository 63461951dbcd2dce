"""SQL on the SQLite files in an agent's ``databases/``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Forbidden, InvalidInput, LimitExceeded
from airflow_agent_memory.core.workspace.file_text import SQLITE_HEADER
from airflow_agent_memory.core.workspace.paths import DATABASES, check_path
from airflow_agent_memory.service import agents, screening
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.workspace import changes, contents, files, sandbox
from airflow_agent_memory.service.workspace.changes import DEFAULT_TERMS, FileChange, Plan, Terms
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import database
from airflow_agent_memory.store import files as stored

Parameter = str | int | float | None

_SUFFIXES = (".db", ".sqlite", ".sqlite3")


@dataclass(frozen=True)
class SqlResult(FileChange):
    """The rows of the last statement that has any. A BLOB is ``{"hex": ...}``."""

    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    #: Whether the result was cut at 10,000 rows or 1 MB.
    truncated: bool = False
    rows_changed: int = 0


def run(
    caller: Caller,
    name: str,
    database_name: str,
    sql: str,
    parameters: Sequence[Parameter] = (),
    terms: Terms = DEFAULT_TERMS,
    *,
    read_only: bool = False,
    key: str | None = None,
) -> SqlResult:
    """Run statements atomically. The first statement that writes creates the database."""
    agent = agents.use(caller, name)
    may_write = not read_only and (isinstance(caller, Task) or agents.may(caller, "PUT"))
    agent = agents.partition(caller, agent, key, create=may_write)
    path = _path_of(agent, database_name)
    screening.screen(sql, "The SQL")
    if not sql.strip():
        raise InvalidInput("The SQL is empty. Give a statement.")
    for parameter in parameters:
        screening.screen(str(parameter), "A parameter")

    def make(old: FileContent) -> Plan[SqlResult]:
        changed, answer = execute(agent, old, sql, parameters)
        if changed is not None and not may_write:
            raise Forbidden(f"That would change {path}, which is read-only here. Use SELECT only.")
        content = old if changed is None else contents.check(path, changed)
        return Plan("sql", content, SqlResult(path, **answer), {"sql": sql, "parameters": list(parameters)})

    result = changes.transform(caller, agent, path, "sql", make, terms, SqlResult)
    if result.outcome == "unchanged" and result.version:
        files.record_reads(caller, agent, "sql", [(path, result.version)])
    return result


def _path_of(agent: Agent, name: str) -> str:
    """``trends``, ``trends.db`` and ``databases/trends.db`` are one database."""
    check_path(name)
    screening.screen(name, "The database's name")
    path = DATABASES + name.removeprefix(DATABASES)
    if not path.endswith(_SUFFIXES):
        with database.reading() as connection:
            spellings = (path + suffix for suffix in ("", *_SUFFIXES))
            path = next((one for one in spellings if stored.current(connection, agent, one)), f"{path}.db")
    check_path(path)
    return path


def execute(
    agent: Agent, old: FileContent, sql: str, parameters: Sequence[Parameter]
) -> tuple[bytes | None, dict[str, Any]]:
    """The file's new content, if it has changed, and the result."""
    if old.data and not old.data.startswith(SQLITE_HEADER):
        raise InvalidInput(f"{old.path} is not a SQLite database. Use another name, or delete the file.")
    changed, answer = sandbox.run(old.data, {"sql": sql, "parameters": list(parameters)})
    match answer.get("error"):
        case None:
            return changed, answer
        case "time":
            raise LimitExceeded(
                f"The SQL ran past its time limit of {settings.sql_timeout()} s, and nothing was changed. "
                f"Make it do less, add an index, or raise {settings.sql_timeout}."
            )
        case "full":
            raise files.too_large(agent, f"{old.path} would grow past the limit")
        case "memory":
            raise LimitExceeded(
                "The SQL needs more than its 256 MB of memory, or a value of more than 16 MB. Nothing was "
                "changed. Work on less at a time."
            )
        case "refused":
            raise InvalidInput(f"SQL may not use {answer['message']}: it works on its own database alone.")
    is_new = "" if old.digest else f" There is no {old.path} yet: CREATE TABLE makes it."
    raise InvalidInput(f"The SQL failed, and nothing was changed: {answer['message']}.{is_new}")
