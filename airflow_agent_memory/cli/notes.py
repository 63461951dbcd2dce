"""Reading and changing notes."""

from __future__ import annotations

import sys
from argparse import Namespace
from itertools import chain, islice

from airflow_agent_memory.cli.console import NO_LIMIT, Rows, command, confirm, printable, scope_of
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, overview, reading, writing
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.service.upkeep import purge


@command
def list_memories(caller: Trusted, args: Namespace) -> Rows:
    return [{k: v for k, v in vars(one).items() if k != "scope"} for one in overview.summaries(caller)]


@command
def show(caller: Trusted, args: Namespace) -> Rows | None:
    as_of = clock.parse(args.as_of, "--as-of")
    if args.markdown:
        content = documents.get(caller, scope_of(args), as_of).content
        sys.stdout.write(printable(content) if sys.stdout.isatty() else content)
        return None
    columns = ("id", "text", "heading", "pinned", "expires_at", "author", "written_at")
    found = reading.page(caller, scope_of(args), NO_LIMIT, as_of=as_of).notes
    return [{name: getattr(note, name) for name in columns} for note in found]


@command
def add(caller: Trusted, args: Namespace) -> Rows:
    expires_at = clock.parse(args.expires_at, "--expires-at")
    note = writing.remember(
        caller,
        scope_of(args),
        args.text,
        replaces=args.replaces,
        heading=args.heading,
        pinned=args.pinned,
        expires_at=expires_at,
    )
    if overview.is_orphaned(caller, note.scope):
        print(f"Airflow knows no DAG {args.dag_id!r}. If that is a typo, use `move`.", file=sys.stderr)
    return [
        {
            "id": note.id,
            "outcome": note.outcome,
            "text": note.text,
            "similar_to": note.similar and note.similar.id,
        }
    ]


@command
def forget(caller: Trusted, args: Namespace) -> Rows:
    if args.purge:
        purge.purge(caller, scope_of(args), args.note)
        return [{"id": args.note, "outcome": "purged"}]
    note = writing.forget(caller, scope_of(args), args.note)
    return [{"id": note.id, "outcome": note.outcome, "text": note.text}]


@command
def search(caller: Trusted, args: Namespace) -> Rows:
    if args.all:
        return _search_everywhere(caller, args)
    found = retrieval.search(
        caller, scope_of(args), args.query, args.limit, as_of=clock.parse(args.as_of, "--as-of")
    )
    return [
        {"id": note.id, "text": note.text, "heading": note.heading, "context": note.context or ""}
        for note in found
    ]


def _search_everywhere(caller: Trusted, args: Namespace) -> Rows:
    if args.as_of or any(scope_of(args).names.values()):
        raise InvalidInput("--all searches every memory as it is now. Leave out the scope and --as-of.")
    return [
        {"id": note.id, **note.scope.names, "text": note.text, "heading": note.heading}
        for note in retrieval.search_everywhere(caller, args.query, args.limit)
    ]


@command
def list_keys(caller: Trusted, args: Namespace) -> Rows:
    dag_ids = overview.dags_with_memory(caller) if args.dag_id is None else [args.dag_id]
    found = chain.from_iterable(
        overview.partitions(caller, Scope(dag_id), args.limit + 1, only_filled=True) for dag_id in dag_ids
    )
    shown = list(islice(found, args.limit))
    if next(found, None):
        print(f"These are the first {args.limit:,} keys. Raise --limit for more.", file=sys.stderr)
    columns = ("note_count", "size", "updated_at")
    return [
        {"dag_id": one.scope.dag_id, "key": one.scope.key} | {name: getattr(one, name) for name in columns}
        for one in shown
    ]


@command
def clear(caller: Trusted, args: Namespace) -> Rows:
    scope = scope_of(args)
    notes = reading.page(caller, scope, 0).total_entries
    keys = overview.partition_count(caller, scope, only_filled=True)
    more = f" and those of its {keys:,} key(s)" if keys else ""
    confirm(args, f"Clear the {notes:,} note(s) of {scope}{more}? They stay in history.")
    documents.clear(caller, scope)
    return [{**scope.names, "outcome": "cleared", "notes": notes, "keys": keys}]
