"""The end of a task that held its changes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pydantic import Field

from airflow_agent_memory.api.parameters import Body, HoldName
from airflow_agent_memory.api.routing import CallerDep, new_router
from airflow_agent_memory.service.runs.held import ending

router = new_router("Held changes")

# Applying may wait for a file and run SQL, which must not take up the threads that Airflow needs.
_THREADS = ThreadPoolExecutor(4, "agent-memory-held")


class Apply(Body):
    holds: list[HoldName] = Field([], max_length=500, description="Take these over from earlier tries.")


class Drop(Body):
    keep: list[HoldName] = Field([], max_length=500, description="Leave these for the next try.")


@dataclass
class Dropped:
    dropped: int


@router.post("/memory/held/apply")
async def apply_held(caller: CallerDep, body: Apply) -> ending.Applied:
    """Internal: make the changes that the calling task held, once it has succeeded."""
    return await asyncio.wrap_future(_THREADS.submit(ending.apply, caller, body.holds))


@router.post("/memory/held/drop")
def drop_held(caller: CallerDep, body: Drop) -> Dropped:
    """Internal: drop the changes that the calling task held."""
    return Dropped(ending.drop(caller, body.keep))
