"""Listing, creating and deleting shared memories, and setting who may use them."""

from __future__ import annotations

import sys
from argparse import Namespace

from airflow_agent_memory.cli.console import Rows, command
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service import shared
from airflow_agent_memory.service.callers import Trusted


@command
def list_shared(caller: Trusted, args: Namespace) -> Rows:
    return [vars(one) for one in shared.list_all(caller)]


@command
def access(caller: Trusted, args: Namespace) -> Rows:
    if args.team is not None and args.no_team:
        raise InvalidInput("Give either --team or --no-team.")
    fields = shared.AccessFields()
    if args.dags is not None:
        fields["admitted_dags"] = args.dags
    if args.team is not None or args.no_team:
        fields["team"] = args.team
    if args.write is not None:
        fields["write"] = args.write
    memory = shared.set_access(caller, args.name, **fields) if fields else shared.get(caller, args.name)
    return [vars(memory) | {"matching_dags": shared.admitted_dags(caller, args.name)}]


@command
def delete(caller: Trusted, args: Namespace) -> Rows:
    memory = shared.get(caller, args.name)
    question = f"Erase {memory.name}, its {memory.note_count:,} note(s) and its history for good? (y/n) "
    if not args.yes and not (sys.stdin.isatty() and input(question).strip().lower() in ("y", "yes")):
        raise InvalidInput("Nothing was deleted. Answer y, or add --yes.")
    shared.delete(caller, args.name, with_notes=True)
    return [{"name": args.name, "outcome": "deleted"}]
