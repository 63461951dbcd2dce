"""Where memory is in a Git repository. Repositories keep these paths, so the mapping must never change."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import unquote

from airflow_agent_memory.core.scope import GLOBAL, Scope

ROOT = "memory"
NOTES_FILE = "MEMORY.md"

_MAX_SEGMENT_BYTES = 255
_PIECE_BYTES = 200
# No escape ends in a bare percent sign, so that can mean "the name goes on in the next folder".
_CONTINUED = "%/"
_TAG = re.compile(r"~[0-9a-f]{8}$")
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\.|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class AgentFile:
    agent: str
    path: str


#: What a file of the repository maps to: a scope's notes, or a file of an agent.
Item: TypeAlias = Scope | AgentFile


def path_of(item: Item, *, tagged: bool = False) -> str:
    """A path that is safe on Linux, macOS and Windows.

    :param tagged: add a hash suffix to distinguish it from a path that differs only in case.
    """
    tag = f"~{hashlib.sha256(path_of(item).encode()).hexdigest()[:8]}" if tagged else ""
    if isinstance(item, AgentFile):
        inner = "/".join(map(_encode_name, item.path.split("/")))
        return f"{ROOT}/agents/{_encode_name(item.agent, tag)}/{inner}"
    if item.shared is not None:
        return f"{ROOT}/shared/{_encode_name(item.shared, tag)}/{NOTES_FILE}"
    if item.dag_id is None:
        return f"{ROOT}/{NOTES_FILE}"
    if item.key is None:
        return f"{ROOT}/dags/{_encode_name(item.dag_id, tag)}/{NOTES_FILE}"
    return f"{ROOT}/dags/{_encode_name(item.dag_id)}/keys/{_encode_name(item.key, tag)}/{NOTES_FILE}"


def item_at(path: str) -> Item | None:
    """The item that a path maps to, or None if it is outside the layout. Unescaped names are accepted.

    Raises ``InvalidInput`` if it names an impossible DAG id, key or shared memory.
    """
    match path.replace(_CONTINUED, "").split("/"):
        case ["memory", "MEMORY.md"]:
            return GLOBAL
        case ["memory", "shared", name, "MEMORY.md"]:
            return Scope(shared=_decode_name(name))
        case ["memory", "dags", dag_id, "MEMORY.md"]:
            return Scope(_decode_name(dag_id))
        case ["memory", "dags", dag_id, "keys", key, "MEMORY.md"]:
            return Scope(_decode_name(dag_id), _decode_name(key))
        case ["memory", "agents", agent, *inner] if inner:
            return AgentFile(_decode_name(agent), "/".join(map(_unescape, inner)))
    return None


def folded(path: str) -> str:
    """A comparison key that is equal for paths which macOS or Windows treat as the same file."""
    return unicodedata.normalize("NFD", path).upper().casefold()


def _encode_name(name: str, tag: str = "") -> str:
    # macOS composes the accents of a file's name, which would turn such a name into another.
    is_composed = unicodedata.is_normalized("NFC", name)
    units = [
        letter
        if letter in "._-" or (letter.isalnum() and (is_composed or letter.isascii()))
        else _escape(letter)
        for letter in name
    ]
    if units[-1] == ".":
        units[-1] = _escape(".")
    whole = _escape_reserved("".join(units) + tag)
    if len(whole.encode()) <= _MAX_SEGMENT_BYTES:
        return whole
    pieces = [""]
    for unit in units:
        if len(pieces[-1].encode()) >= _PIECE_BYTES:
            pieces.append("")
        pieces[-1] += unit
    return _CONTINUED.join(map(_escape_reserved, pieces)) + tag


def _escape_reserved(segment: str) -> str:
    if segment.startswith(".") or _DEVICE.match(segment):
        return _escape(segment[0]) + segment[1:]
    return segment


def _escape(letter: str) -> str:
    return "".join(f"%{byte:02X}" for byte in letter.encode())


def _unescape(segment: str) -> str:
    return unquote(segment, errors="surrogateescape")


def _decode_name(segment: str) -> str:
    return _unescape(_TAG.sub("", segment))
