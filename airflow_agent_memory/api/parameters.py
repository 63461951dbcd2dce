"""Parameters and bodies that several routes share."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock

MAX_PAGE = 100_000
#: The largest number that every database can compare with any integer column.
MAX_NUMBER = 2**31 - 1

DagName = Annotated[str, Path(alias="dagName", description="A DAG id.")]
AgentName = Annotated[str, Path(alias="name")]
IfMatch = Annotated[str | None, Header(description="The scope's ETag. If it is stale, nothing changes: 412.")]
HoldName = Annotated[str, Field(min_length=1, max_length=100)]
HOLD = "Internal: the name under which the calling task's changes wait for it to succeed."


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Page:
    limit: int
    offset: int

    @property
    def window(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


async def _page(
    limit: Annotated[int, Query(ge=0, le=MAX_PAGE)] = 100,
    offset: Annotated[int, Query(ge=0, le=MAX_NUMBER)] = 0,
) -> Page:
    return Page(limit, offset)


async def dag_scope_parameters(
    dag_name: DagName,
    key: Annotated[str | None, Query(description="A partition of the DAG's memory.")] = None,
) -> None:
    """Declares, on the routes of a DAG's scope, the parameters that ``ScopeDep`` reads."""


async def shared_scope_parameters(name: Annotated[str, Path(description="A shared memory's name.")]) -> None:
    """The same for the routes of a shared memory."""


def scope_of(request: Request) -> Scope:
    """For a route that takes a scope. In the path of any other, ``name`` is an agent's."""
    names = request.path_params
    return Scope(names.get("dagName"), request.query_params.get("key"), names.get("name"))


async def _scope(request: Request) -> Scope:
    return scope_of(request)


async def _as_of(
    as_of: Annotated[str | None, Query(description="Read memory as it stood at this ISO 8601 time.")] = None,
) -> datetime | None:
    return clock.parse(as_of, "as_of")


PageDep = Annotated[Page, Depends(_page)]
ScopeDep = Annotated[Scope, Depends(_scope)]
AsOfDep = Annotated[datetime | None, Depends(_as_of)]
