"""Search and the prompt block."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import Field

from airflow_agent_memory.api.parameters import MAX_NUMBER, AsOfDep, Body, ScopeDep
from airflow_agent_memory.api.routing import CallerDep, new_router
from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.notes.reading import NoteSummary
from airflow_agent_memory.service.search import retrieval

scope_router = new_router("Search")

_MOST_RESULTS = 1000
_INHERIT = "Also search the wider scopes that the caller may read."


class Search(Body):
    q: str
    limit: int = Field(10, ge=1, le=_MOST_RESULTS)
    as_of: str | None = None
    inherit: bool = Field(False, description=_INHERIT)


class Load(Body):
    q: str | None = Field(None, description="The prompt. If not all notes fit, it decides which go in.")
    budget: int = Field(DEFAULT_BUDGET, ge=0, le=MAX_NUMBER)
    as_of: str | None = None
    replay: int | None = Field(None, ge=0, lt=2**63, description="Internal: an earlier load of this task.")


@dataclass
class Found:
    notes: list[NoteSummary]


@scope_router.get("/search")
def search(
    caller: CallerDep,
    scope: ScopeDep,
    q: str,
    as_of: AsOfDep,
    limit: Annotated[int, Query(ge=1, le=_MOST_RESULTS)] = 10,
    offset: Annotated[int, Query(ge=0, le=_MOST_RESULTS)] = 0,
    inherit: Annotated[bool, Query(description=_INHERIT)] = False,
) -> Found:
    """The notes that match, best first."""
    return Found(retrieval.search(caller, scope, q, offset + limit, as_of=as_of, inherit=inherit)[offset:])


@scope_router.post("/search")
def search_with_body(caller: CallerDep, scope: ScopeDep, body: Search) -> Found:
    """The same search, for a query that is too long for a URL or should stay out of access logs."""
    as_of = clock.parse(body.as_of, "as_of")
    return Found(retrieval.search(caller, scope, body.q, body.limit, as_of=as_of, inherit=body.inherit))


@scope_router.post("/load")
def load(caller: CallerDep, scope: ScopeDep, body: Load) -> retrieval.Loaded:
    """The block for a prompt, from this scope and the wider ones that the caller may read."""
    as_of = clock.parse(body.as_of, "as_of")
    return retrieval.load(caller, scope, body.q, body.budget, as_of=as_of, replay=body.replay)
