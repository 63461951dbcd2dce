"""The memory files of one commit, validated as they are read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded
from airflow_agent_memory.core.git_paths import NOTES_FILE, ROOT, Item, folded, item_at, path_of
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.secrets.check import mask_secrets
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.sync.clone import Clone, TreeEntry
from airflow_agent_memory.sync.content import SyncedContent, is_markdown

_FOLDER_MODE = "040000"
_KINDS = {"120000": "a symbolic link", "160000": "a submodule", _FOLDER_MODE: "a folder"}


class Tree:
    """The files of one commit. Paths are relative to ``git_path``. With no commit, there are no files."""

    def __init__(self, clone: Clone, commit: str | None) -> None:
        self._clone = clone
        self._entries = _listing(clone, commit) if commit else {}
        self.paths: dict[Item, str] = {}
        #: Files that look like memory but map to no item, each with the reason it is skipped.
        self.strays: dict[str, str] = {}
        self._bad_names: dict[str, str] = {}
        for path, entry in self._entries.items():
            if entry.mode != _FOLDER_MODE:
                self._place(path, entry)

    def entry(self, item: Item) -> TreeEntry | None:
        return self._entries.get(self.paths.get(item, ""))

    def blob_id(self, item: Item) -> str | None:
        entry = self.entry(item)
        return entry.id if entry else None

    def obstacle(self, path: str) -> str | None:
        """Why the file at this path cannot be synced, if so. It must not be treated as deleted."""
        if path in self._bad_names:
            return self._bad_names[path]
        if (own := self._entries.get(path)) and own.mode in _KINDS:
            return f"{path} is {_KINDS[own.mode]} in Git, which sync leaves alone. Make it a plain file."
        for folder in _folders_above(path):
            if (entry := self._entries.get(folder)) and entry.mode != _FOLDER_MODE:
                return _not_a_folder(folder, entry)
        return None

    def read(self, item: Item, path: str) -> SyncedContent:
        """Raises ``InvalidInput`` or ``LimitExceeded`` for a file that fails validation."""
        if obstacle := self.obstacle(self.paths.get(item, path)):
            raise InvalidInput(obstacle)
        if not (blob := self.blob_id(item)):
            return SyncedContent()
        size, limit = self._clone.size(blob), service.size_limit(item)
        # CRLF or UTF-16 can double a text. Its exact limit is checked once it is decoded.
        if size > (2 * limit() + 4 if is_markdown(item) else limit()):
            raise LimitExceeded(
                f"{path} has {size:,} bytes, past the limit of {limit():,}. Shorten it, or raise {limit}."
            )
        content = SyncedContent.of(item, self._clone.read(blob))
        if content.text is None and isinstance(item, Scope):
            decode(content.data or b"", path)  # Raises an error that says why the file is not text.
        service.screen(item, content.in_style_of(item, SyncedContent()), path)
        return content

    def _place(self, path: str, entry: TreeEntry) -> None:
        plain = _printable(unquote(path))  # An escape hides a secret from the mask, but not from a reader.
        masked = mask_secrets(plain)
        shown = _printable(path) if masked == plain else masked
        try:
            item = item_at(path)
            if item is None or not service.is_synced(item):
                if entry.mode in _KINDS:
                    self.strays[shown] = f"{shown} is {_KINDS[entry.mode]}, which sync does not follow."
                elif path.startswith(f"{ROOT}/dags/") and path.upper().endswith(NOTES_FILE.upper()):
                    self.strays[shown] = f"{shown} is not in the layout. Use {ROOT}/dags/DAG/{NOTES_FILE}."
                elif meant := _in_right_case(path):
                    self.strays[shown] = f"{shown} is not in the layout. Case counts: name it {meant}."
            elif item in self.paths:
                self.strays[shown] = f"{shown} stands for the same as {self.paths[item]}. Keep one of them."
            else:
                self.paths[item] = path
        except InvalidInput as error:
            # The error may quote the name.
            cause = error if masked == plain else "The path seems to hold a secret. Rename it."
            self.strays[shown] = self._bad_names[path] = f"{shown}: {cause}"


def assign_paths(items: Iterable[Item], known: Mapping[Item, str]) -> dict[Item, str]:
    """A file keeps its path. A new one is tagged if the plain path differs from another only in case."""
    paths = dict(known)
    taken = set(map(folded, paths.values()))
    for item in sorted(set(items) - paths.keys(), key=path_of, reverse=True):
        paths[item] = path_of(item, tagged=folded(path_of(item)) in taken)
        taken.add(folded(paths[item]))
    return paths


def _listing(clone: Clone, commit: str) -> dict[str, TreeEntry]:
    prefix = clone.remote.folder
    for folder in _folders_above(f"{prefix}{ROOT}/"):
        entry = clone.entries(commit, folder).get(folder)
        if entry is None:
            return {}
        if entry.mode != _FOLDER_MODE:
            raise InvalidInput(_not_a_folder(folder, entry))
    entries = clone.entries(commit, f"{prefix}{ROOT}/", "-r", "-t")
    return {path.removeprefix(prefix): entry for path, entry in entries.items() if path.startswith(prefix)}


def _in_right_case(path: str) -> str | None:
    """The name of the memory file that this one would be, if its own differed only in case."""
    folder, _, name = path.rpartition("/")
    for meant in (NOTES_FILE, *IDENTITY_FILES):
        if name.upper() == meant.upper() and (item := item_at(f"{folder}/{meant}")):
            return meant if service.is_synced(item) else None
    return None


def _printable(path: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "?", path)


def _folders_above(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


def _not_a_folder(folder: str, entry: TreeEntry) -> str:
    return (
        f"{folder} is {_KINDS.get(entry.mode, 'a file')} in Git, which sync leaves alone. Make it a folder."
    )
