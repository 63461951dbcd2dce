"""Applying a proposed change to a file, through the same functions as a direct change."""

from __future__ import annotations

import json
from dataclasses import replace

from airflow_agent_memory.core.errors import Conflict, InvalidInput, NotFound, PreconditionFailed
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import lifecycle
from airflow_agent_memory.service.workspace import files, sql
from airflow_agent_memory.service.workspace.changes import Terms
from airflow_agent_memory.store import database, file_proposals
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal


def proposed_file(caller: Caller, name: str, proposal_id: str) -> tuple[str, bytes]:
    """The path and whole content that a pending proposal would write."""
    agents.require(caller, "GET", "read proposals")
    with database.reading() as connection:
        found = lifecycle.find(connection, proposal_id)
    agent = agents.use(caller, name, key=found.key if isinstance(found, FileProposal) else None)
    wanted = (name, "write", "pending")
    if isinstance(found, FileProposal) and (found.agent, found.action, found.status) == wanted:
        with database.reading() as connection:
            return found.path, file_proposals.payload(connection, agent, found)
    raise NotFound("No proposal with that id waits to write a whole file. List the proposals to see them.")


def approve(caller: Caller, proposal: FileProposal, text: str | None, seen: str | None) -> FileProposal:
    """Make the change. An edit or a statement is applied to the file as it is now."""
    agent = agents.use(caller, proposal.agent, key=proposal.key)
    with database.reading() as connection:
        payload = file_proposals.payload(connection, agent, proposal)
        # Checked after the payload is read, since a decision deletes the payload.
        lifecycle.still_pending(connection, proposal)
    # A task's repeat makes the proposal anew, against the file as it is by then.
    if seen is not None and lifecycle.text_digest(proposal.old_text) != seen:
        raise Conflict(
            f"{proposal.path} was changed after you read this proposal, so nothing was approved. Look at the "
            "change as it is now, and approve again."
        )
    if text is not None:
        check_text(text, "The text")
        if not proposal.editable:
            raise InvalidInput("This proposal has no text to edit. Approve it as it is, or reject it.")

    def record_approval(connection: Connection) -> None:
        nonlocal proposal
        proposal = lifecycle.still_pending(connection, proposal)
        lifecycle.record_audit(connection, caller, "approve", proposal)
        proposal = lifecycle.decide(connection, caller, proposal, "approved")

    terms = Terms(author=lifecycle.approved_author(caller, proposal), also=record_approval)
    try:
        _make_change(caller, proposal, payload, text, terms)
    except PreconditionFailed:
        way_out = (
            "Approve it as it is, which keeps that change, and then edit the file"
            if proposal.action == "edit"
            else "Reject it, and change the file yourself"
        )
        raise Conflict(f"{proposal.path} was changed after this proposal was made. {way_out}.") from None
    return proposal


def _make_change(
    caller: Caller, proposal: FileProposal, payload: bytes, text: str | None, terms: Terms
) -> None:
    name, key, path = proposal.agent, proposal.key, proposal.path
    if_unchanged = replace(terms, if_match=proposal.base, if_none_match=None if proposal.base else "*")
    if proposal.action == "sql":
        arguments = json.loads(payload)
        statements = arguments["sql"] if text is None else text
        sql.run(caller, name, path, statements, arguments["parameters"], terms, key=key)
    elif text is not None:
        files.write(caller, name, path, text.encode(), if_unchanged, key)
    elif proposal.action == "edit":
        files.edit(caller, name, path, **json.loads(payload), terms=terms, key=key)
    elif proposal.action == "write":
        files.write(caller, name, path, payload, if_unchanged, key)
    else:
        files.delete(caller, name, path, if_unchanged, key)
