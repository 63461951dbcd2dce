"""A chat reply and its streamed events. It runs on its own thread, so it survives a client's disconnect."""

from __future__ import annotations

import json
import logging
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import httpx

from airflow_agent_memory.core.conversations.cleaning import MAX_MESSAGE_LENGTH
from airflow_agent_memory.core.conversations.transcript import Message
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput, LimitExceeded, Unavailable
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents, clock
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import recording

log = logging.getLogger(__name__)


MAX_REPLIES = 32
_slots = threading.BoundedSemaphore(MAX_REPLIES)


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
    Stores a person's message and starts to answer it. A refusal is raised here, before anything is streamed.

    :param transport: Sends the agent's requests to the memory API, as ``caller``.
    :param dag_id: Whose memory to use. With none, global memory.
    :param listener: Called with each streamed event, on the reply's thread.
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
    ) -> None:
        agents.require(caller, "POST", "chat")
        _check(content)
        run_id = uuid.uuid4().hex
        messages = [Message("user", content, clock.now())]
        self.turn = recording.begin(caller, agent, session, run_id, messages, dag_id=dag_id).turn
        self._mark_failed = partial(recording.save, caller, agent, session, self.turn, "failed", None)
        #: The answer's text, or an ``AgentMemoryError``. By then the turn is stored.
        self.answer: Future[str] = Future()
        self.answer.set_running_or_notify_cancel()  # So that a waiter who gives up cannot cancel it.
        try:
            from airflow_agent_memory.chat.answering import Answering

            self._answering = Answering(transport, agent, session, dag_id, listener)
            if not _slots.acquire(blocking=False):
                raise Unavailable(
                    f"This server is writing its limit of {MAX_REPLIES} replies. Ask again soon."
                )
        except AgentMemoryError as error:
            self._mark_failed(str(error))
            raise
        threading.Thread(
            target=self._run, args=(content, run_id), name="agent-memory-chat", daemon=True
        ).start()

    def stop(self) -> None:
        """End the reply. What was said so far is stored."""
        self._answering.stop()

    def _run(self, content: str, run_id: str) -> None:
        try:
            self.answer.set_result(self._answering.answer(content, run_id))
        except AgentMemoryError as error:
            try:
                self._mark_failed(str(error))
            except AgentMemoryError as refusal:
                log.warning("A failed chat reply could not be marked as such: %s", refusal)
            finally:
                self.answer.set_exception(error)
        finally:
            _slots.release()


def _check(content: str) -> None:
    if len(content) > MAX_MESSAGE_LENGTH:
        raise LimitExceeded(
            f"The message has {len(content):,} characters, and the limit is {MAX_MESSAGE_LENGTH:,}. Shorten "
            "it, or put the text in the agent's workspace."
        )
    check_text(content, "The message")
    if not content.strip():
        raise InvalidInput("The message is empty. Give it some text.")
