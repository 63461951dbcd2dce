"""The names of agents, and the paths in their workspaces. Both are case-sensitive."""

from __future__ import annotations

import re
import unicodedata
from urllib.parse import unquote

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import MAX_NAME_LENGTH

IDENTITY_FILES = ("SOUL.md", "PURPOSE.md", "USER.md")
DATABASES = "databases/"
SKILLS = "skills/"
MAX_PATH_LENGTH = 500

_AGENT_NAME = re.compile(r"\w[\w.-]*")
_SKILL = re.compile(r"skills/([^/]+)/SKILL\.md")
_ENCODED = re.compile("%(2[5ef]|5c|00)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]:/")
# Control characters, line separators, bidirectional overrides, and markers of undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffd]")
_IDENTITY_BY_LOOK = {name.casefold(): name for name in IDENTITY_FILES}


def check_agent_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not _AGENT_NAME.fullmatch(name):
        raise InvalidInput(
            f"{name[:60]!r} is not an agent's name. Use 1 to {MAX_NAME_LENGTH} letters, digits, dashes, dots "
            "and underscores, and start with a letter or digit."
        )


def check_path(path: str) -> None:
    """Each file has one spelling, so nothing is normalised: any other spelling is refused."""
    if len(path) > MAX_PATH_LENGTH:
        raise InvalidInput(f"The path has {len(path):,} characters. Shorten it to {MAX_PATH_LENGTH}.")
    decoded = path
    while _ENCODED.search(decoded):  # A proxy or a script may decode the path again.
        decoded = unquote(decoded, errors="ignore")
    if fault := _fault(path) or _fault(decoded):
        raise InvalidInput(f"The path {fault}. Give one inside the workspace, such as research/notes.md.")
    first = path.partition("/")[0]
    if (meant := _IDENTITY_BY_LOOK.get(_look(first))) and path != meant:
        raise InvalidInput(f"The path would be mistaken for the identity file {meant}. Use that exact name.")


def is_common(path: str) -> bool:
    """Whether it is an identity file or part of the skills, which all keys of an agent share."""
    return path in IDENTITY_FILES or f"{path}/".startswith(SKILLS)


def skill_name(path: str) -> str | None:
    """The name of the skill that this path defines, if it defines one."""
    match = _SKILL.fullmatch(path)
    return match[1] if match else None


def folders_of(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def _fault(path: str) -> str | None:
    parts = [part.strip() for part in path.split("/")]
    if _UNPRINTABLE.search(path):
        return "holds a control character"
    if "\\" in path:
        return "holds a backslash, and folders are separated by /"
    if _ABSOLUTE.match(path):
        return "is absolute"
    if ".." in parts:
        return "leaves its folder with .."
    if "." in parts or "" in parts:
        return "has a part that is empty or only a dot"
    return None


def _look(name: str) -> str:
    """A name normalised as a reader, or a Windows or macOS file system, would see it."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return visible.casefold().strip().rstrip(". ")
