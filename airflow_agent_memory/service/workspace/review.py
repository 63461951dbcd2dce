"""Deciding on proposed changes to files. Only people who may use agents see them."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from airflow_agent_memory.core.errors import Conflict, InvalidInput, NotFound, PreconditionFailed
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents, clock
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.service.workspace import files, sql
from airflow_agent_memory.service.workspace.changes import Terms
from airflow_agent_memory.store import database, file_proposals
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal, FileProposalDetails
from airflow_agent_memory.store.proposals import Status


def pending_counts(caller: Caller) -> dict[str, int]:
    """How many proposals wait, by the name of their agent."""
    if not agents.may(caller):
        return {}
    with database.reading() as connection:
        return file_proposals.pending_counts(connection)


def pending(caller: Caller, limit: int) -> list[FileProposal]:
    """Oldest first."""
    if not agents.may(caller):
        return []
    with database.reading() as connection:
        return file_proposals.pending(connection, limit)


def find(proposal_id: str) -> FileProposal | None:
    if not re.fullmatch(NOTE_ID_PATTERN, proposal_id):
        return None
    with database.reading() as connection:
        return file_proposals.get(connection, proposal_id)


def may_decide(caller: Caller, proposal: FileProposalDetails) -> bool:
    return agents.may(caller, _method(proposal))


def proposed_file(caller: Caller, name: str, proposal_id: str) -> tuple[str, bytes]:
    """The path and whole content that a pending proposal would write."""
    agents.require(caller, "GET", "read proposals")
    agent = agents.use(caller, name)
    proposal = find(proposal_id)
    if not proposal or (proposal.agent, proposal.action, proposal.status) != (name, "write", "pending"):
        raise NotFound(
            "No proposal with that id waits to write a whole file. List the proposals to see them."
        )
    with database.reading() as connection:
        return proposal.path, file_proposals.payload(connection, agent, proposal)


def approve(caller: Caller, proposal: FileProposal, text: str | None) -> FileProposal:
    """Make the change. An edit or a statement is applied to the file as it is now."""
    agent = _agent_of(caller, proposal)
    with database.reading() as connection:
        payload = file_proposals.payload(connection, agent, proposal)
        _still_pending(connection, proposal)  # After the payload is read, since a decision drops it.
    if text is not None:
        check_text(text, "The text")
        if not proposal.editable:
            raise InvalidInput("This proposal has no text to edit. Approve it as it is, or reject it.")
    approved = _decided(caller, proposal, "approved")
    terms = Terms(
        author=replace(proposal.author, user=caller.author.user),
        also=lambda connection: _record(connection, caller, agent, approved),
    )
    try:
        _make_change(caller, proposal, payload, text, terms)
    except PreconditionFailed:
        way_out = (
            "Approve it as it is, which keeps that change, and then edit the file"
            if proposal.action == "edit"
            else "Reject it, and change the file yourself"
        )
        raise Conflict(f"{proposal.path} was changed after this proposal was made. {way_out}.") from None
    return approved


def reject(caller: Caller, proposal: FileProposal) -> FileProposal:
    agent = _agent_of(caller, proposal)
    rejected = _decided(caller, proposal, "rejected")
    with database.writing() as connection:
        _record(connection, caller, agents.lock(connection, agent), rejected)
    return rejected


def _make_change(
    caller: Caller, proposal: FileProposal, payload: bytes, text: str | None, terms: Terms
) -> None:
    name, path = proposal.agent, proposal.path
    on_its_base = replace(terms, if_match=proposal.base, if_none_match=None if proposal.base else "*")
    if proposal.action == "sql":
        arguments = json.loads(payload)
        sql.run(
            caller, name, path, arguments["sql"] if text is None else text, arguments["parameters"], terms
        )
    elif text is not None:
        files.write(caller, name, path, text.encode(), on_its_base)
    elif proposal.action == "edit":
        files.edit(caller, name, path, **json.loads(payload), terms=terms)
    elif proposal.action == "write":
        files.write(caller, name, path, payload, on_its_base)
    else:
        files.delete(caller, name, path, on_its_base)


def _method(proposal: FileProposalDetails) -> Method:
    return "DELETE" if proposal.action == "delete" else "PUT"


def _agent_of(caller: Caller, proposal: FileProposal) -> Agent:
    agents.require(caller, _method(proposal), "approve or reject a proposal")
    return agents.use(caller, proposal.agent)


def _decided(caller: Caller, proposal: FileProposal, status: Status) -> FileProposal:
    return replace(proposal, status=status, decided_at=clock.now(), decided_by=caller.author.user)


def _record(connection: Connection, caller: Caller, agent: Agent, decided: FileProposal) -> None:
    _still_pending(connection, decided)
    file_proposals.update(connection, agent, decided)
    action = "approve" if decided.status == "approved" else "reject"
    agents.record_audit(connection, caller, action, agent, proposal=decided.id)


def _still_pending(connection: Connection, proposal: FileProposal) -> None:
    if (now := file_proposals.get(connection, proposal.id)) is None:
        raise NotFound("That proposal was withdrawn. List the proposals to see those that wait.")
    if now.status != "pending":
        raise Conflict(f"That proposal was already {now.status} by {now.decided_by}.")
