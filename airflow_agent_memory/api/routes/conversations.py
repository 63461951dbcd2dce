"""Conversations and chat."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from airflow_agent_memory.api.in_process import InProcessTransport
from airflow_agent_memory.api.parameters import Body, PageDep
from airflow_agent_memory.api.routing import CallerDep, in_turn, needs, new_router, only_reads, permission
from airflow_agent_memory.chat.replies import Event, Reply
from airflow_agent_memory.core.conversations.transcript import Message, Status
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.service import agents, answers
from airflow_agent_memory.service.conversations import recording, sessions

router = new_router("Conversations")

_AGENT = "/memory/agents/{name}"
_SESSION = _AGENT + "/sessions/{session}"
_EVENT_STREAM = "text/event-stream"
# Proxies close a connection that stays silent.
_KEEP_ALIVE_SECONDS = 15
_MAX_MESSAGES = 1000

AgentName = Annotated[str, Path(alias="name")]
Messages = Annotated[list[answers.MessageAnswer], Field(min_length=1)]
OfDag = Annotated[str | None, Query(description="The DAG whose conversations are meant.")]


class ChatMessage(Body):
    content: str
    dag_id: str | None = Field(None, description="Whose memory to use. With none, global memory.")


class SessionSearch(Body):
    q: str = Field(max_length=20_000)
    limit: int = Field(10, ge=1, le=50)
    dag_id: str | None = None


class NewTurn(Body):
    session: str | None = Field(None, description="With none, the run gets a conversation of its own.")
    key: str = Field(description="A turn that the caller began with this key is replaced.")
    messages: Messages
    dag_id: str | None = None
    replay: bool = Field(False, description="Answer with the history that this turn had the last time.")


class WholeTurn(Body):
    session: str
    status: Status
    messages: Messages
    error: str | None = None


@dataclass
class Answer:
    content: str


@dataclass
class Matches:
    matches: list[sessions.Match]


@router.get(_AGENT + "/sessions")
def list_sessions(
    caller: CallerDep, agent: AgentName, page: PageDep, dag_id: OfDag = None
) -> sessions.SessionPage:
    """The caller's own chats and the conversations of DAGs that they may read, the latest first."""
    return sessions.page(caller, agent, page.limit, page.offset, dag_id)


@router.post(_AGENT + "/sessions/search")
@only_reads
def search_sessions(caller: CallerDep, agent: AgentName, body: SessionSearch) -> Matches:
    """The turns that match, best first. The query is in the body, to stay out of access logs."""
    return Matches(sessions.search(caller, agent, body.q, body.limit, body.dag_id))


@router.get(_SESSION)
def read_session(
    caller: CallerDep,
    agent: AgentName,
    session: str,
    page: PageDep,
    dag_id: OfDag = None,
    latest: Annotated[bool, Query(description="Count the offset back from the last message.")] = False,
) -> sessions.Transcript:
    """Its messages, oldest first, at most 1,000 at a time."""
    limit = min(page.limit, _MAX_MESSAGES)
    return sessions.read(caller, agent, session, limit, page.offset, dag_id, latest=latest)


@router.delete(_SESSION)
def delete_session(caller: CallerDep, agent: AgentName, session: str, dag_id: OfDag = None) -> dict[str, str]:
    """Erase the caller's own conversation, or with `dag_id` a DAG's."""
    sessions.delete(caller, agent, session, dag_id)
    return {}


@router.post(_SESSION + "/messages", response_model=Answer, responses={200: {"content": {_EVENT_STREAM: {}}}})
@permission(lambda caller, _: agents.require(caller, "POST", "chat"))
async def chat(
    request: Request,
    caller: CallerDep,
    agent: AgentName,
    session: str,
    body: ChatMessage,
    accept: Annotated[str, Header()] = "",
) -> Answer | Response:
    """Say something to the agent. The reply is finished and stored even if the client leaves."""
    loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

    def enqueue(event: Event | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(events.put_nowait, event)

    listener = enqueue if _EVENT_STREAM in accept.lower() else None
    transport = InProcessTransport(request.app, caller)
    reply = await in_turn(
        partial(Reply, transport, caller, agent, session, body.content, body.dag_id, listener)
    )
    if listener is None:
        return Answer(await asyncio.wrap_future(reply.answer))
    reply.answer.add_done_callback(lambda _: enqueue(None))
    # The header stops nginx from buffering the stream.
    return StreamingResponse(_stream(reply, events), 200, {"X-Accel-Buffering": "no"}, _EVENT_STREAM)


@router.post(_AGENT + "/turns")
def begin_turn(caller: CallerDep, agent: AgentName, body: NewTurn) -> recording.Begun:
    """Internal: store a run's request, and get the earlier messages that fit the budget."""
    said = [one.to(Message) for one in body.messages]
    return recording.begin(
        caller, agent, body.session, body.key, said, dag_id=body.dag_id, replay=body.replay
    )


@router.put(_AGENT + "/turns/{turn}")
@needs("POST")
def save_turn(
    caller: CallerDep, agent: AgentName, turn: Annotated[str, Path(pattern="^[0-9a-f]{32}$")], body: WholeTurn
) -> dict[str, str]:
    """Internal: replace a turn that the caller began."""
    recording.save(
        caller, agent, body.session, turn, body.status, [one.to(Message) for one in body.messages], body.error
    )
    return {}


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
    try:
        yield Event("done", {"content": reply.answer.result()}).encode()
    except AgentMemoryError as error:
        yield Event("error", {"code": error.code, "message": str(error)}).encode()
