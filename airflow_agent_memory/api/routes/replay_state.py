"""Stands in for the task state store on an Airflow that has none."""

from typing import Annotated

from pydantic import Field

from airflow_agent_memory.api.parameters import Body
from airflow_agent_memory.api.routing import CallerDep, new_router, permission
from airflow_agent_memory.service.runs import replay_state

router = new_router("Replay state")

Record = Annotated[dict[str, str | int | None], Field(max_length=10)]


class ReplayValue(Body):
    state: dict[str, Record] = Field({}, max_length=10)


@router.get("/memory/replay-state")
def get_replay_state(caller: CallerDep) -> ReplayValue:
    """Internal: what the latest try of the calling task saved for its retries."""
    return ReplayValue(state=replay_state.get(caller))


@router.post("/memory/replay-state", status_code=204)
@permission(lambda caller, _: caller.as_task("save replay state"))
def save_replay_state(caller: CallerDep, body: ReplayValue) -> None:
    """Internal: replace what the calling task has saved for its retries."""
    replay_state.save(caller, body.state)
