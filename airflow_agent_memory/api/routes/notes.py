"""Single notes, search and the prompt block."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Header, Path, Query, Response
from pydantic import Field

from airflow_agent_memory import settings
from airflow_agent_memory.api.parameters import (
    HOLD,
    MAX_NUMBER,
    AsOfDep,
    Body,
    HoldName,
    IfMatch,
    PageDep,
    ScopeDep,
)
from airflow_agent_memory.api.routing import CallerDep, body_limit, loads, needs, new_router, only_reads
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.core.scope import MAX_SHARED, shared_names
from airflow_agent_memory.service import answers, clock, preconditions
from airflow_agent_memory.service.notes import bulk, reading, writing
from airflow_agent_memory.service.notes.planning import Written
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.service.upkeep import purge

scope_router = new_router("Notes")

NoteId = Annotated[str, Path(alias="id")]
RequestKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key", pattern=r"^[!-~]{1,64}$", description="The same on each retry of one call."
    ),
]
_STATUS = {"created": HTTPStatus.CREATED} | dict.fromkeys(
    ("proposed", "rejected", "held"), HTTPStatus.ACCEPTED
)
_ACCEPTED: dict[int | str, dict[str, Any]] = {
    202: {"model": Written, "description": "Held as a proposal, or the repeat of a rejected one."}
}
# JSON spends up to 12 bytes on a character, and `replaces` may be as long as the text.
_note_body_limit = body_limit(settings.max_note_length, escaping=24)


_SHARED = "For a DAG's scope: names of shared memories to look in too."
SharedNames = Annotated[list[str], Field(default_factory=list, max_length=MAX_SHARED, description=_SHARED)]


class WriteOptions(Body):
    review: bool = Field(False, description="Hold the change as a proposal.")
    inherit: bool = Field(False, description="Also look in the wider scopes: the DAG's and global memory.")
    shared: SharedNames
    evidence: answers.EvidenceAnswer | None = Field(None, description="The quote that supports the change.")
    hold: HoldName | None = Field(None, description=HOLD)


class NewNote(WriteOptions):
    text: str
    replaces: str | None = Field(None, description="The id or text of a note that this corrects.")
    heading: str | None = Field(None, description="The heading to add it under, such as `Customers > Acme`.")
    pinned: bool = False
    expires_at: str | None = None


class Forget(WriteOptions):
    note: str = Field(description="The note's id or text.")


class NotePatch(Body):
    text: str | None = None
    pinned: bool | None = None
    expires_at: str | None = Field(None, description="Null removes the expiry.")


@dataclass
class Purged:
    id: str
    outcome: str = "purged"


@scope_router.get("/notes")
def list_notes(
    caller: CallerDep,
    scope: ScopeDep,
    page: PageDep,
    as_of: AsOfDep,
    response: Response,
    author: Annotated[str | None, Query(max_length=500, description="Part of a user, DAG or task.")] = None,
    older_than_days: Annotated[int | None, Query(ge=0)] = None,
    unused_days: Annotated[int | None, Query(ge=0, description="Not matched for this many days.")] = None,
    sort: bulk.NoteOrder = "document",
) -> answers.Notes:
    """The notes, by default in document order, expired ones included."""
    criteria = bulk.Criteria(author, older_than_days, unused_days)
    if not criteria and sort == "document":
        found = reading.page(caller, scope, page.limit, page.offset, as_of)
    elif as_of is None:
        found = bulk.page(caller, scope, criteria, sort, page.limit, page.offset)
    else:
        raise InvalidInput("Only the present notes can be filtered or sorted. Leave out as_of.")
    response.headers["ETag"] = preconditions.etag(found.revision)
    return answers.Notes.of(found)


@scope_router.post("/notes", responses={201: {"model": Written, "description": "Added."}, **_ACCEPTED})
@_note_body_limit
@needs("POST", tasks_may_propose=True)
def remember(caller: CallerDep, scope: ScopeDep, body: NewNote, response: Response) -> Written:
    """Add a note. The answer is 200 if it was there already, or corrected another."""
    written = writing.remember(
        caller,
        scope,
        body.text,
        replaces=body.replaces,
        heading=body.heading,
        pinned=body.pinned,
        expires_at=clock.parse(body.expires_at, "expires_at"),
        review=body.review,
        inherit=body.inherit,
        shared=body.shared,
        evidence=body.evidence.to(Evidence) if body.evidence else None,
        hold=body.hold,
    )
    return _with_status(response, written)


@scope_router.patch("/notes/{id}")
@_note_body_limit
def edit_note(
    caller: CallerDep, scope: ScopeDep, note_id: NoteId, body: NotePatch, if_match: IfMatch = None
) -> Written:
    """Set a note's text, pin or expiry."""
    changes = writing.NoteFields()
    if body.text is not None:
        changes["text"] = body.text
    if body.pinned is not None:
        changes["pinned"] = body.pinned
    if "expires_at" in body.model_fields_set:
        changes["expires_at"] = clock.parse(body.expires_at, "expires_at")
    return writing.edit(caller, scope, note_id, if_match, **changes)


@scope_router.delete("/notes/{id}", responses=_ACCEPTED)
def delete_note(
    caller: CallerDep,
    scope: ScopeDep,
    note_id: NoteId,
    response: Response,
    erase: Annotated[
        bool, Query(alias="purge", description="Erase it from history, proposals and run records too.")
    ] = False,
    if_match: IfMatch = None,
    request_key: RequestKey = None,
) -> Written | Purged:
    """Forget a note."""
    if erase:
        purge.purge(caller, scope, note_id, if_match)
        return Purged(note_id)
    return _with_status(
        response, writing.forget(caller, scope, note_id, if_match=if_match, request_key=request_key)
    )


@scope_router.post("/forget", responses=_ACCEPTED)
@needs("DELETE", tasks_may_propose=True)
def forget(
    caller: CallerDep, scope: ScopeDep, body: Forget, response: Response, request_key: RequestKey = None
) -> Written:
    """Forget a note, named by its id or its text."""
    written = writing.forget(
        caller,
        scope,
        body.note,
        review=body.review,
        inherit=body.inherit,
        shared=body.shared,
        request_key=request_key,
        evidence=body.evidence.to(Evidence) if body.evidence else None,
        hold=body.hold,
    )
    return _with_status(response, written)


def _with_status(response: Response, written: Written) -> Written:
    response.status_code = _STATUS.get(written.outcome, HTTPStatus.OK)
    return written


search_router = new_router("Search")

_MAX_RESULTS = 1000
_INHERIT = "Also search the wider scopes that the caller may read."


class Search(Body):
    q: str
    limit: int = Field(10, ge=1, le=_MAX_RESULTS)
    as_of: str | None = None
    inherit: bool = Field(False, description=_INHERIT)
    shared: SharedNames


class Load(Body):
    q: str | None = Field(None, description="The prompt. If not all notes fit, it decides which go in.")
    budget: int = Field(DEFAULT_BUDGET, ge=0, le=MAX_NUMBER)
    as_of: str | None = None
    filler: bool = Field(True, description="Fill the rest of the budget with the newest notes.")
    shared: SharedNames
    replay: int | None = Field(None, ge=0, lt=2**63, description="Internal: an earlier load of this task.")


@dataclass
class Found:
    notes: list[retrieval.FoundNote]


@search_router.get("/search")
def search(
    caller: CallerDep,
    scope: ScopeDep,
    q: str,
    as_of: AsOfDep,
    limit: Annotated[int, Query(ge=1, le=_MAX_RESULTS)] = 10,
    offset: Annotated[int, Query(ge=0, le=_MAX_RESULTS)] = 0,
    inherit: Annotated[bool, Query(description=_INHERIT)] = False,
    shared: Annotated[str | None, Query(description=f"{_SHARED} Put commas between them.")] = None,
) -> Found:
    """The notes that match, best first."""
    names = () if shared is None else shared_names(shared)
    found = retrieval.search(caller, scope, q, offset + limit, as_of=as_of, inherit=inherit, shared=names)
    return Found(found[offset:])


@search_router.post("/search")
@only_reads
def search_with_body(caller: CallerDep, scope: ScopeDep, body: Search) -> Found:
    """The same search, for a query that is too long for a URL or should stay out of access logs."""
    as_of = clock.parse(body.as_of, "as_of")
    found = retrieval.search(
        caller, scope, body.q, body.limit, as_of=as_of, inherit=body.inherit, shared=body.shared
    )
    retrieval.count_as_used(caller, found)
    return Found(found)


@search_router.post("/load")
@loads
def load(caller: CallerDep, scope: ScopeDep, body: Load) -> retrieval.Loaded:
    """The block for a prompt, from this scope and the wider ones that the caller may read."""
    as_of = clock.parse(body.as_of, "as_of")
    loaded = retrieval.load(
        caller,
        scope,
        body.q,
        body.budget,
        as_of=as_of,
        replay=body.replay,
        filler=body.filler,
        shared=body.shared,
    )
    retrieval.count_as_used(caller, loaded.notes)
    return loaded
