"""The ``doctor`` command."""

from __future__ import annotations

import sys
from argparse import Namespace

from airflow_agent_memory.cli.console import MACHINE_FORMATS, Rows, command, scope_of
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.health import findings


@command
def doctor(caller: Trusted, args: Namespace) -> Rows:
    scope = scope_of(args)
    rows: list[dict[str, object]] = []
    for one, health in findings.of_all(caller, None if scope == GLOBAL else scope, args.limit, args.kind):
        if left_out := health.total_entries - len(health.findings):
            print(f"{left_out:,} more findings in {one} are left out. Raise --limit.", file=sys.stderr)
        for finding in health.findings:
            row: dict[str, object] = {"kind": finding.kind, "reason": finding.reason}
            if args.output in MACHINE_FORMATS:
                notes = [{"id": note.id, "text": note.text, **note.scope.names} for note in finding.notes]
                rows.append({**one.names, "id": finding.id, **row, "notes": notes})
            else:
                lines = "\n".join(f"[{note.id}] {note.text}" for note in finding.notes)
                rows.append({"memory": one.title, **row, "notes": lines})
    return rows
