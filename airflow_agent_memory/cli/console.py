"""What every command shares: the caller, errors without a traceback, and Airflow's output formats."""

from __future__ import annotations

import getpass
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import wraps
from pathlib import Path

from airflow.cli.simple_table import AirflowConsole
from airflow.utils.cli import suppress_logs_and_warning
from airflow.utils.providers_configuration_loader import providers_configuration_loaded
from rich.markup import escape

from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted

Rows = Iterable[Mapping[str, object]]

#: Output in these formats is not escaped.
MACHINE_FORMATS = ("json", "yaml")
#: For a list that is printed whole.
NO_LIMIT = 2**31 - 1
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def command(run: Callable[[Trusted, Namespace], Rows | None]) -> Callable[[Namespace], None]:
    """Make a command of a function that returns the rows to print, or None if it printed its own output."""

    @suppress_logs_and_warning
    @providers_configuration_loaded
    @wraps(run)
    def wrapper(args: Namespace) -> None:
        try:
            rows = run(Trusted(getpass.getuser()), args)
        except AgentMemoryError as error:
            raise SystemExit(str(error)) from None
        if rows is not None:
            print_rows(rows, args.output)

    return wrapper


def print_rows(rows: Rows, output: str) -> None:
    cells = [{name: _cell(value, output) for name, value in row.items()} for row in rows]
    AirflowConsole(emoji=False).print_as(cells, output)


def scope_of(args: Namespace) -> Scope:
    return Scope.from_names(vars(args))


def confirm(args: Namespace, question: str) -> None:
    """Ask on standard error, so that the output stays valid JSON. A script has to pass ``--yes``."""
    if args.yes:
        return
    if sys.stdin.isatty():
        print(f"{printable(question)} (y/n) ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise InvalidInput("Nothing was changed. Answer y, or add --yes.")


def read_file(name: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise InvalidInput(f"{name} cannot be read: {error.strerror}. Check the path.") from None


def printable(text: str) -> str:
    """Escape control characters, so that a model's text cannot send escape sequences to the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _cell(value: object, output: str) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if output in MACHINE_FORMATS:
        return value
    text = "" if value is None else printable(str(value))
    return escape(text) if output == "table" else text
