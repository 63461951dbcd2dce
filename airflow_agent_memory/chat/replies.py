"""A chat reply and its streamed events. It runs on its own thread, so it survives a client's disconnect."""

from __future__ import annotations

import json
import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import httpx

from airflow_agent_memory.chat.endings import Ending
from airflow_agent_memory.core.conversations.cleaning import MAX_MESSAGE_LENGTH
from airflow_agent_memory.core.conversations.transcript import SERVER_STOPPED, Status
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput, LimitExceeded, Unavailable
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations.replies import ReplyTurn

log = logging.getLogger(__name__)

MAX_REPLIES = 32
STOPPED = Ending.unfinished("stopped", "The reply was stopped.")

_WATCH_SECONDS = 1
_EXIT_SECONDS = 5
_running: set[Reply] = set()
_lock = threading.Lock()


@dataclass(frozen=True)
class Event:
    """A server-sent event of a streaming reply."""

    type: Literal["start", "text", "tool_call", "tool_result", "done", "error"]
    data: dict[str, Any]

    def encode(self) -> bytes:
        """The wire format. JSON keeps the data on one line, whatever it holds."""
        return f"event: {self.type}\ndata: {json.dumps(self.data)}\n\n".encode()


Listener = Callable[[Event], None]


class Reply:
    """
    Stores a person's message and starts to answer it. The constructor raises only if it stores nothing.

    :param transport: Sends the agent's requests to the memory API, as ``caller``.
    :param dag_id: Whose memory to use. With none, global memory.
    :param listener: Called with each streamed event, on the reply's thread.
    :param key: The key whose notes, files and conversations to use.
    """

    def __init__(
        self,
        transport: httpx.BaseTransport,
        caller: Caller,
        agent: str,
        session: str,
        content: str,
        dag_id: str | None = None,
        listener: Listener | None = None,
        key: str | None = None,
    ) -> None:
        agents.require(caller, "POST", "chat")
        _check(content)
        if key is not None and dag_id is None:
            raise InvalidInput("A chat with a key needs a DAG, which holds that key's notes. Give a DAG id.")
        run_id = uuid.uuid4().hex
        self._turn = ReplyTurn(caller, agent, session, run_id, content, dag_id, key)
        self.turn = self._turn.key
        #: How the reply ended. By then the turn is stored, and its slot is free.
        self.ending: Future[Ending] = Future()
        self.ending.set_running_or_notify_cancel()  # So that a waiter who gives up cannot cancel it.
        #: False if the model could not be asked. Then ``ending`` is set already.
        self.is_started = False
        try:
            from airflow_agent_memory.chat.answering import Answering

            self._answering = Answering(transport, agent, session, dag_id, listener, key)
            _take_slot(self)
        except AgentMemoryError as error:
            self._end(Ending(None, "not_started", error))
            return
        self.is_started = True
        threading.Thread(
            target=self._run, args=(content, run_id), name="agent-memory-chat", daemon=True
        ).start()

    def stop(self, ending: Ending = STOPPED) -> None:
        """End the reply. What was said so far is stored."""
        if self.is_started:
            self._answering.stop(ending)

    def _run(self, content: str, run_id: str) -> None:
        failure = "The state of a chat reply could not be checked."
        with repeating("chat-watch", self._watch, every=_WATCH_SECONDS, failure=failure):
            ending = self._answering.answer(content, run_id)
        self._end(ending)

    def _watch(self, _: threading.Event) -> None:
        """The request to stop may have reached another process, so it comes through the database."""
        if self._turn.must_stop():
            self.stop()
        self._turn.keep_alive()

    def _end(self, ending: Ending) -> None:
        status: Status = "failed" if ending.content is None else "done"
        try:
            self._turn.end(status, ending.reason, str(ending.error) if ending.error else None)
        except AgentMemoryError as error:
            log.warning("How a chat reply ended could not be stored: %s", error)
        finally:
            with _lock:
                _running.discard(self)
            self.ending.set_result(ending)


@contextmanager
def ending_replies_on_exit() -> Iterator[None]:
    """When the server stops, store what each reply has said so far, and why it ends there."""
    try:
        yield
    finally:
        with _lock:
            running = list(_running)
        for reply in running:
            reply.stop(Ending.unfinished("server_stopped", SERVER_STOPPED))
        wait([reply.ending for reply in running], _EXIT_SECONDS)


def _take_slot(reply: Reply) -> None:
    with _lock:
        if len(_running) >= MAX_REPLIES:
            raise Unavailable(f"This server is writing its limit of {MAX_REPLIES} replies. Ask again soon.")
        _running.add(reply)


def _check(content: str) -> None:
    if len(content) > MAX_MESSAGE_LENGTH:
        raise LimitExceeded(
            f"The message has {len(content):,} characters, and the limit is {MAX_MESSAGE_LENGTH:,}. Shorten "
            "it, or put the text in the agent's workspace."
        )
    check_text(content, "The message")
    if not content.strip():
        raise InvalidInput("The message is empty. Give it some text.")
