"""The part of the hook that works on an agent's files."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.workspace.paths import check_agent_name, check_path
from airflow_agent_memory.hooks.arguments import as_query, checked, checked_name
from airflow_agent_memory.hooks.results import (
    Briefing,
    FileChange,
    Passage,
    SqlResult,
    WorkspaceFile,
    from_json,
)

if TYPE_CHECKING:
    from airflow_agent_memory.hooks.client import MemoryClient

_MAX_FILES = 100_000


class WorkspaceCalls(ABC):
    """In each call that changes a file, ``review=True`` makes it a proposal that needs approval."""

    agent: str | None
    key: str | None
    #: The ETag of each file that this hook read or wrote in full. None means the file did not exist.
    _seen_files: dict[str, str | None]
    #: If set, changes are held under this id until the task succeeds.
    _hold: str | None = None

    @abstractmethod
    def get_conn(self) -> MemoryClient: ...

    @abstractmethod
    def _log_for_task(self, message: str) -> None: ...

    def for_agent(self, name: str) -> Self:
        """A copy of this hook for the named agent, with the same key and no record of files read."""
        hook = copy.copy(self)
        hook.agent, hook._seen_files = name, {}
        return hook

    def workspace_list(self, prefix: str = "") -> list[WorkspaceFile]:
        """The files whose paths start with ``prefix``, such as ``research/``, in order of path."""
        params = self._params(prefix=checked_name(prefix, "The prefix"), limit=_MAX_FILES, hold=self._hold)
        files = self.get_conn().call("GET", *self._route("files"), params=params)["files"]
        return [from_json(WorkspaceFile, file | {"changed_at": file["created_at"]}) for file in files]

    def workspace_read(self, path: str) -> str:
        """A text file, with LF line endings."""
        from airflow_agent_memory.core.text import decode

        return decode(self.workspace_read_bytes(path), path)

    def workspace_read_bytes(self, path: str) -> bytes:
        """A file exactly as it is stored."""
        try:
            response = self.get_conn().request(
                "GET", *self._file_route(path), params=self._params(hold=self._hold)
            )
        except NotFound:
            self._seen_files[path] = None
            raise
        self._seen_files[path] = response.headers["ETag"].removeprefix("W/").strip('"')
        return response.content

    def workspace_write(
        self, path: str, content: str | bytes, *, overwrite: bool = True, review: bool = False
    ) -> FileChange:
        """
        Create or replace a file. If this hook has read it and someone has changed it since, that is refused.

        :param overwrite: Whether to replace a file that this hook has not read.
        """
        headers = (
            self._preconditions(path) if overwrite or path in self._seen_files else {"If-None-Match": "*"}
        )
        answer = self._send("PUT", self._file_route(path), _checked_content(content, path), review, headers)
        if answer["proposal_id"] is None:
            self._seen_files[path] = answer["digest"]
        return from_json(FileChange, answer)

    def workspace_edit(self, path: str, old_text: str, new_text: str, *, review: bool = False) -> FileChange:
        """
        Change part of a text file as it is at that moment, so that edits by several tasks all count.

        :param old_text: What to replace, which must occur once. Empty appends, making the file if need be.
        """
        body = {
            "path": checked(path, "The path"),
            "old_text": checked(old_text, "The old text"),
            "new_text": checked(new_text, "The new text"),
        }
        answer = self._send("POST", self._route("edit"), body, review)
        if self._seen_files.get(path) == answer["old_digest"]:
            self._seen_files[path] = answer["digest"]
        return from_json(FileChange, answer)

    def workspace_delete(self, path: str, *, review: bool = False) -> FileChange:
        """Delete a file, unless it has changed since this hook read it. It stays in history."""
        answer = self._send("DELETE", self._file_route(path), None, review, self._preconditions(path))
        if answer["proposal_id"] is None:
            self._seen_files[path] = None
        return from_json(FileChange, answer)

    def workspace_search(self, query: str, limit: int = 10) -> list[Passage]:
        """Passages of the files, best first."""
        answer = self.get_conn().call(
            "POST", *self._route("search"), params=self._params(), body={"q": as_query(query), "limit": limit}
        )
        return from_json(list[Passage], answer["passages"])

    def workspace_sql(
        self,
        database: str,
        sql: str,
        parameters: Sequence[str | int | float | None] = (),
        *,
        read_only: bool = False,
        review: bool = False,
    ) -> SqlResult:
        """
        Run SQL on a SQLite file in ``databases/``. Several statements apply all together or not at all.

        :param database: A name such as ``trends``, for ``databases/trends.db``. The first change makes it.
        :param parameters: The values for each ``?`` of a single statement.
        :param read_only: Refuse SQL that would change the database.
        """
        if isinstance(parameters, str | Mapping):
            raise InvalidInput("parameters must be a list, with one value for each ? in the SQL.")
        body = {
            "database": checked(database, "The database's name"),
            "sql": checked(sql, "The SQL"),
            "parameters": [
                value
                if isinstance(value, int | float | None)
                else checked(value, "A parameter that is no number")
                for value in parameters
            ],
            "read_only": read_only,
        }
        answer = self._send("POST", self._route("sql"), body, review)
        rows = [
            [bytes.fromhex(cell["hex"]) if isinstance(cell, dict) else cell for cell in row]
            for row in answer["rows"]
        ]
        return from_json(SqlResult, answer | {"rows": rows})

    def _load_briefing(self, replay: int | None) -> Briefing:
        """
        The agent's identity files, and a list of its other files and its skills, for a prompt.

        :param replay: The id of an earlier load by this task instance, to get that one again.
        """
        answer = self.get_conn().call(
            "POST", *self._route("load"), params=self._params(), body={"replay": replay}
        )
        self._seen_files.update({file["path"]: file["digest"] for file in answer["identity"]})
        identity = {file["path"]: file["text"] for file in answer["identity"]}
        self._log_for_task(
            f"Memory: agent {self.agent!r} loaded {', '.join(identity) or 'no identity file'}."
        )
        return from_json(Briefing, answer | {"identity": identity})

    def _route(self, *rest: str) -> tuple[str, ...]:
        if self.agent is None:
            raise InvalidInput(
                'This call needs an agent: AgentMemoryHook(agent="name"), or hook.for_agent("name").'
            )
        check_agent_name(checked_name(self.agent, "The agent's name"))
        return ("agents", self.agent, *rest)

    def _params(self, **params: Any) -> dict[str, Any]:
        """The query of a call to the agent. Every call must use this, or it would not be kept to the key."""
        return {**params, "key": None if self.key is None else checked_name(self.key, "The key")}

    def _file_route(self, path: str) -> tuple[str, ...]:
        check_path(checked_name(path, "The path"))
        return self._route("files", *path.split("/"))

    def _preconditions(self, path: str) -> dict[str, str]:
        if path not in self._seen_files:
            return {}
        digest = self._seen_files[path]
        return {"If-Match": f'"{digest}"'} if digest else {"If-None-Match": "*"}

    def _send(
        self,
        method: str,
        route: Sequence[str],
        body: Mapping[str, Any] | bytes | None,
        review: bool,
        headers: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        answer = self.get_conn().call(
            method,
            *route,
            params=self._params(review=review or None, hold=self._hold),
            body=body,
            headers=headers,
        )
        if answer["outcome"] != "unchanged":
            self._log_for_task(
                f"Memory: file {answer['path']!r} of agent {self.agent!r}: {answer['outcome']}."
            )
        return answer


def _checked_content(content: object, path: str) -> bytes:
    from airflow_agent_memory.core.workspace.file_text import legible_part, text_of

    if not isinstance(content, bytes):
        return checked(content, f"The content of {path}").encode()
    checked(text_of(content) or legible_part(content), path)
    return content
