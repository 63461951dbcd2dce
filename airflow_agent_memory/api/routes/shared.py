"""Shared memories: their list, their documents and who may use them. Their other routes are any scope's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import Field

from airflow_agent_memory.api.parameters import AsOfDep, Body, PageDep, ScopeDep
from airflow_agent_memory.api.routing import CallerDep, new_router, permission, slow
from airflow_agent_memory.service import preconditions, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import documents
from airflow_agent_memory.service.shared import SharedMemory

router = new_router("Shared memory")
#: Mounted under the path of one shared memory.
scope_router = new_router("Shared memory")


class Access(Body):
    admitted_dags: list[str] = Field(description="DAG ids, and globs such as `sales_*`.")
    team: str | None = Field(None, description="Left out, it stays as it is. Null means no team.")
    write: Literal["review", "direct"] = Field("review", description="Whether tasks' changes are proposals.")


@dataclass
class SharedMemories:
    shared: list[SharedMemory]
    total_entries: int


@dataclass
class SharedDocument:
    name: str
    content: str


def _is_manager(caller: Caller, request: Request) -> None:
    shared.require_manager(caller, request.path_params["name"])


@router.get("/memory/shared")
def list_shared_memories(caller: CallerDep, page: PageDep) -> SharedMemories:
    """The shared memories that the caller may read."""
    every = shared.list_all(caller)
    return SharedMemories(every[page.window], len(every))


@scope_router.get("")
def get_shared_memory(
    caller: CallerDep, scope: ScopeDep, as_of: AsOfDep, response: Response
) -> SharedDocument:
    """A shared memory's document."""
    document = documents.get(caller, scope, as_of)
    response.headers["ETag"] = preconditions.etag(document.revision)
    return SharedDocument(str(scope.shared), document.content)


@scope_router.get("/access")
def get_access(caller: CallerDep, scope: ScopeDep) -> SharedMemory:
    """The DAGs that it admits, its team, and whether tasks change it directly."""
    return shared.get(caller, str(scope.shared))


@scope_router.put("/access")
@permission(_is_manager)
def put_access(caller: CallerDep, scope: ScopeDep, body: Access) -> SharedMemory:
    """Create the shared memory, or set who may use it."""
    fields = shared.AccessFields(admitted_dags=body.admitted_dags, write=body.write)
    # Leaving the team out by mistake must not open the memory to every team.
    if "team" in body.model_fields_set:
        fields["team"] = body.team
    return shared.set_access(caller, str(scope.shared), **fields)


@scope_router.delete("/access")
@slow
def delete_shared_memory(
    caller: CallerDep,
    scope: ScopeDep,
    with_notes: Annotated[bool, Query(description="Delete it even if it has notes.")] = False,
) -> dict[str, str]:
    """Erase the shared memory with its history and proposals, for good."""
    shared.delete(caller, str(scope.shared), with_notes=with_notes)
    return {}
