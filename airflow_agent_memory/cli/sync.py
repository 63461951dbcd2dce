"""Git sync. Rows go to standard output, and the summary to standard error."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import asdict

from airflow_agent_memory import sync
from airflow_agent_memory.cli.console import MACHINE_FORMATS, Rows, command, print_rows, printable, read_file
from airflow_agent_memory.core.errors import InvalidInput, NotConfigured
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.sync.results import SyncResult


@command
def status(caller: Trusted, args: Namespace) -> Rows:
    found = sync.status(caller, args.limit)
    if not found.configured:
        raise NotConfigured(found.message)
    if last := found.last_sync:
        _say(f"Last sync: {last.action} by {last.user}, {last.at:%Y-%m-%d %H:%M:%S %Z}, {last.state}.")
        _say(last.message)
    for file in found.skipped:
        _say(f"Skipped: {file.message}")
    columns = ("path", "status", "in_review", "problem")
    return [{name: getattr(file, name) for name in columns} for file in found.files]


@command
def diff(caller: Trusted, args: Namespace) -> Rows | None:
    found = sync.diff(caller, args.path)
    if args.output in MACHINE_FORMATS:
        return [asdict(found)]
    print(printable(found.diff), end="")
    for conflict in found.conflicts:
        print("\nConflict")
        for side, text in asdict(conflict).items():
            print(f"  {side}: {printable(text) or '(not there)'}")
    _say(found.problem)
    return None


@command
def pull(caller: Trusted, args: Namespace) -> None:
    _report(sync.pull(caller, args.paths or None), args.output)


@command
def publish(caller: Trusted, args: Namespace) -> None:
    _report(sync.publish(caller, args.paths or None), args.output)


@command
def discard(caller: Trusted, args: Namespace) -> None:
    _report(sync.discard(caller, args.paths or None), args.output)


@command
def resolve(caller: Trusted, args: Namespace) -> None:
    if not (args.keep or args.file):
        raise InvalidInput("Say how to settle it, with --keep live, --keep git or --file FILE.")
    content = decode(read_file(args.file), args.file) if args.file else None
    before = decode(read_file(args.edited_from), args.edited_from) if args.edited_from else None
    _report(sync.resolve(caller, args.path, keep=args.keep, content=content, edited_from=before), args.output)


def _report(result: SyncResult, output: str) -> None:
    _say(result.message)
    if result.files or output in MACHINE_FORMATS:
        print_rows(map(asdict, result.files), output)
    if result.state == "incomplete":
        raise SystemExit(
            "Some files were not taken. See `airflow agent-memory sync diff PATH`, and settle one with "
            "`sync resolve PATH --keep live|git` or `--file FILE`."
        )


def _say(text: str | None) -> None:
    if text:
        print(printable(text), file=sys.stderr)
