"""Git sync."""

from typing import Annotated, Literal

from fastapi import Depends, Query
from pydantic import Field

from airflow_agent_memory import settings, sync
from airflow_agent_memory.api.parameters import Body, PageDep
from airflow_agent_memory.api.routing import CallerDep, body_limit, new_router, permission, slow
from airflow_agent_memory.service.sync import require_access
from airflow_agent_memory.sync.results import FileDiff, SyncResult, SyncStatus

router = new_router("Git sync")

_PATH = "A file's path as the status lists it, such as `memory/dags/etl/MEMORY.md`."
_may_sync = permission(lambda caller, _: require_access(caller, "PUT"))


class SyncPaths(Body):
    paths: list[str] | None = Field(None, min_length=1, description="The files meant. Without it: all.")


class Resolution(Body):
    path: str = Field(description=_PATH)
    keep: Literal["live", "git"] | None = Field(None, description="The side that wins where they clash.")
    content: str | None = Field(None, description="In place of `keep`: the file's whole text.")
    version: str | None = Field(None, description="From the diff. If it is stale, nothing changes: 412.")
    edited_from: str | None = Field(
        None, description="The diff's `merged`, if `content` began as that. Later changes are then kept."
    )


async def _paths(body: SyncPaths | None = None) -> list[str] | None:
    return body.paths if body else None


PathsDep = Annotated[list[str] | None, Depends(_paths)]


@router.get("/memory/sync")
@slow
def sync_status(caller: CallerDep, page: PageDep) -> SyncStatus:
    """Each file's status, and the result of the last sync."""
    return sync.status(caller, page.limit, page.offset)


@router.get("/memory/sync/diff")
@slow
def sync_diff(caller: CallerDep, path: Annotated[str, Query(description=_PATH)]) -> FileDiff:
    """One file in live memory and in Git, with both sides of each conflict."""
    return sync.diff(caller, path)


@router.post("/memory/sync/pull")
@_may_sync
@slow
def pull(caller: CallerDep, paths: PathsDep) -> SyncResult:
    """Merge Git's changes into live memory."""
    return sync.pull(caller, paths)


@router.post("/memory/sync/publish")
@_may_sync
@slow
def publish(caller: CallerDep, paths: PathsDep) -> SyncResult:
    """Pull, then commit and push live memory. Answers 409 while a conflict stands."""
    return sync.publish(caller, paths)


@router.post("/memory/sync/discard")
@_may_sync
@slow
def discard(caller: CallerDep, paths: PathsDep) -> SyncResult:
    """Make live memory what Git has. Memory that was never in Git is cleared only if it is named."""
    return sync.discard(caller, paths)


@router.post("/memory/sync/resolve")
@body_limit(settings.max_scope_bytes, escaping=12)
@_may_sync
@slow
def resolve(caller: CallerDep, body: Resolution) -> SyncResult:
    """Settle a conflict."""
    return sync.resolve(caller, **body.model_dump())
