"""Import of a folder of Markdown files into one scope."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput, LimitExceeded
from airflow_agent_memory.core.importing import edits, titles
from airflow_agent_memory.core.importing.folders import FileImport, FolderMerge
from airflow_agent_memory.core.importing.titles import TitledFile
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents
from airflow_agent_memory.service.upkeep import steps
from airflow_agent_memory.service.upkeep.archive.context import ImportOptions
from airflow_agent_memory.service.upkeep.transactions import Transactions
from airflow_agent_memory.store import entries, sources
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

ENCODING_ADVICE = "Save it as UTF-8, or name its encoding, as in --encoding cp1250."

_SUFFIXES = (".md", ".markdown", ".mdx")
_TOOL_FOLDERS = (".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__")
# Kubernetes keeps a second copy of a mounted folder in "..data", and macOS metadata in "._NAME".
_COPIES = ("..", "._")


@dataclass(frozen=True)
class FolderReport:
    files: list[FileImport]
    #: The paths of the files that are not Markdown.
    skipped: list[str]


def import_folder(caller: Trusted, scope: Scope, folder: Path, options: ImportOptions) -> FolderReport:
    """Bring the scope up to date with the folder. A refused file holds up no other."""
    caller.require("PUT", scope)
    # Not resolved, since a link such as git-sync's leads to a folder with a new name after each commit.
    name = Path(os.path.normpath(folder.absolute())).name
    found = {f"{name}/{file.relative_to(folder).as_posix()}": file for file in _walk(folder, frozenset())}
    present = {path: file for path, file in found.items() if file.suffix.casefold() in _SUFFIXES}
    if not present:
        raise InvalidInput(f"{folder} has no Markdown files ({', '.join(_SUFFIXES)}). Check the path.")
    files, left_out = _read_all(present, options.encoding)

    def plan(connection: Connection, state: ScopeState) -> tuple[EntryChanges, FolderMerge]:
        current, before = entries.at(connection, state, state.revision), sources.of_scope(connection, state)
        merge = FolderMerge(current, before, present, options.overwrite)
        merge.merge(name, files, options.prune)
        return EntryChanges.between(current, edits.applied(current, merge.edits, state.last_position)), merge

    if options.dry_run:
        merge = steps.preview(scope, plan).result
    else:
        merge = steps.commit(caller, scope, "import", plan, Transactions(), also=_store_sources).result
    results = sorted([*merge.results, *left_out], key=lambda result: result.path)
    return FolderReport(results, [path for path in found if path not in present])


def _store_sources(
    connection: Connection, state: ScopeState, merge: FolderMerge, later: Sequence[Entry]
) -> None:
    sources.change(connection, state, sources.of_scope(connection, state), merge.sources_without(later))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Every file in order of name. Links are followed, except those that lead back up."""
    if (real := folder.resolve()) in above:
        return
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        raise InvalidInput(f"{folder} cannot be read: {error.strerror}. Nothing was imported.") from None
    for child in children:
        if child.name not in _TOOL_FOLDERS and not child.name.startswith(_COPIES):
            yield from _walk(child, above | {real}) if child.is_dir() else [child]


def _read_all(
    present: dict[str, Path], encoding: str | None
) -> tuple[dict[str, TitledFile], list[FileImport]]:
    files, left_out = {}, []
    room = most = settings.max_scope_bytes()
    for path, file in present.items():
        try:
            text = _read(path, file, encoding)
            if text.strip():
                files[path] = titles.titled(path, text)
                room -= len(text)
            else:
                left_out.append(FileImport(path, "empty"))
        except AgentMemoryError as error:
            left_out.append(FileImport(path.encode(errors="replace").decode(), "refused", cause=str(error)))
        if room < 0:
            raise LimitExceeded(
                f"The folder's files are larger than the limit of {most:,} bytes for one scope. Nothing was "
                f"imported. Import its parts into several scopes, or raise {settings.max_scope_bytes}."
            )
    return files, left_out


def _read(path: str, file: Path, encoding: str | None) -> str:
    screening.screen(path, "The file's name")
    most = settings.max_scope_bytes()
    try:
        if not file.is_file():
            raise InvalidInput(f"{path} is a broken link or not a regular file. Fix or remove it.")
        if file.stat().st_size > most:
            raise LimitExceeded(
                f"{path} is larger than the limit of {most:,} bytes for one scope. Shorten it, or raise "
                f"{settings.max_scope_bytes}."
            )
        text = decode(file.read_bytes(), path, encoding, advice=ENCODING_ADVICE)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    documents.parse(text, path)  # Checked as it was written, so that a refusal names the file's own lines.
    return text
