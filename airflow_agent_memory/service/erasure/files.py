"""Erases a text from an agent's files: their paths, every kept version, and the changes that wait."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import InvalidInput, Unavailable
from airflow_agent_memory.core.phrases import folded
from airflow_agent_memory.core.text import decode_exactly
from airflow_agent_memory.core.workspace.file_text import SQLITE_HEADER
from airflow_agent_memory.core.workspace.paths import MAX_PATH_LENGTH
from airflow_agent_memory.service.erasure.receipt import Findings
from airflow_agent_memory.service.workspace import sandbox
from airflow_agent_memory.store import agents, chunks, database, files
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.erasure import files as stored
from airflow_agent_memory.store.erasure.files import Waiting
from airflow_agent_memory.store.files import FileVersion

# Every value of a database passes through Python, which is far slower than a query.
_TIMES_SQL_TIMEOUT = 12
_ATTEMPTS = 3
_DROP_IT = "If it holds the text, delete the file, and run `clean` to drop its versions."


@dataclass(frozen=True)
class _Rewritten:
    data: bytes
    excerpt: str | None
    is_database: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


class FileErasure:
    def __init__(self, findings: Findings, agent: Agent) -> None:
        self._findings, self._eraser, self._agent = findings, findings.eraser, agent

    def erase(self) -> None:
        agent = self._agent
        with database.reading() as connection:
            paths = stored.paths(connection, agent.id)
        if not paths:
            return
        for path in filter(self._eraser.phrase.is_in, paths):
            self._rename(path)
        # Listed before the chunks are read, so that no version is judged by chunks that it came after.
        with database.reading() as connection:
            versions = files.history(connection, agent)[::-1]
            waiting = stored.waiting(connection, agent.id)
        suspects, databases = self._scan()
        for version in versions:
            owner = files.owner_of(version.path)
            if version.size and not version.is_text and not _covers(databases.get(owner, ()), version):
                self._leave_binary(version.path)
            elif _covers(suspects.get(owner, ()), version):
                self._erase_version(version)
        for one in waiting:
            self._erase_waiting(one)

    def _scan(self) -> tuple[dict[str, set[range]], dict[str, set[range]]]:
        """The versions that may hold the text, and those that are databases. Each chunk is read once."""
        hint = self._eraser.phrase.hint
        # The end of a chunk or page may cut the text in two. SQLite stores a number in binary.
        halves = ("",) if hint.isdigit() else (hint[: len(hint) // 2], hint[len(hint) // 2 :])
        suspects, headers = [], []
        for digest, data in stored.chunks_of(self._agent.id):
            narrow = data.replace(b"\0", b"").decode(errors="replace")  # UTF-16 has a NUL in each letter.
            if any(map(folded(narrow).__contains__, halves)):
                suspects.append(digest)
            if data.startswith(SQLITE_HEADER):
                headers.append(digest)
        with database.reading() as connection:
            agent_id = self._agent.id
            return stored.users_of(connection, agent_id, suspects), stored.users_of(
                connection, agent_id, headers
            )

    def _rename(self, path: str) -> None:
        self._findings.add("file name", self._where(path), None, path)
        if not self._findings.dry_run:
            with database.writing() as connection:
                if agents.lock(connection, self._agent.id):
                    stored.rename(connection, self._agent.id, path, self._eraser.name(path, MAX_PATH_LENGTH))

    def _erase_version(self, version: FileVersion) -> None:
        agent = self._agent
        with database.reading() as connection:
            data = files.content(connection, agent, version)
            is_current = files.current(connection, agent, version.path) == version
        if not data or not (new := self._rewritten(version.path, data)):
            return
        kind = ("database" if new.is_database else "file") + ("" if is_current else " version")
        self._findings.add(kind, self._where(version.path), version.id, new.excerpt)
        if self._findings.dry_run or new.data == data:
            return
        with database.writing() as connection:
            if not agents.lock(connection, agent.id) or not (now := files.get(connection, agent, version.id)):
                return
            if now != version:
                raise _changed_meanwhile(self._where(version.path))
            files.rewrite(connection, agent, version, new.data, new.digest)
            stored.rebase(connection, agent.id, version.path, version.digest, new.digest)

    def _erase_waiting(self, one: Waiting) -> None:
        agent_id = self._agent.id
        for attempt in range(_ATTEMPTS):
            with database.reading() as connection:
                data = chunks.get(connection, agent_id, one.id, 0)
            if not data or not (new := self._rewritten(one.path, data, one.is_json)):
                return
            if not attempt:
                self._findings.add(f"file of a {one.kind}", self._where(one.path), one.id, new.excerpt)
            if self._findings.dry_run:
                return
            with database.writing() as connection:
                if agents.lock(connection, agent_id) and chunks.get(connection, agent_id, one.id, 0) == data:
                    stored.rewrite_waiting(connection, agent_id, one, new.data, new.digest)
                    return
        raise _changed_meanwhile(self._where(one.path))

    def _rewritten(self, path: str, data: bytes, is_json: bool = False) -> _Rewritten | None:
        """None if nothing in it can be erased."""
        if data.startswith(SQLITE_HEADER):
            return self._rewritten_database(path, data)
        try:
            text, encoding = decode_exactly(data, "A workspace file")
        except InvalidInput:
            self._leave_binary(path)
            return None
        new = self._eraser.json(text) if is_json else self._eraser.prose(text)
        return None if new == text else _Rewritten(new.encode(encoding), self._eraser.excerpt(text))

    def _rewritten_database(self, path: str, data: bytes) -> _Rewritten | None:
        request = {"phrase": asdict(self._eraser.phrase), "salt": self._eraser.salt}
        seconds = _TIMES_SQL_TIMEOUT * settings.sql_timeout()
        changed, answer = sandbox.run(data, {"erase": request, "seconds": seconds})
        where = self._where(path)
        if error := answer.get("error"):
            slow = f"It took over {seconds} s. Raise {settings.sql_timeout}, and erase again."
            self._findings.leave(
                f"The database of {where}", slow if error == "time" else f"It cannot be rewritten. {_DROP_IT}"
            )
            return None
        for part in answer["left"]:
            self._findings.leave(
                f"The database of {where}: {part}",
                "A table's definition, an integer key, binary data or an index without its text cannot be "
                "rewritten. Change it with SQL, and run `clean` to drop the earlier versions.",
            )
        if not answer["found"]:
            return None
        return _Rewritten(changed or data, "In " + ", ".join(answer["found"]), is_database=True)

    def _leave_binary(self, path: str) -> None:
        self._findings.leave(f"The binary file of {self._where(path)}", f"It was not read. {_DROP_IT}")

    def _where(self, path: str) -> str:
        """As the file is called after the erase, which renames a key or a path that holds the text."""
        key = self._agent.key
        if not self._findings.dry_run:
            key, path = key and self._eraser.name(key), self._eraser.name(path)
        return f"{agents.describe(self._agent.name, key)}, {path}"


def _covers(ranges: Iterable[range], version: FileVersion) -> bool:
    return any(version.id in one for one in ranges)


def _changed_meanwhile(where: str) -> Unavailable:
    return Unavailable(f"A file was being changed meanwhile ({where}).")
