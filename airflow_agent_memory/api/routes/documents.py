"""Scopes as Markdown documents, in the shapes of Dagu's memory API, with their history and rollback."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Path, Response
from pydantic import Field

from airflow_agent_memory import settings
from airflow_agent_memory.api.parameters import AsOfDep, Body, DagName, IfMatch, PageDep, ScopeDep
from airflow_agent_memory.api.routing import CallerDep, body_limit, needs, new_router
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import preconditions
from airflow_agent_memory.service.notes import documents, history, overview, restoring

router = new_router("Documents")
scope_router = new_router("Documents")
dag_router = new_router("Documents")


class Content(Body):
    content: str


@dataclass
class GlobalMemory:
    globalMemory: str
    dagMemories: list[str]
    memoryDir: str


@dataclass
class DagMemory:
    dagName: str
    content: str


@dataclass
class Saved:
    revision: int


@dataclass
class Dags:
    dags: list[overview.Summary]
    total_entries: int


@dataclass
class Keys:
    keys: list[str]
    total_entries: int


@router.get("/memory")
def get_global_memory(caller: CallerDep, as_of: AsOfDep, response: Response) -> GlobalMemory:
    """Global memory, and the DAGs that have a memory now."""
    document = documents.get(caller, GLOBAL, as_of)
    response.headers["ETag"] = preconditions.etag(document.revision)
    return GlobalMemory(document.content, overview.dags_with_memory(caller), "memory")


@dag_router.get("")
def get_dag_memory(
    caller: CallerDep, dag_name: DagName, scope: ScopeDep, as_of: AsOfDep, response: Response
) -> DagMemory:
    """A DAG's memory. The content is empty if it has none."""
    document = documents.get(caller, scope, as_of)
    response.headers["ETag"] = preconditions.etag(document.revision)
    return DagMemory(dag_name, document.content)


@scope_router.put("")
@body_limit(settings.max_scope_bytes, escaping=3)
def put_memory(
    caller: CallerDep, scope: ScopeDep, body: Content, response: Response, if_match: IfMatch = None
) -> Saved:
    """Replace the document. Unchanged notes keep their id and origin."""
    revision = documents.put(caller, scope, body.content, if_match)
    response.headers["ETag"] = preconditions.etag(revision)
    return Saved(revision)


@scope_router.delete("")
def clear_memory(caller: CallerDep, scope: ScopeDep, if_match: IfMatch = None) -> dict[str, str]:
    """Clear the scope. For a DAG with no `key`, its partitions too."""
    documents.clear(caller, scope, if_match)
    return {}


@router.get("/memory/dags")
def list_dags(caller: CallerDep, page: PageDep) -> Dags:
    """The DAGs that have notes or proposals, and whether each is orphaned."""
    dags = [summary for summary in overview.summaries(caller) if summary.dag_id]
    return Dags(dags[page.window], len(dags))


@router.get("/memory/dags/{dagName}/keys")
def list_keys(caller: CallerDep, dag_name: DagName, page: PageDep) -> Keys:
    """The DAG's partitions."""
    keys = overview.keys(caller, dag_name)
    return Keys(keys[page.window], len(keys))


history_router = new_router("History")


class Rollback(Body):
    revision: int = Field(ge=0, lt=2**63)


@history_router.get("/history")
def list_revisions(caller: CallerDep, scope: ScopeDep, page: PageDep) -> history.HistoryPage:
    """Revisions, newest first, each with its author and the start of its diff."""
    return history.page(caller, scope, page.limit, page.offset)


@history_router.get("/history/{revision}")
def get_revision(
    caller: CallerDep, scope: ScopeDep, revision: Annotated[int, Path(ge=0, lt=2**63)]
) -> history.RevisionDetails:
    """One revision with its whole diff."""
    return history.get(caller, scope, revision)


@history_router.post("/history/{revision}/undo")
@needs("PUT")
def undo_clear(
    caller: CallerDep, scope: ScopeDep, revision: Annotated[int, Path(ge=0, lt=2**63)]
) -> restoring.Restored:
    """Bring back what a clear removed, in the partitions too. Notes that were written since stay."""
    return restoring.undo_clear(caller, scope, revision)


@history_router.post("/rollback")
@needs("PUT")
def rollback(
    caller: CallerDep, scope: ScopeDep, body: Rollback, response: Response, if_match: IfMatch = None
) -> Saved:
    """Make the scope what it was after a revision. That is a new revision."""
    revision = history.rollback(caller, scope, body.revision, if_match)
    response.headers["ETag"] = preconditions.etag(revision)
    return Saved(revision)
