"""Erasing a text or a key."""

from pydantic import Field

from airflow_agent_memory.api.parameters import Body
from airflow_agent_memory.api.routing import CallerDep, new_router, permission, slow
from airflow_agent_memory.service.erasure import access, erasing
from airflow_agent_memory.service.erasure.receipt import Receipt

router = new_router("Erase")

_MOST_LISTED = 10_000


class Erasure(Body):
    text: str | None = Field(None, description="Whole words to replace wherever they are.")
    key: str | None = Field(None, description="In place of `text`: a key to remove with all that it holds.")
    dry_run: bool = Field(False, description="Only list the places.")
    match_case: bool = Field(
        False, description="Leave the text where its case differs. A key's case always counts."
    )


@router.post("/memory/erase")
@permission(lambda caller, _: access.require(caller))
@slow
def erase(caller: CallerDep, body: Erasure) -> Receipt:
    """Erase a text or a key from all memory, for good. For admins. The first 10,000 places are listed."""
    return erasing.erase(caller, **body.model_dump(), most_listed=_MOST_LISTED)
