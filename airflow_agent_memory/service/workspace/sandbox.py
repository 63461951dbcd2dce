"""Runs ``sql_process`` on a temporary copy of an untrusted SQLite file. The server never opens one itself."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import NotConfigured, SecretRefused
from airflow_agent_memory.service import screening
from airflow_agent_memory.store.database import batches

log = logging.getLogger(__name__)

MAX_PROCESSES = 4
_processes = threading.BoundedSemaphore(MAX_PROCESSES)
_SCRIPT = Path(__file__).with_name("sql_process.py")
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def run(data: bytes, request: dict[str, Any]) -> tuple[bytes | None, dict[str, Any]]:
    """The database's new content, if it has changed, and the process's JSON output."""
    if data[18:20] == b"\2\2":  # WAL mode, in which changes would go to a second file.
        data = data[:18] + b"\1\1" + data[20:]
    limits = {"file_bytes": max(settings.max_agent_bytes(), len(data)), "seconds": settings.sql_timeout()}
    try:
        with _processes, tempfile.TemporaryDirectory(prefix="agent-memory-sql-") as folder:
            copy = Path(folder, "database")
            copy.write_bytes(data)
            answer = _in_own_process(copy, limits | request)
            after = data if "error" in answer else copy.read_bytes()
    except OSError as error:
        raise NotConfigured(
            f"SQL cannot run on the API server: {error.strerror}. It needs a temporary folder with room for "
            "the database, and must be able to start Python."
        ) from None
    return (None if after == data else after), answer


def screen(path: str, data: bytes) -> None:
    """Refuse a database that has a secret as a text value. An unreadable one is treated as binary."""
    _, answer = run(data, {"list_texts": True})
    if "error" in answer:
        log.warning("An uploaded database was not checked for secrets (%s).", answer["error"])
        return
    for table, values in answer["texts"].items():
        what = f"A value in the table {table[:60]!r} of {path}"
        for batch in batches(values):
            try:  # Batched for speed. A hit may span two values ("password:" and the next), so recheck each.
                screening.screen("\n".join(batch), what)
            except SecretRefused:
                for value in batch:
                    screening.screen(value, what)


def _in_own_process(copy: Path, request: dict[str, Any]) -> dict[str, Any]:
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-S", _SCRIPT, copy],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=request["seconds"],
            cwd=copy.parent,
            # The server's environment holds its credentials.
            env={name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ},
            check=True,
        )
    except subprocess.TimeoutExpired:
        return {"error": "time"}
    except subprocess.CalledProcessError as error:
        return {"error": "invalid", "message": f"SQLite stopped with status {error.returncode}"}
    answer: dict[str, Any] = json.loads(process.stdout)
    return answer
