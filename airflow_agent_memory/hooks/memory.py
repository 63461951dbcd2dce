"""The hook through which tasks, callbacks and scripts use memory."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import BaseHook

from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput, NotConfigured, NotFound
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN, Evidence
from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.core.scope import GLOBAL, SHARED_PREFIX, Scope, shared_names
from airflow_agent_memory.hooks.arguments import as_query, checked, checked_name
from airflow_agent_memory.hooks.conversations import ConversationCalls
from airflow_agent_memory.hooks.failures import FailureCalls
from airflow_agent_memory.hooks.results import Change, LoadedMemory, Note, from_json
from airflow_agent_memory.hooks.task import current_task, substitute
from airflow_agent_memory.hooks.tools import plain_tools
from airflow_agent_memory.hooks.workspace import WorkspaceCalls

if TYPE_CHECKING:
    from collections.abc import Callable

    from airflow_agent_memory.hooks.client import MemoryClient

# Every task imports this module, so the client and the secret check are imported on first use.

_PROMPT_BLOCK_LINE = re.compile(rf"\n- \[{NOTE_ID_PATTERN}\] ")
_ROUTES_WITH_SHARED = (("load",), ("search",), ("notes",), ("forget",))
_NO_TASK = (
    "No task is running here (this is a script, DAG parsing, or the callback of a DAG or of a task that was "
    "lost or never began), so AgentMemoryHook needs a connection of type agent_memory and a DAG: "
    'AgentMemoryHook(conn_id="agent_memory_default", dag_id="my_dag"). In a unit test, use '
    "airflow_agent_memory.testing.temporary_memory()."
)


class AgentMemoryHook(WorkspaceCalls, ConversationCalls, FailureCalls, BaseHook):
    """
    Reads and changes the memory of a DAG. It calls nothing until it is used.

    In a task or its callbacks it needs no arguments, and acts as that task. Anywhere else it needs
    ``conn_id`` and ``dag_id``. A call that is refused or cannot be made raises ``AgentMemoryError``.

    :param conn_id: An ``agent_memory`` connection, to act as its user.
    :param dag_id: Whose memory to use. In a task it defaults to the task's DAG. A task may name another
        if ``[agent_memory] triage_dags`` names its own, and its changes are then proposals.
    :param key: A partition of the DAG's memory, such as a customer. The hook sees global notes, the DAG's
        and this key's, and writes to this key's.
    :param agent: A named agent, for the ``workspace_*`` and ``session_*`` calls. With ``key``, they
        reach that key's own files and conversations, and only read the agent's identity files and skills.
    :param shared: Names of shared memories to load and search too. In a task, each must admit its DAG.
    :param client: Internal, for chat. Makes the calls in place of the task or a connection. With it and
        no ``dag_id``, the hook works on global memory.
    """

    conn_name_attr = "conn_id"
    default_conn_name = "agent_memory_default"
    conn_type = "agent_memory"
    hook_name = "Agent Memory"

    def __init__(
        self,
        conn_id: str | None = None,
        dag_id: str | None = None,
        key: str | int | None = None,
        *,
        agent: str | None = None,
        shared: str | Collection[str] | None = None,
        client: MemoryClient | None = None,
    ) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.dag_id = dag_id
        self.key = None if key is None else str(key)
        self.agent = agent
        self.shared = () if shared is None else shared_names(shared)
        self._seen_files = {}
        self._client = client
        #: Whether a model changes notes with a person's rights: in chat, or as tools with a connection.
        self._is_model_as_person = client is not None

    def remember(
        self,
        text: str,
        scope: Literal["dag", "all_keys", "global"] | str = "dag",
        replaces: str | Note | Change | None = None,
        expires_in_days: float | None = None,
        *,
        pinned: bool = False,
        review: bool = False,
        heading: str | None = None,
    ) -> Change:
        """
        Save a note. A text that is already there stays one note.

        :param text: The note, in Markdown.
        :param scope: ``global`` is seen by every DAG; from a task, that change waits for review. From a
            hook with a key, ``all_keys`` proposes the note for the DAG's own memory, which every key sees.
            ``shared:NAME`` is one of the hook's shared memories. There a task's change waits for review,
            unless that memory allows direct ones and the hook has no key.
        :param replaces: The note that this one corrects, or its id or text.
        :param expires_in_days: Stop loading the note after this long.
        :param pinned: Load it before any note that is not pinned.
        :param review: Hold the change as a proposal until someone approves it.
        :param heading: The heading to add it under, such as ``Customers > Acme``. Not for a correction, or
            a change that waits for review.
        """
        body = {
            "text": _new_text(text),
            "heading": None if heading is None else checked(heading, "The heading"),
            "replaces": None if replaces is None else _reference(replaces),
            "expires_at": _expiry(expires_in_days),
            "pinned": pinned or None,
        }
        return self._save(scope, body, review)

    def forget(self, note: str | Note | Change, *, review: bool = False) -> Change:
        """
        Remove a note. It stays in history.

        :param note: The note, or its id or text.
        :param review: Hold the change as a proposal until someone approves it.
        """
        return self._change(self.scope, "forget", {"note": _reference(note)}, review)

    def _learn(
        self,
        text: str | None,
        note: str | None,
        evidence: Evidence,
        *,
        scope: Literal["dag", "all_keys", "global"] = "dag",
        review: bool = False,
    ) -> Change:
        """Save a lesson with its evidence. ``text`` alone adds, ``note`` alone forgets, and both correct."""
        checked(evidence.quote, "The quote")
        old = None if note is None else _reference(note)
        if text is not None:
            body = {"text": _new_text(text), "replaces": old, "evidence": asdict(evidence)}
            return self._save(scope, body, review)
        if old is None:
            raise InvalidInput("A lesson needs a text to save, a note to forget, or both.")
        return self._change(self.scope, "forget", {"note": old, "evidence": asdict(evidence)}, review)

    def _holding(self, hold: str) -> AgentMemoryHook:
        """
        A copy of this hook whose changes to notes and files take effect only if the task succeeds.

        :param hold: An id of up to 100 characters. A later try with the same id inherits the held changes.
        """
        task = current_task()
        if task is None or self.conn_id is not None or self._client is not None:
            raise InvalidInput(
                'write="on_success" works only in a running task, with a hook that has no conn_id. '
                "Choose another value for write."
            )
        task.holds.add(hold)
        hook = copy.copy(self)
        hook._hold = hold
        return hook

    def recall(self, query: str, limit: int = 10, *, as_of: datetime | str | None = None) -> list[Note]:
        """
        Search all the notes that this hook sees, best first.

        :param query: Words, a question or a whole stack trace.
        :param limit: Most notes to return.
        :param as_of: Search the notes as they stood at this time.
        """
        body = {"q": as_query(query), "limit": limit, "as_of": _time(as_of), "inherit": True}
        return from_json(list[Note], self._call("POST", self.scope, "search", body=body)["notes"])

    def load(
        self,
        query: str | None = None,
        *,
        budget: int = DEFAULT_BUDGET,
        as_of: datetime | str | None = None,
        filler: bool = True,
    ) -> LoadedMemory:
        """
        Choose the notes for a prompt. Their text is escaped, so Airflow cannot run it as a template.

        :param query: What the notes should be relevant to, if they do not all fit.
        :param budget: Most tokens of notes.
        :param as_of: Read the notes as they stood at this time.
        :param filler: False loads only pinned notes and those that match ``query``.
        """
        return self._load(query, budget, as_of, replay=None, filler=filler)._escaped()

    def as_tools(self, *, write: Literal["direct", "review", "off"] = "direct") -> list[Callable[..., str]]:
        """
        ``remember``, ``forget`` and ``recall`` as plain typed functions, for any agent framework.

        A refusal comes back as text for the model. Only an outage raises.

        :param write: ``review`` makes each change a proposal, and ``off`` gives only ``recall``.
        """
        hook = copy.copy(self)
        hook._is_model_as_person |= self.conn_id is not None
        return plain_tools(hook, write)

    def _load(
        self, query: str | None, budget: int, as_of: datetime | str | None, replay: int | None, filler: bool
    ) -> LoadedMemory:
        """``replay`` is the id of an earlier load by this task instance, to get that one again."""
        query = None if query is None else as_query(query) or None
        body = {"q": query, "budget": budget, "as_of": _time(as_of), "replay": replay}
        if not filler:  # An older server refuses the field.
            body["filler"] = False
        loaded = from_json(LoadedMemory, self._call("POST", self.scope, "load", body=body))
        self._log_for_task(
            f"Memory: loaded {len(loaded.notes)} note(s), left out {loaded.left_out} "
            f"({loaded.tokens} of {budget} tokens)."
        )
        return loaded

    def get_memory(
        self, scope: Literal["dag", "global"] | str = "dag", *, as_of: datetime | str | None = None
    ) -> str:
        """
        One scope's whole Markdown document.

        :param scope: The hook's own DAG or key, ``global``, or ``shared:NAME``.
        :param as_of: Read it as it stood at this time.
        """
        target = self._scope(scope)
        answer = self._call("GET", target, as_of=_time(as_of))
        return str(answer["globalMemory" if target == GLOBAL else "content"])

    def test_connection(self) -> tuple[bool, str]:
        """For the Test button of Airflow's connection form."""
        try:
            self.get_conn().call("GET", "proposals", params={"limit": 1})
        except AgentMemoryError as error:
            return False, str(error)
        return True, "Connected to agent memory."

    def get_conn(self) -> MemoryClient:
        """Internal: the HTTP client, acting as the connection's user if there is one, else as the task."""
        if self._client is not None:
            return self._client
        in_test = substitute()
        if self.conn_id is not None:
            return in_test.user_client if in_test else self._user_client
        if task := current_task():
            return task.client
        if in_test:
            return in_test.task_client(self.dag_id or in_test.dag_id)
        raise NotConfigured(_NO_TASK)

    @property
    def scope(self) -> Scope:
        """Internal: where this hook writes. It also reads the wider scopes."""
        if self.dag_id is not None or self._client is not None:
            return Scope(self.dag_id, self.key)
        if task := current_task():
            return Scope(task.instance.dag_id, self.key)
        if in_test := substitute():
            return Scope(in_test.dag_id, self.key)
        raise NotConfigured(_NO_TASK)

    @cached_property
    def _user_client(self) -> MemoryClient:
        from airflow.sdk.exceptions import AirflowNotFoundException

        from airflow_agent_memory.hooks.connection import client_for

        try:
            return client_for(self.get_connection(str(self.conn_id)))
        except AirflowNotFoundException:
            raise NotConfigured(
                f"There is no connection {self.conn_id!r}. Add one of type agent_memory, with Airflow's URL "
                "as its host and a user's login and password. Airflow does not let a script read connections "
                "from its database: there, use an AIRFLOW_CONN_* variable or a secrets backend."
            ) from None

    def _scope(self, name: str) -> Scope:
        if isinstance(name, str) and name.startswith(SHARED_PREFIX):
            target = Scope.from_owner(name)
            if target.shared not in self.shared:
                raise InvalidInput(
                    f"{name!r} is not among the shared memories in use ({', '.join(self.shared) or 'none'}). "
                    "Name it in `shared`, or choose another scope."
                )
            return target
        if name not in ("dag", "all_keys", "global"):
            raise InvalidInput(
                f"scope must be 'dag', 'all_keys' or 'global', not {name!r:.80}. A shared memory is "
                "'shared:NAME'."
            )
        if name == "all_keys":
            return Scope(self.scope.dag_id)
        return GLOBAL if name == "global" else self.scope

    def _save(self, scope: str, body: dict[str, Any], review: bool) -> Change:
        target = self._scope(scope)
        if self.key is None or not (scope == "all_keys" or target.shared):
            return self._change(target, "notes", body, review)
        try:
            return self._change(target, "notes", body, review=True)
        except NotFound:
            # `replaces` may name this key's own note. Correct it here, and propose a new note for all keys.
            self._change(self.scope, "notes", body, review)
            return self._change(target, "notes", {**body, "replaces": None}, review=True)

    def _call(
        self, method: str, scope: Scope, *route: str, body: dict[str, Any] | None = None, **params: Any
    ) -> dict[str, Any]:
        if scope.key is not None:
            checked_name(scope.key, "The key")
        # Only when it is used, since an older server refuses the field.
        if self.shared and scope.dag_id and route in _ROUTES_WITH_SHARED:
            body = {"shared": self.shared, **(body or {})} if method == "POST" else body
        return self.get_conn().call(method, *scope.path, *route, params=scope.query | params, body=body)

    def _change(self, scope: Scope, route: str, body: dict[str, Any], review: bool) -> Change:
        body = body | {"review": review, "inherit": True, "hold": self._hold}
        if self.key is not None and self._is_model_as_person and not review:
            answer = self._change_within_key(scope, route, body)
        else:
            answer = self._call("POST", scope, route, body=body)
        change = from_json(Change, answer)
        verb = "forget" if route == "forget" else "remember"
        self._log_for_task(f"Memory: {verb} in {scope}: {change.outcome} [{change.id}] {change.text!r:.300}")
        return change

    def _change_within_key(self, scope: Scope, route: str, body: dict[str, Any]) -> dict[str, Any]:
        """Propose any change outside the key's own notes. The server does that for a task, not a person."""
        if scope == self.scope:
            if route == "notes" and not body["replaces"]:
                return self._call("POST", scope, route, body=body)
            with suppress(NotFound):
                return self._call("POST", scope, route, body=body | {"inherit": False, "shared": None})
        return self._call("POST", scope, route, body=body | {"review": True})

    def _log_for_task(self, message: str) -> None:
        # In chat this runs inside the API server, whose log must not contain notes.
        if self._client is None:
            self.log.info("%s", message)


def _new_text(text: str) -> str:
    # An agent that saved its whole block with one line added would double its memory on every run.
    if _PROMPT_BLOCK_LINE.search(checked(text, "The note").strip()):
        raise InvalidInput("The text repeats lines that are in memory already. Save one new fact at a time.")
    return text


def _reference(note: str | Note | Change) -> str:
    return note.id if isinstance(note, Note | Change) else checked(note, "The id or text of the old note")


def _time(moment: datetime | str | None) -> str | None:
    return moment.isoformat() if isinstance(moment, datetime) else str(moment) if moment else None


def _expiry(days: float | None) -> str | None:
    if days is None:
        return None
    if not isinstance(days, int | float) or not 0 < days <= 36_500:
        raise InvalidInput(f"expires_in_days must be above 0 and at most 36,500, not {days!r:.80}.")
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()
