"""Commands for maintenance: move, export, import, clean and reindex."""

from __future__ import annotations

import sys
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from airflow_agent_memory.cli.console import Rows, command, read_file, scope_of
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, reading
from airflow_agent_memory.service.search.embedding import indexing
from airflow_agent_memory.service.upkeep import archive, move, retention

_MAX_DAYS = 36500


@command
def move_memory(caller: Trusted, args: Namespace) -> Rows:
    moved = move.move(caller, args.old_dag_id, args.new_dag_id)
    return [{"from": args.old_dag_id, "to": args.new_dag_id, "notes": moved}]


@command
def export(caller: Trusted, args: Namespace) -> Rows | None:
    counts: Counter[str] = Counter(scopes=0)
    lines = archive.export(counts, args.with_forgotten)
    if args.file == "-":
        sys.stdout.writelines(lines)
    else:
        _write_atomically(Path(args.file), lines)
    if counts["forgotten_notes_left_out"]:
        print("Forgotten notes were left out. Add --with-forgotten to keep their history.", file=sys.stderr)
    return None if args.file == "-" else [counts]


@command
def import_file(caller: Trusted, args: Namespace) -> Rows:
    name = "Standard input" if args.file == "-" else args.file
    advice = "Save it as UTF-8, or name its encoding, as in --encoding cp1250."
    text = decode(read_file(args.file), name, args.encoding, advice=advice)
    if not text.strip():
        raise InvalidInput(f"{name} is empty, so nothing was changed. Check the command that wrote it.")
    if archive.is_export(text):
        if args.dag_id or args.key or args.replace:
            raise InvalidInput(
                f"{name} is an export, which names its scopes. Leave out --dag-id, --key and --replace."
            )
        return [{"notes": 0, **archive.restore(caller, text)}]
    if not args.replace:
        return [{"notes_added": documents.extend(caller, scope_of(args), text, name)}]
    revision = documents.put(caller, scope_of(args), text, what=name)
    return [{"notes": reading.page(caller, scope_of(args), limit=0).total_entries, "revision": revision}]


@command
def clean(caller: Trusted, args: Namespace) -> Rows:
    if (args.before is None) == (args.keep_days is None):
        raise InvalidInput("Say how much to keep, with either --before TIME or --keep-days DAYS.")
    before = clock.parse(args.before, "--before") or clock.now() - timedelta(min(args.keep_days, _MAX_DAYS))
    heading = "would_drop" if args.dry_run else "dropped"
    return [
        {"kind": kind, heading: count}
        for kind, count in retention.clean(caller, before, args.dry_run).items()
    ]


@command
def reindex(caller: Trusted, args: Namespace) -> Rows:
    shown = -1

    def report(done: int, total: int) -> None:
        nonlocal shown
        if (percent := 100 * done // total) > shown:
            print(f"{percent:3}%  {done:,} of {total:,} notes", file=sys.stderr)
            shown = percent

    return [{"embedded": indexing.reindex(report)}]


def _write_atomically(path: Path, lines: Iterable[str]) -> None:
    """A failure leaves an earlier export as it was. Only its owner can read the file, as it holds chats."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, "export")
            partial.touch(0o600)
            with partial.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(lines)
            if path.exists() and not path.is_file():
                raise InvalidInput(
                    f"{path} is not a regular file. Give a file's name, or - for standard output."
                )
            partial.replace(path)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}. Choose another place.") from None
