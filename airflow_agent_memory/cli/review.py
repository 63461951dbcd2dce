"""History, rollback, undo and proposals."""

from __future__ import annotations

import sys
from argparse import Namespace

from airflow_agent_memory.cli.console import MACHINE_FORMATS, Rows, command, scope_of
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import history
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.service.review.lifecycle import AnyProposal
from airflow_agent_memory.service.runs import undo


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
    found = proposals.pending(caller, args.limit, dag_id=args.dag_id).proposals
    return [
        {"id": one.id, **getattr(one, "scope", GLOBAL).names}
        | ({} if hasattr(one, "scope") else {"key": one.key})
        | {name: getattr(one, name, None) for name in columns}
        | {"evidence": _shown(getattr(one, "evidence", None)), "changes": _changes(one, args.output)}
        | {"dropped": getattr(one, "dropped", [])}
        for one in found
    ]


@command
def approve(caller: Trusted, args: Namespace) -> Rows:
    names_a_dag = args.to_dag_id is not None
    if (args.to_global and names_a_dag) or (args.to_key is not None and not names_a_dag):
        raise InvalidInput("Name one scope: --to-global, or --to-dag-id with or without --to-key.")
    scope = Scope(args.to_dag_id, args.to_key) if args.to_global or names_a_dag else None
    proposal = proposals.approve(caller, args.proposal_id, args.text, scope)
    return [{"id": proposal.id, "status": proposal.status, "note_id": proposal.note_id}]


@command
def reject(caller: Trusted, args: Namespace) -> Rows:
    proposal = proposals.reject(caller, args.proposal_id)
    return [{"id": proposal.id, "status": proposal.status}]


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
