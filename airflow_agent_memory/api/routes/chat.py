"""Chat: sending a message to an agent, and stopping its reply."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import Header, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from airflow_agent_memory.api.errors import Error, headers_for
from airflow_agent_memory.api.in_process import InProcessTransport
from airflow_agent_memory.api.parameters import AgentName, Body
from airflow_agent_memory.api.routes.workspace import Key
from airflow_agent_memory.api.routing import CallerDep, in_turn, new_router, permission
from airflow_agent_memory.chat.replies import Event, Reply
from airflow_agent_memory.core.conversations.transcript import Reason
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.conversations import replies

router = new_router("Conversations")

_SESSION = "/memory/agents/{name}/sessions/{session}"
_EVENT_STREAM = "text/event-stream"
_REASON_HEADER = "X-Agent-Memory-Reason"
# Proxies close a connection that stays silent.
_KEEP_ALIVE_SECONDS = 15
# The same message would end in the same way, so a client is not told to send it again.
_FINAL: tuple[Reason, ...] = ("refused", "length", "content_filter", "stopped")
_may_chat = permission(lambda caller, _: agents.require(caller, "POST", "chat"))


class ChatMessage(Body):
    content: str
    dag_id: str | None = Field(None, description="Whose memory to use. With none, global memory.")


class ChatAnswer(BaseModel):
    content: str
    reason: Reason | None = Field(None, description="Only if the reply was cut short: why.")
    message: str | None = Field(None, description="With `reason`: the same, in words for a person.")


@dataclass
class StoppedReplies:
    stopped: int


@router.post(
    _SESSION + "/messages", response_model=ChatAnswer, responses={200: {"content": {_EVENT_STREAM: {}}}}
)
@_may_chat
async def chat(
    request: Request,
    caller: CallerDep,
    agent: AgentName,
    session: str,
    body: ChatMessage,
    accept: Annotated[str, Header()] = "",
    key: Key = None,
) -> Response:
    """Say something to the agent. The reply is finished and stored even if the client leaves."""
    loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

    def enqueue(event: Event | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(events.put_nowait, event)

    listener = enqueue if _EVENT_STREAM in accept.lower() else None
    transport = InProcessTransport(request.app, caller)
    reply = await in_turn(
        partial(Reply, transport, caller, agent, session, body.content, body.dag_id, listener, key)
    )
    if listener and reply.is_started:
        reply.ending.add_done_callback(lambda _: enqueue(None))
        # The header stops nginx from buffering the stream.
        return StreamingResponse(_stream(reply, events), 200, {"X-Accel-Buffering": "no"}, _EVENT_STREAM)
    ending = await asyncio.wrap_future(reply.ending)
    if ending.error is None or ending.content is not None:
        return JSONResponse(ending.as_json())
    # Every error of this API has the same two fields, so the reason goes in a header.
    headers = {_REASON_HEADER: str(ending.reason)}
    if ending.reason not in _FINAL:
        headers |= headers_for(ending.error)
    error = Error(code=ending.error.code, message=str(ending.error))
    return JSONResponse(error.model_dump(), ending.error.status, headers)


@router.post(_SESSION + "/stop")
@_may_chat
def stop_reply(caller: CallerDep, agent: AgentName, session: str, key: Key = None) -> StoppedReplies:
    """Stop the replies that are being written in the caller's conversation. What they said is kept."""
    return StoppedReplies(replies.stop(caller, agent, session, key))


async def _stream(reply: Reply, events: asyncio.Queue[Event | None]) -> AsyncIterator[bytes]:
    yield Event("start", {"turn": reply.turn}).encode()
    while True:
        try:
            event = await asyncio.wait_for(events.get(), _KEEP_ALIVE_SECONDS)
        except TimeoutError:
            yield b": waiting\n\n"
            continue
        if event is None:
            break
        yield event.encode()
    ending = reply.ending.result()
    yield Event("error" if ending.content is None else "done", ending.as_json()).encode()
