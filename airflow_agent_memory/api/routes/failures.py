"""Known failures and their fixes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import Field

from airflow_agent_memory import settings
from airflow_agent_memory.api.parameters import Body, DagName, PageDep
from airflow_agent_memory.api.routing import (
    CallerDep,
    body_limit,
    new_router,
    only_reads,
    outlives_client,
    permission,
)
from airflow_agent_memory.core.errors import Forbidden
from airflow_agent_memory.core.failures.report import MAX_REPORT_LENGTH
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.failures import access, fixing, listing, recording
from airflow_agent_memory.service.notes.planning import Written

router = new_router("Failures")


class NewFix(Body):
    text: str
    home: str = Field("dag", alias="scope", description="Where to keep it: dag, global or shared:NAME.")
    replaces: str | None = Field(None, description="The id of the note that this one corrects.")
    review: bool = Field(False, description="Propose it. It is the fix once someone approves it.")


class FailureReport(Body):
    error: str = Field(min_length=1, max_length=MAX_REPORT_LENGTH)


class ErrorQuery(Body):
    error: str = Field(description="A message or a traceback. Only its last 20,000 characters are read.")
    dag_id: str | None = None


@dataclass(frozen=True)
class _Wanted:
    order: listing.Order
    unfixed: bool
    unproposed: bool
    new_since: datetime | None


async def _wanted(
    order: Annotated[listing.Order, Query(description="By count, those with no fix come first.")] = "count",
    unfixed: Annotated[bool, Query(description="Only kinds with no fix.")] = False,
    unproposed: Annotated[bool, Query(description="Only kinds with no waiting or rejected fix.")] = False,
    new_since: Annotated[
        str | None, Query(description="Only kinds first seen at this time or later.")
    ] = None,
) -> _Wanted:
    return _Wanted(order, unfixed, unproposed, clock.parse(new_since, "new_since"))


WantedDep = Annotated[_Wanted, Depends(_wanted)]


def _reporting_task(caller: Caller, request: Request | None = None) -> Task:
    if not isinstance(caller, Task):
        raise Forbidden("Only a task reports a failure, its own. To look an error up, use failures/lookup.")
    return caller


@router.get("/memory/failures")
def list_failures(caller: CallerDep, page: PageDep, wanted: WantedDep) -> listing.FailurePage:
    """The kinds of failure of every DAG whose logs the caller may read, at most 1,000 a page."""
    return listing.page(caller, None, page.limit, page.offset, **vars(wanted))


@router.get("/memory/dags/{dagName}/failures")
def list_dag_failures(
    caller: CallerDep, dag_name: DagName, page: PageDep, wanted: WantedDep
) -> listing.FailurePage:
    """The kinds of failure of one DAG."""
    return listing.page(caller, dag_name, page.limit, page.offset, **vars(wanted))


@router.post("/memory/dags/{dagName}/failures/{id}/fix")
@body_limit(settings.max_note_length, escaping=12)
@permission(lambda caller, request: access.require(caller, request.path_params["dagName"]))
def save_fix(
    caller: CallerDep, dag_name: DagName, failure_id: Annotated[str, Path(alias="id")], body: NewFix
) -> Written:
    """Save a note, and tie it to that kind of failure."""
    return fixing.save(
        caller, dag_name, failure_id, body.text, scope=body.home, replaces=body.replaces, review=body.review
    )


@router.post("/memory/failures/lookup")
@permission(lambda caller, _: None)  # The answer holds only what the caller may read.
@only_reads
def look_up_error(caller: CallerDep, body: ErrorQuery) -> listing.ErrorLookup:
    """The kinds of failure that an error is, and its fix. Nothing is recorded."""
    return listing.look_up(caller, body.error, body.dag_id)


@router.post("/memory/failures/report")
@permission(_reporting_task)
@outlives_client
def report_failure(caller: CallerDep, body: FailureReport) -> listing.FailureDetails:
    """Internal: count the calling try as failed."""
    return recording.report(_reporting_task(caller), body.error)
