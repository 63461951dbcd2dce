"""The commands export and import."""

from __future__ import annotations

import io
import json
import shutil
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from airflow_agent_memory import settings
from airflow_agent_memory.cli.console import Rows, command, print_rows, printable, scope_of
from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.upkeep import archive
from airflow_agent_memory.service.upkeep.archive import folders, lines, markdown_file
from airflow_agent_memory.service.upkeep.archive.context import ExportOptions, ImportOptions

_START_BYTES = 4000
_MOST_NAMED = 10
_CONFLICT_ADVICE = "Where there is a conflict, nothing was changed. Edit it, or import with --overwrite."


@command
def export(caller: Trusted, args: Namespace) -> Rows | None:
    if args.notes_only and args.with_forgotten:
        raise InvalidInput("--notes-only leaves out all history. Leave out either it or --with-forgotten.")
    counts: Counter[str] = Counter(scopes=0)
    options = ExportOptions(args.with_forgotten, args.dag_id, args.notes_only, args.with_keys, args.shared)
    if args.file == "-":
        sys.stdout.writelines(archive.export(counts, options))
    else:
        _write_atomically(Path(args.file), archive.export(counts, options))
    if counts["forgotten_notes_left_out"]:
        _tell("Forgotten notes were left out. Add --with-forgotten to keep their history.")
    if counts["partitions_left_out"]:
        _tell("Partitions were left out. Add --with-keys to include their notes.")
    return None if args.file == "-" else [counts]


@command
def import_file(caller: Trusted, args: Namespace) -> Rows | None:
    options = ImportOptions(args.dry_run, args.overwrite, args.prune, args.trust, args.encoding)
    name = "Standard input" if args.file == "-" else args.file
    if args.file != "-" and Path(args.file).is_dir():
        _refuse(args, f"{name} is a folder", "replace", "trust")
        _import_folder(caller, args, options)
        return None
    with _opened(args.file) as file:
        start = file.read(_START_BYTES)
        file.seek(0)
        encoding = json.detect_encoding(start)
        if lines.is_export(start.decode(encoding, "replace")):
            _refuse(args, f"{name} is an export, which names its scopes", *GLOBAL.names, "replace", "prune")
            rows = _import_export(caller, io.TextIOWrapper(file, encoding), options)
        else:
            _refuse(args, f"{name} is one Markdown file", "overwrite", "prune", "trust")
            text = _markdown(file, name, args.encoding)
            rows = [markdown_file.import_text(caller, scope_of(args), text, name, args.replace, args.dry_run)]
    _tell_if_dry(options)
    return rows


def _import_export(caller: Trusted, file: io.TextIOWrapper, options: ImportOptions) -> Rows:
    try:
        imported = archive.restore(caller, file, options)
    except UnicodeDecodeError:
        raise InvalidInput(
            "Nothing was imported. The export has bytes that are not text. Export it again."
        ) from None
    _tell(*imported.remarks)
    if imported.counts["conflicts"]:
        _tell(_CONFLICT_ADVICE)
    return [{"notes": 0, **imported.counts}]


def _import_folder(caller: Trusted, args: Namespace, options: ImportOptions) -> None:
    report = folders.import_folder(caller, scope_of(args), Path(args.file), options)
    rows = []
    for file in report.files:
        _tell(
            *(
                f"{kind.capitalize()}: note {id_} of {file.path}: {cause}."
                for kind, id_, cause in file.differences
            )
        )
        kinds = Counter(difference.kind for difference in file.differences)
        counts = {name: getattr(file, name) for name in ("added", "updated", "removed")}
        counts |= {"kept": kinds["kept"], "conflicts": kinds["conflict"]}
        rows.append({"file": file.path, "status": file.status, "title": file.title, **counts})
    print_rows(rows, args.output)
    if skipped := report.skipped:
        more = f" and {len(skipped) - _MOST_NAMED:,} more" if len(skipped) > _MOST_NAMED else ""
        _tell(f"Skipped, as not Markdown: {', '.join(skipped[:_MOST_NAMED])}{more}.")
    if any(row["conflicts"] for row in rows):
        _tell(_CONFLICT_ADVICE)
    if any(file.status == "gone" for file in report.files):
        _tell("The notes of the files that are gone were kept. Add --prune to remove them.")
    _tell_if_dry(options)
    if refused := [file for file in report.files if file.status == "refused"]:
        causes = (one.cause if one.path in one.cause else f"{one.path}: {one.cause}" for one in refused)
        lead = f"{len(refused):,} of {len(report.files):,} files were refused, which held up no other:"
        raise InvalidInput(printable("\n".join([lead, *causes])))


def _markdown(file: BinaryIO, name: str, encoding: str | None) -> str:
    most = settings.max_scope_bytes()
    # UTF-32 takes four bytes for what is stored in one.
    if file.seek(0, io.SEEK_END) > 4 * most:
        raise LimitExceeded(
            f"{name} is larger than the limit of {most:,} bytes for one scope. Shorten it, split it over "
            f"keys, or raise {settings.max_scope_bytes}."
        )
    file.seek(0)
    text = decode(file.read(), name, encoding, advice=folders.ENCODING_ADVICE)
    if not text.strip():
        raise InvalidInput(f"{name} is empty, so nothing was changed. Check the command that wrote it.")
    return text


@contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    """An export is read twice, so a pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            if name == "-" or not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
        except OSError as error:
            raise InvalidInput(f"{name} cannot be read: {error.strerror}. Check the path.") from None
        yield file


def _refuse(args: Namespace, cause: str, *names: str) -> None:
    if given := [f"--{name.replace('_', '-')}" for name in names if getattr(args, name)]:
        raise InvalidInput(f"{cause}. Leave out {' and '.join(given)}.")


def _tell(*remarks: str) -> None:
    sys.stderr.writelines(f"{printable(remark)}\n" for remark in remarks)


def _tell_if_dry(options: ImportOptions) -> None:
    if options.dry_run:
        _tell("This was a dry run, so nothing was changed.")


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
