"""Tells apart the database failures that an admin can act on, by each driver's error code."""

from __future__ import annotations

import sqlite3

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Unavailable

# Postgres's SQLSTATEs, MySQL's error numbers and SQLite's result names. A deadlock counts as a lock.
_LOCKED = {"55P03", "40P01", 1205, 1213, "SQLITE_BUSY"}
_TOO_SLOW = {"57014", 3024, "SQLITE_INTERRUPT"}
_DISK_FULL = {"53100", 1021, 1114, "SQLITE_FULL"}


def recognise(error: BaseException | None) -> Unavailable | None:
    """Our error for a driver's, if its cause is one that we know."""
    code = _code(error)
    if code in _LOCKED:
        return locked()
    if code in _TOO_SLOW:
        return Unavailable(
            "A database statement ran past its time limit, and nothing was changed. Try again or ask for "
            f"less; if it lasts, raise {settings.statement_timeout} or the database's own limit."
        )
    if code in _DISK_FULL:
        return Unavailable(
            "The disk of Airflow's database is full, and nothing was changed. Free some space, for example "
            "with `airflow agent-memory clean` or `airflow db clean`."
        )
    return None


def locked() -> Unavailable:
    return Unavailable(
        "This memory is locked by another change, and nothing was changed. Try again; if it lasts, look for "
        f"a long import or an open transaction, or raise {settings.lock_timeout}."
    )


def _code(error: BaseException | None) -> str | int | None:
    if isinstance(error, sqlite3.Error):
        # An extended name, such as SQLITE_BUSY_SNAPSHOT, starts with the plain one.
        return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    if diagnostics := getattr(error, "diag", None):
        return str(diagnostics.sqlstate)
    return error.args[0] if error and error.args and isinstance(error.args[0], int) else None
