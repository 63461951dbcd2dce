"""Proposing a merge of notes."""

from http import HTTPStatus

from pydantic import Field

from airflow_agent_memory.api.parameters import Body, ScopeDep
from airflow_agent_memory.api.routing import CallerDep, needs, new_router
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.service.health import merging

scope_router = new_router("Health")

_MOST_NOTES = 20


class SeenNote(Body):
    id: str = Field(pattern=f"^{NOTE_ID_PATTERN}$")
    text: str = Field(description="As it was read. If the note says something else by now: 409.")


class WantedMerge(Body):
    notes: list[SeenNote] = Field(min_length=2, max_length=_MOST_NOTES)
    keep: str = Field(description="The id of the one that stays, which may be in a wider scope.")
    text: str | None = Field(None, description="Its new wording.")


@scope_router.post("/health/propose", status_code=HTTPStatus.ACCEPTED)
@needs("DELETE", tasks_may_propose=True)
def propose_merge(caller: CallerDep, scope: ScopeDep, body: WantedMerge) -> merging.ProposedMerge:
    """Propose that one note takes the place of several. It is approved and undone as a whole."""
    return merging.propose(caller, scope, {note.id: note.text for note in body.notes}, body.keep, body.text)
