"""Erasing a text or a key."""

from __future__ import annotations

import sys
from argparse import Namespace
from functools import partial

from airflow_agent_memory.cli.console import Rows, command, confirm, read_file
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.erasure import erasing


@command
def erase(caller: Trusted, args: Namespace) -> Rows:
    if not (args.dry_run or args.yes or sys.stdin.isatty()):
        raise InvalidInput("Nothing was changed. Add --dry-run to list the places, or --yes to erase them.")
    text, key = _given(args.text), _given(args.key)
    run = partial(erasing.erase, caller, text=text, key=key, match_case=args.match_case)
    if not (args.dry_run or args.yes):
        counts = run(dry_run=True, most_listed=0).counts
        places = ", ".join(f"{kind} ({count:,})" for kind, count in counts.items()) or "none"
        confirm(args, f"Places: {places}. Erase for good?")
    receipt = run(dry_run=args.dry_run)
    outcome = "found" if args.dry_run else "erased"
    print(f"Places {outcome}: {receipt.total_entries:,}", file=sys.stderr)
    return [
        *(
            {"outcome": outcome, "kind": one.kind, "where": one.where, "id": one.id, "detail": one.excerpt}
            for one in receipt.places
        ),
        *(
            {"outcome": "not reached", "kind": None, "where": one.what, "id": None, "detail": one.advice}
            for one in receipt.not_reached
        ),
    ]


def _given(value: str | None) -> str | None:
    """Standard input keeps a name out of the shell's history."""
    return decode(read_file("-"), "Standard input").removesuffix("\n") if value == "-" else value
