"""History, rollback, undo and proposals."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence

from airflow_agent_memory.cli.console import (
    MACHINE_FORMATS,
    NO_LIMIT,
    Rows,
    command,
    confirm,
    print_rows,
    printable,
    scope_of,
)
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import history
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.service.review.lifecycle import AnyProposal
from airflow_agent_memory.service.runs import undo

_Row = dict[str, object]


@command
def show_history(caller: Trusted, args: Namespace) -> Rows:
    return [
        {
            "id": revision.id,
            "created_at": revision.created_at,
            "action": revision.action,
            "author": revision.author,
            "reason": revision.reason,
            "diff": revision.diff + "(and more)" if revision.has_more_changes else revision.diff.rstrip("\n"),
            "evidence": _shown(revision.evidence),
        }
        for revision in history.page(caller, scope_of(args), args.limit).revisions
    ]


@command
def rollback(caller: Trusted, args: Namespace) -> Rows:
    return [{"back_to": args.revision, "revision": history.rollback(caller, scope_of(args), args.revision)}]


@command
def undo_run(caller: Trusted, args: Namespace) -> Rows:
    undone = undo.undo_run(caller, args.dag_id, args.run_id)
    for reason in undone.skipped:
        print(f"Not all of the run was undone. {reason}", file=sys.stderr)
    if undone.withdrawn_proposals:
        print(f"Pending proposals withdrawn: {undone.withdrawn_proposals}", file=sys.stderr)
    outcomes = {"reverted": undone.reverted, "overtaken": undone.overtaken}
    return [
        dict(outcome=outcome, id=one.id, text=one.text, **one.scope.names, agent=one.agent, path=one.path)
        | {"key": one.key}
        for outcome, notes in outcomes.items()
        for one in notes
    ]


@command
def list_proposals(caller: Trusted, args: Namespace) -> Rows:
    columns = ("agent", "path", "action", "text", "old_text", "author", "repeats")
    within = scope_of(args)
    found = proposals.listed(
        caller,
        args.limit,
        0,
        None if within == GLOBAL else within,
        "rejected" if args.rejected else "pending",
    ).proposals
    return [
        {"id": one.id, **getattr(one, "scope", GLOBAL).names}
        | ({} if hasattr(one, "scope") else {"key": one.key})
        | {name: getattr(one, name, None) for name in columns}
        | {"evidence": _shown(getattr(one, "evidence", None)), "changes": _changes(one, args.output)}
        | {"dropped": getattr(one, "dropped", [])}
        | ({"reason": one.reason} if args.rejected else {})
        for one in found
    ]


@command
def approve(caller: Trusted, args: Namespace) -> None:
    named = args.to_global + (args.to_shared is not None) + (args.to_dag_id is not None)
    if named > 1 or (args.to_key is not None and args.to_dag_id is None):
        raise InvalidInput(
            "Name one scope: --to-global, --to-shared, or --to-dag-id with or without --to-key."
        )
    scope = Scope(args.to_dag_id, args.to_key, args.to_shared) if named else None
    if args.text is not None and args.more_ids:
        raise InvalidInput("--text is the wording of one proposal. Approve that one on its own.")
    _decide_each(_named(args), lambda one: _approved(caller, one, args.text, scope), args.output)


@command
def reject(caller: Trusted, args: Namespace) -> None:
    _decide_each(_named(args), lambda one: _rejected(caller, one, args.reason), args.output)


@command
def approve_all(caller: Trusted, args: Namespace) -> None:
    _decide_each(_waiting(caller, args, "Approve"), lambda one: _approved(caller, one), args.output)


@command
def reject_all(caller: Trusted, args: Namespace) -> None:
    _decide_each(
        _waiting(caller, args, "Reject"), lambda one: _rejected(caller, one, args.reason), args.output
    )


def _named(args: Namespace) -> list[str]:
    return list(dict.fromkeys([args.proposal_id, *args.more_ids]))


def _waiting(caller: Trusted, args: Namespace, verb: str) -> list[str]:
    """Listed before the question, so that one which arrives meanwhile is not decided unseen."""
    within = None if (scope := scope_of(args)) == GLOBAL else scope
    ids = [one.id for one in proposals.listed(caller, NO_LIMIT, within=within).proposals]
    if ids:
        confirm(args, f"{verb} the {len(ids):,} proposal(s) that wait for {within or 'any memory or agent'}?")
    return ids


def _approved(caller: Trusted, proposal_id: str, text: str | None = None, scope: Scope | None = None) -> _Row:
    proposal = proposals.approve(caller, proposal_id, text, scope)
    return {"id": proposal.id, "status": proposal.status, "note_id": proposal.note_id}


def _rejected(caller: Trusted, proposal_id: str, reason: str | None) -> _Row:
    proposal = proposals.reject(caller, proposal_id, reason)
    return {"id": proposal.id, "status": proposal.status}


def _decide_each(ids: Sequence[str], decide: Callable[[str], _Row], output: str) -> None:
    """Each on its own, so that one refusal does not stop the rest. The command then fails."""
    decided, refusals = [], []
    for proposal_id in ids:
        try:
            decided.append(decide(proposal_id))
        except AgentMemoryError as error:
            if len(ids) == 1:
                raise
            refusals.append(printable(f"{proposal_id}: {error}"))
    print_rows(decided, output)
    if refusals:
        raise SystemExit("\n".join([f"{len(refusals):,} of {len(ids):,} were not decided.", *refusals]))


def _changes(proposal: AnyProposal, output: str) -> object:
    changes = getattr(proposal, "changes", [])
    if output in MACHINE_FORMATS:
        return [{"action": one.action, "text": one.text, "old_text": one.old_text} for one in changes]
    # A single change is in the other columns already.
    lines = [
        f"{one.action}: {f'{one.old_text} -> ' if one.action == 'replace' else ''}{one.text}"
        for one in changes
    ]
    return "\n".join(lines) if len(lines) > 1 else None


def _shown(evidence: Evidence | None) -> str | None:
    return f"{evidence.source}: {evidence.quote}" if evidence else None
