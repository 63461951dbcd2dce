"""Listing, approving and rejecting proposals."""

from typing import Annotated, Literal

from fastapi import Path
from pydantic import Field

from airflow_agent_memory import settings
from airflow_agent_memory.api.parameters import Body, PageDep
from airflow_agent_memory.api.routing import CallerDep, body_limit, new_router, permission
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service import answers
from airflow_agent_memory.service.review import lifecycle, proposals, readable

router = new_router("Proposals")

ProposalId = Annotated[str, Path(alias="id")]
_may_decide = permission(lambda caller, request: proposals.to_decide(caller, request.path_params["id"]))


class Target(Body):
    dag_id: str | None = Field(description="null for global memory, or with `shared`.")
    key: str | None = None
    shared: str | None = Field(None, description="The name of a shared memory.")


class Approval(Body):
    text: str | None = Field(None, description="The reviewer's wording, in place of the proposed one.")
    scope: Target | None = Field(None, description="A wider or narrower scope to put the note in.")
    old_text: str | None = Field(
        None,
        description="With `text`: the note as the reviewer saw it, or an empty text if it was gone. "
        "If it reads otherwise by now, nothing changes: 409.",
    )


class Rejection(Body):
    reason: str | None = Field(None, description="Why. It is kept with the proposal.")


@router.get("/memory/proposals")
def list_proposals(
    caller: CallerDep,
    page: PageDep,
    dag_id: str | None = None,
    key: str | None = None,
    shared: str | None = None,
    status: Literal["pending", "rejected"] = "pending",
) -> proposals.PendingProposals:
    """The proposals that the caller may read: pending ones oldest first, or rejected ones newest first."""
    scope = Scope(dag_id, key, shared)
    return proposals.listed(caller, page.limit, page.offset, None if scope == GLOBAL else scope, status)


@router.get("/memory/proposals/readable")
def list_readable_proposals(
    caller: CallerDep, page: PageDep, dag_id: str | None = None, key: str | None = None
) -> proposals.PendingProposals:
    """The pending proposals about notes that the caller may read. A task may call this too."""
    scope = Scope(dag_id, key)
    return readable.pending(caller, None if scope == GLOBAL else scope, page.limit, page.offset)


@router.post("/memory/proposals/{id}/approve")
@body_limit(settings.max_note_length, escaping=24)
@_may_decide
def approve(
    caller: CallerDep, proposal_id: ProposalId, body: Approval | None = None
) -> answers.AnyProposalAnswer:
    """Make the proposed change."""
    text, target = (body.text, body.scope) if body else (None, None)
    scope = Scope.from_names(vars(target)) if target else None
    seen = lifecycle.text_digest(body.old_text) if body and body.old_text is not None else None
    return answers.proposal_of(proposals.approve(caller, proposal_id, text, scope, seen))


@router.post("/memory/proposals/{id}/reject")
@_may_decide
def reject(
    caller: CallerDep, proposal_id: ProposalId, body: Rejection | None = None
) -> answers.AnyProposalAnswer:
    """Decline it. The same change is not proposed again."""
    return answers.proposal_of(proposals.reject(caller, proposal_id, body.reason if body else None))
