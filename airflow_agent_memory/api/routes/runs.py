"""A DAG run's record and undo, and the changes that its tasks hold until they succeed."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import Field

from airflow_agent_memory.api.parameters import (
    MAX_NUMBER,
    Body,
    DagName,
    HoldName,
    PageDep,
)
from airflow_agent_memory.api.routing import CallerDep, new_router, permission
from airflow_agent_memory.service.runs import records, undo
from airflow_agent_memory.service.runs.held import ending

router = new_router("History")
held_router = new_router("Held changes")


class Apply(Body):
    holds: list[HoldName] = Field([], max_length=500, description="Take these over from earlier tries.")


class Drop(Body):
    keep: list[HoldName] = Field([], max_length=500, description="Leave these for the next try.")


@dataclass
class Dropped:
    dropped: int


# A run id may contain slashes.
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
) -> records.RunRecord:
    """What each try in the run loaded, recalled, wrote and proposed."""
    return records.record(
        caller, dag_name, run_id, page.limit, page.offset, task_id=task_id, map_index=map_index
    )


@held_router.post("/memory/held/apply")
@permission(lambda caller, _: caller.as_task("apply held changes"))
def apply_held(caller: CallerDep, body: Apply) -> ending.Applied:
    """Internal: make the changes that the calling task held, once it has succeeded."""
    return ending.apply(caller, body.holds)


@held_router.post("/memory/held/drop")
@permission(lambda caller, _: caller.as_task("drop held changes"))
def drop_held(caller: CallerDep, body: Drop) -> Dropped:
    """Internal: drop the changes that the calling task held."""
    return Dropped(ending.drop(caller, body.keep))
