"""The versions of an agent's files as patches. An append costs its own size, not that of the file."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service.upkeep.archive.format import ExportedFileVersion, PatchedVersion
from airflow_agent_memory.store import files
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.database import Connection

_HASH_STEP = 16 * 1024


class Replayed(NamedTuple):
    version: ExportedFileVersion
    #: Valid until the path's next version is replayed.
    data: bytearray
    #: How many bytes at the start are those of the previous version.
    unchanged: int


def export(connection: Connection, agent: Agent) -> list[PatchedVersion]:
    history = files.history(connection, agent)[::-1]
    patches = files.patches(connection, agent, history)
    return [PatchedVersion(version=ExportedFileVersion.of(one), patches=patches[one.id]) for one in history]


def replay(versions: Sequence[PatchedVersion]) -> Iterator[Replayed]:
    latest: dict[str, bytearray] = {}
    for patched in versions:
        version = patched.version
        data = latest.setdefault(version.path, bytearray())
        unchanged = min([len(data), version.size, *patched.patches])
        for offset, patch in sorted(patched.patches.items()):
            if offset > len(data):
                raise _damaged(version)
            data[offset : offset + len(patch)] = patch
        del data[version.size :]
        yield Replayed(version, data, unchanged)


def verified(versions: Sequence[PatchedVersion]) -> Iterator[tuple[ExportedFileVersion, bytes, bool]]:
    """
    Check every version's digest. Yields the contents to screen, and whether each is the current one.

    A version that the next only appends to is left out, since the next holds all of it.
    """
    following: dict[str, PatchedVersion] = {}
    successors = {}
    for at in reversed(range(len(versions))):
        successors[at] = following.get(versions[at].version.path)
        following[versions[at].version.path] = versions[at]
    # For each path, the state of the hash after each step of its content.
    hashes = {path: [hashlib.sha256()] for path in following}
    for at, (version, data, unchanged) in enumerate(replay(versions)):
        steps = hashes[version.path]
        del steps[unchanged // _HASH_STEP + 1 :]
        for start in range((len(steps) - 1) * _HASH_STEP, len(data), _HASH_STEP):
            steps.append(steps[-1].copy())
            steps[-1].update(data[start : start + _HASH_STEP])
        is_whole = version.digest == steps[-1].hexdigest() if version.digest else not data
        if not is_whole or len(data) != version.size:
            raise _damaged(version)
        after = successors[at]
        if version.digest and not (after and _only_appends(after, data)):
            yield version, bytes(data), after is None


def _only_appends(patched: PatchedVersion, data: bytearray) -> bool:
    return (
        patched.version.digest is not None
        and patched.version.size >= len(data)
        and all(patch.startswith(data[at : at + len(patch)]) for at, patch in patched.patches.items())
    )


def _damaged(version: ExportedFileVersion) -> InvalidInput:
    return InvalidInput(f"The content of {version.path} is damaged. Export it again.")
