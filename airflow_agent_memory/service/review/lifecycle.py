"""
The life of any proposal: submitted, perhaps repeated, then approved, rejected or withdrawn.

Whatever writes here needs the lock on the proposal's scope or agent.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Conflict, NotFound
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.text import fingerprint, with_lf
from airflow_agent_memory.service import audit, clock, metrics, quotas
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import file_proposals, fixes, proposals
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.proposals import Proposal, Status

AnyProposal = Proposal | FileProposal
P = TypeVar("P", bound=AnyProposal)


def find(connection: Connection, proposal_id: str) -> AnyProposal | None:
    if not re.fullmatch(NOTE_ID_PATTERN, proposal_id):
        return None
    return proposals.get(connection, proposal_id) or file_proposals.get(connection, proposal_id)


def submit(connection: Connection, caller: Caller, proposal: P, insert: Callable[[], None]) -> P:
    quotas.count_write(connection, caller)
    insert()
    record_audit(connection, caller, "propose", proposal)
    metrics.count("proposals")
    return proposal


def repeat(connection: Connection, earlier: P, **refreshed: Any) -> P:
    """Count a repeat in place of a new proposal. A rejected one stays rejected."""
    return _update(connection, earlier, repeats=earlier.repeats + 1, **refreshed)


def still_pending(connection: Connection, proposal: P) -> P:
    """Read the proposal again, since another reviewer may have decided it first."""
    current = find(connection, proposal.id)
    if not isinstance(current, type(proposal)) or current.status == "withdrawn":
        raise NotFound("That proposal was withdrawn. List the proposals to see those that wait.")
    if current.status != "pending":
        raise Conflict(f"That proposal was already {current.status} by {current.decided_by}.")
    return current


def decide(connection: Connection, caller: Caller, proposal: P, status: Status, **values: Any) -> P:
    decision = {"status": status, "decided_at": clock.now(), "decided_by": caller.author.user}
    decided = _update(connection, proposal, **decision, **values)
    if status == "approved" and isinstance(decided, Proposal) and decided.note_id:
        fixes.retarget(connection, decided.id, decided.note_id)
    return decided


def withdraw(connection: Connection, caller: Caller, proposal: AnyProposal) -> None:
    """It stays in its run's record. With a digest of its own, it does not stop the same being proposed."""
    record_audit(connection, caller, "withdraw", proposal)
    decide(connection, caller, proposal, "withdrawn", digest=fingerprint(f"withdrawn {proposal.id}"))


def text_digest(text: str | None) -> str:
    """Stands for the text that a reviewer saw, which a page need not send back whole."""
    return hashlib.sha256(with_lf(text or "").encode(errors="replace")).hexdigest()


def approved_author(caller: Caller, proposal: AnyProposal) -> Author:
    """An approved change names both the task that proposed it and the reviewer."""
    return replace(proposal.author, user=caller.author.user)


def record_audit(connection: Connection, caller: Caller, action: str, proposal: AnyProposal) -> None:
    if isinstance(proposal, FileProposal):
        audit.record(connection, caller, action, GLOBAL, agent=proposal.agent, proposal=proposal.id)
    else:
        audit.record(connection, caller, action, proposal.scope, proposal=proposal.id)


def _update(connection: Connection, proposal: P, **values: Any) -> P:
    if isinstance(proposal, FileProposal):
        file_proposals.update(connection, proposal, **values)
    else:
        proposals.update(connection, proposal, **values)
    return replace(proposal, **values)
