"""A scope's health: its findings, their cures, the runs that were given a note, and forgetting in bulk."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from airflow_agent_memory.api.parameters import Body, IfMatch, PageDep, ScopeDep
from airflow_agent_memory.api.routing import CallerDep, needs, new_router, slow
from airflow_agent_memory.service.health import cures, findings, note_runs
from airflow_agent_memory.service.health.examination import FindingKind
from airflow_agent_memory.service.notes import bulk

scope_router = new_router("Health")

_MAX_AT_ONCE = 10_000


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
) -> findings.Health:
    """Notes that contradict or repeat others, are not used, or were given to runs that ended badly."""
    return findings.page(caller, scope, page.limit, page.offset, kind=kind, dismissed=dismissed)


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
