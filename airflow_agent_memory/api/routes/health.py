"""A scope's health: its findings, their cures, the runs that were given a note, and forgetting in bulk."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from airflow_agent_memory.api.parameters import Body, IfMatch, PageDep, ScopeDep
from airflow_agent_memory.api.routing import CallerDep, needs, new_router, slow
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.service.health import cures, findings, merging, note_runs
from airflow_agent_memory.service.health.examination import FindingKind
from airflow_agent_memory.service.notes import bulk

scope_router = new_router("Health")

_MAX_AT_ONCE, _MAX_MERGED = 10_000, 20


class WantedCure(Body):
    finding: str = Field(description="The finding's id.")
    action: cures.CureAction | None = Field(
        None, description="By default `keep` for a duplicate or a conflict, and otherwise `forget`."
    )
    note: str | None = Field(None, description="The id of the note to keep, or of the only one to forget.")
    text: str | None = Field(None, description="For `merge`: the text that replaces the notes.")


class WantedCures(Body):
    cures: list[WantedCure] = Field(min_length=1, max_length=_MAX_AT_ONCE)


class Dismiss(Body):
    findings: list[str] = Field(min_length=1, max_length=_MAX_AT_ONCE, description="Their ids.")
    dismissed: bool = Field(True, description="False shows them again.")


class SeenNote(Body):
    id: str = Field(pattern=f"^{NOTE_ID_PATTERN}$")
    text: str = Field(description="As it was read. If the note says something else by now: 409.")


class WantedMerge(Body):
    notes: list[SeenNote] = Field(min_length=2, max_length=_MAX_MERGED)
    keep: str = Field(description="The id of the one that stays, which may be in a wider scope.")
    text: str | None = Field(None, description="Its new wording.")


class ForgetMany(Body):
    notes: list[str] = Field(min_length=1, max_length=_MAX_AT_ONCE, description="Their ids.")


@dataclass
class Dismissed:
    total_entries: int


@scope_router.get("/health")
@slow
def get_health(
    caller: CallerDep,
    scope: ScopeDep,
    page: PageDep,
    kind: FindingKind | None = None,
    dismissed: Annotated[bool, Query(description="List the dismissed findings instead.")] = False,
    unproposed: Annotated[
        bool, Query(description="Leave out those with a proposal, even a rejected one.")
    ] = False,
) -> findings.Health:
    """Notes that contradict or repeat others, are not used, or were given to runs that ended badly."""
    return findings.page(
        caller, scope, page.limit, page.offset, kind=kind, dismissed=dismissed, unproposed=unproposed
    )


@scope_router.post("/health/cure")
@needs("DELETE")
@slow
def cure(caller: CallerDep, scope: ScopeDep, body: WantedCures, if_match: IfMatch = None) -> bulk.Removal:
    """Keep, merge or forget the notes of findings, as one revision."""
    return cures.cure(caller, scope, [cures.Cure(**vars(one)) for one in body.cures], if_match)


@scope_router.post("/health/dismiss")
@needs("PUT")
@slow
def dismiss(caller: CallerDep, scope: ScopeDep, body: Dismiss) -> Dismissed:
    """Hide findings until their notes change."""
    return Dismissed(cures.dismiss(caller, scope, body.findings, dismissed=body.dismissed))


@scope_router.post("/health/propose", status_code=HTTPStatus.ACCEPTED)
@needs("DELETE", tasks_may_propose=True)
def propose_merge(caller: CallerDep, scope: ScopeDep, body: WantedMerge) -> merging.ProposedMerge:
    """Propose that one note takes the place of several. It is approved and undone as a whole."""
    return merging.propose(caller, scope, {note.id: note.text for note in body.notes}, body.keep, body.text)


@scope_router.get("/notes/{id}/runs")
@slow
def get_runs_of_note(
    caller: CallerDep, scope: ScopeDep, note_id: Annotated[str, Path(alias="id")], page: PageDep
) -> note_runs.NoteRuns:
    """The tries that were given this note, newest first, and how each ended."""
    return note_runs.of_note(caller, scope, note_id, page.limit, page.offset)


@scope_router.post("/notes/forget")
@needs("DELETE")
def forget_many(
    caller: CallerDep, scope: ScopeDep, body: ForgetMany, if_match: IfMatch = None
) -> bulk.Removal:
    """Forget several notes as one revision."""
    return bulk.forget(caller, scope, body.notes, if_match)
