"""Commands for maintenance: move, clean and reindex."""

from __future__ import annotations

import sys
from argparse import Namespace

from airflow_agent_memory.cli.console import Rows, command
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.search.embedding import indexing
from airflow_agent_memory.service.upkeep import move, retention


@command
def move_memory(caller: Trusted, args: Namespace) -> Rows:
    moved = move.move(caller, args.old_dag_id, args.new_dag_id)
    return [{"from": args.old_dag_id, "to": args.new_dag_id, "notes": moved}]


@command
def clean(caller: Trusted, args: Namespace) -> Rows:
    if (args.before is None) == (args.keep_days is None):
        raise InvalidInput("Say how much to keep, with either --before TIME or --keep-days DAYS.")
    before = clock.parse(args.before, "--before") or clock.days_ago(args.keep_days)
    heading = "would_drop" if args.dry_run else "dropped"
    return [
        {"kind": kind, heading: count}
        for kind, count in retention.clean(caller, before, args.dry_run).items()
    ]


@command
def reindex(caller: Trusted, args: Namespace) -> Rows:
    shown = -1

    def report(done: int, total: int) -> None:
        nonlocal shown
        if (percent := 100 * done // total) > shown:
            print(f"{percent:3}%  {done:,} of {total:,} notes", file=sys.stderr)
            shown = percent

    return [{"embedded": indexing.reindex(report)}]
