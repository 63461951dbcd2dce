"""History, rollback, run records and undo."""

from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import Field

from airflow_agent_memory.api import answers
from airflow_agent_memory.api.parameters import MAX_NUMBER, Body, DagName, IfMatch, PageDep, ScopeDep
from airflow_agent_memory.api.routes.documents import Saved
from airflow_agent_memory.api.routing import CallerDep, new_router
from airflow_agent_memory.service import preconditions
from airflow_agent_memory.service.notes import history
from airflow_agent_memory.service.runs import records, undo

router = new_router("History")
scope_router = new_router("History")


class Rollback(Body):
    revision: int = Field(ge=0, lt=2**63)


@scope_router.get("/history")
def list_revisions(caller: CallerDep, scope: ScopeDep, page: PageDep) -> answers.HistoryPage:
    """Revisions, newest first, each with its author and the start of its diff."""
    return answers.HistoryPage.of(history.page(caller, scope, page.limit, page.offset))


@scope_router.get("/history/{revision}")
def get_revision(
    caller: CallerDep, scope: ScopeDep, revision: Annotated[int, Path(ge=0, lt=2**63)]
) -> answers.RevisionDetails:
    """One revision with its whole diff."""
    return answers.RevisionDetails.of(history.get(caller, scope, revision))


@scope_router.post("/rollback")
def rollback(
    caller: CallerDep, scope: ScopeDep, body: Rollback, response: Response, if_match: IfMatch = None
) -> Saved:
    """Make the scope what it was after a revision. That is a new revision."""
    revision = history.rollback(caller, scope, body.revision, if_match)
    response.headers["ETag"] = preconditions.etag(revision)
    return Saved(revision)


# A run id may hold slashes.
@router.post("/memory/dags/{dagName}/runs/{run_id:path}/undo")
def undo_run(caller: CallerDep, dag_name: DagName, run_id: str) -> undo.Undone:
    """Revert the run's changes alone, and report those that a later change has overtaken."""
    return undo.undo_run(caller, dag_name, run_id)


@router.get("/memory/dags/{dagName}/runs/{run_id:path}")
def get_run(
    caller: CallerDep,
    dag_name: DagName,
    run_id: str,
    page: PageDep,
    task_id: str | None = None,
    map_index: Annotated[int | None, Query(ge=-1, le=MAX_NUMBER)] = None,
) -> answers.RunRecord:
    """What each try in the run loaded, recalled, wrote and proposed."""
    return answers.RunRecord.of(
        records.record(
            caller, dag_name, run_id, page.limit, page.offset, task_id=task_id, map_index=map_index
        )
    )
