"""List, show, search and delete conversations."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from airflow_agent_memory.cli.console import Rows, command
from airflow_agent_memory.core.conversations.trimming import text_of
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.conversations import search, sessions


@command
def list_all(caller: Trusted, args: Namespace) -> Rows:
    return map(asdict, sessions.page(caller, args.agent, args.limit, dag_id=args.dag_id).sessions)


@command
def show(caller: Trusted, args: Namespace) -> Rows:
    found = sessions.read(caller, args.agent, args.session, args.limit, dag_id=args.dag_id, latest=True)
    return [
        {"created_at": one.created_at, "role": one.role, "content": text_of(one), "status": one.status}
        for one in found.messages
    ]


@command
def find(caller: Trusted, args: Namespace) -> Rows:
    return map(asdict, search.search(caller, args.agent, args.query, args.limit, args.dag_id))


@command
def delete(caller: Trusted, args: Namespace) -> Rows:
    sessions.delete(caller, args.agent, args.session, args.dag_id)
    return [{"deleted": args.session, "dag_id": args.dag_id}]
