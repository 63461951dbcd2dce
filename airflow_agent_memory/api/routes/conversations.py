"""Conversations."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from airflow_agent_memory.api.parameters import AgentName, Body, PageDep
from airflow_agent_memory.api.routes.workspace import Key
from airflow_agent_memory.api.routing import CallerDep, needs, new_router, only_reads
from airflow_agent_memory.core.conversations.transcript import Message, Status
from airflow_agent_memory.service import answers
from airflow_agent_memory.service.conversations import recording, sessions

router = new_router("Conversations")

_AGENT = "/memory/agents/{name}"
_SESSION = _AGENT + "/sessions/{session}"
_MAX_MESSAGES = 1000

Messages = Annotated[list[answers.MessageAnswer], Field(min_length=1)]
OfDag = Annotated[str | None, Query(description="The DAG whose conversations are meant.")]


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
class Matches:
    matches: list[sessions.Match]


@router.get(_AGENT + "/sessions")
def list_sessions(
    caller: CallerDep, agent: AgentName, page: PageDep, dag_id: OfDag = None, key: Key = None
) -> sessions.SessionPage:
    """The caller's own chats and the conversations of DAGs that they may read, the latest first."""
    return sessions.page(caller, agent, page.limit, page.offset, dag_id, key)


@router.post(_AGENT + "/sessions/search")
@only_reads
def search_sessions(caller: CallerDep, agent: AgentName, body: SessionSearch, key: Key = None) -> Matches:
    """The turns that match, best first. The query is in the body, to stay out of access logs."""
    return Matches(sessions.search(caller, agent, body.q, body.limit, body.dag_id, key))


@router.get(_SESSION)
def read_session(
    caller: CallerDep,
    agent: AgentName,
    session: str,
    page: PageDep,
    dag_id: OfDag = None,
    latest: Annotated[bool, Query(description="Count the offset back from the last message.")] = False,
    key: Key = None,
) -> sessions.Transcript:
    """Its messages, oldest first, at most 1,000 at a time."""
    limit = min(page.limit, _MAX_MESSAGES)
    return sessions.read(caller, agent, session, limit, page.offset, dag_id, latest=latest, key=key)


@router.delete(_SESSION)
def delete_session(
    caller: CallerDep, agent: AgentName, session: str, dag_id: OfDag = None, key: Key = None
) -> dict[str, str]:
    """Erase the caller's own conversation, or with `dag_id` a DAG's."""
    sessions.delete(caller, agent, session, dag_id, key)
    return {}


@router.post(_AGENT + "/turns")
def begin_turn(caller: CallerDep, agent: AgentName, body: NewTurn, key: Key = None) -> recording.Begun:
    """Internal: store a run's request, and get the earlier messages that fit the budget."""
    said = [one.to(Message) for one in body.messages]
    return recording.begin(
        caller, agent, body.session, body.key, said, dag_id=body.dag_id, replay=body.replay, key=key
    )


@router.put(_AGENT + "/turns/{turn}")
@needs("POST")
def save_turn(
    caller: CallerDep,
    agent: AgentName,
    turn: Annotated[str, Path(pattern="^[0-9a-f]{32}$")],
    body: WholeTurn,
    key: Key = None,
) -> dict[str, str]:
    """Internal: replace a turn that the caller began."""
    recording.save(
        caller,
        agent,
        body.session,
        turn,
        body.status,
        [one.to(Message) for one in body.messages],
        body.error,
        key,
    )
    return {}
