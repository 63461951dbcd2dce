"""Commands for agents, their files and their conversations."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import asdict

from airflow_agent_memory.cli.console import MACHINE_FORMATS, Rows, command, printable, read_file
from airflow_agent_memory.core.conversations.trimming import text_of
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service import agent_keys, agents
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.conversations import sessions
from airflow_agent_memory.service.workspace import browsing, files, history, sql
from airflow_agent_memory.service.workspace.files import FileChange, FileVersion


@command
def list_agents(caller: Trusted, args: Namespace) -> Rows:
    return [_agent_row(agent, args.output) for agent in agents.list_all(caller)]


@command
def list_keys(caller: Trusted, args: Namespace) -> Rows:
    found = agent_keys.page(caller, args.agent, args.limit).keys
    return [{"key": one.key, "files": one.file_count, "bytes": one.size} for one in found]


@command
def create_agent(caller: Trusted, args: Namespace) -> Rows:
    if agents.find(caller, args.agent):
        raise InvalidInput(f"The agent {args.agent!r} exists. To change its DAGs, use `agents admit`.")
    return [_agent_row(agents.create(caller, args.agent, args.dags), args.output)]


@command
def admit(caller: Trusted, args: Namespace) -> Rows:
    if args.all == (args.dags is not None):
        raise InvalidInput("Say whom to admit, with either --dags DAG_ID ... or --all.")
    return [_agent_row(agents.set_admitted(caller, args.agent, args.dags), args.output)]


@command
def delete_agent(caller: Trusted, args: Namespace) -> Rows:
    agent = agents.use(caller, args.agent, key=args.key)
    keys = agent_keys.page(caller, args.agent, 0).total_entries if args.key is None else 0
    more = f", and all that its {keys} key(s) hold," if keys else ""
    question = f"Erase {agent}, its {agent.file_count} file(s) and its conversations{more} for good? (y/n) "
    if not args.yes and not (sys.stdin.isatty() and input(question).strip().lower() in ("y", "yes")):
        raise InvalidInput("Nothing was deleted. Answer y, or add --yes.")
    if args.key is not None:
        agent_keys.delete(caller, args.agent, args.key)
        return [{"agent": agent.name, "key": args.key, "outcome": "deleted"}]
    agents.delete(caller, args.agent)
    return [{"agent": agent.name, "outcome": "deleted"}]


@command
def list_files(caller: Trusted, args: Namespace) -> Rows:
    return map(_version_row, files.page(caller, args.agent, args.prefix, args.limit, key=args.key).files)


@command
def get_file(caller: Trusted, args: Namespace) -> None:
    _, data = files.read(caller, args.agent, args.path, args.version, key=args.key)
    if sys.stdout.isatty():
        print(printable(data.decode(errors="replace").replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(data)


@command
def put_file(caller: Trusted, args: Namespace) -> Rows:
    return [_change_row(files.write(caller, args.agent, args.path, read_file(args.file), key=args.key))]


@command
def delete_file(caller: Trusted, args: Namespace) -> Rows:
    return [_change_row(files.delete(caller, args.agent, args.path, key=args.key))]


@command
def search_files(caller: Trusted, args: Namespace) -> Rows:
    return map(asdict, browsing.search(caller, args.agent, args.query, args.limit, args.key))


@command
def run_sql(caller: Trusted, args: Namespace) -> Rows:
    result = sql.run(caller, args.agent, args.database, args.sql, key=args.key)
    if result.truncated:
        print("More rows were left off. Use LIMIT and OFFSET, or get the file.", file=sys.stderr)
    if not result.columns:
        return [{**_change_row(result), "rows_changed": result.rows_changed}]
    names = [printable(name) for name in result.columns]
    names = [f"{name}:{place}" if name in names[:place] else name for place, name in enumerate(names)]
    return [dict(zip(names, row, strict=True)) for row in result.rows]


@command
def show_history(caller: Trusted, args: Namespace) -> Rows:
    return map(_version_row, history.page(caller, args.agent, args.path, args.limit, key=args.key).versions)


@command
def restore(caller: Trusted, args: Namespace) -> Rows:
    return [_version_row(history.restore(caller, args.agent, args.version, key=args.key))]


@command
def list_sessions(caller: Trusted, args: Namespace) -> Rows:
    return map(
        asdict, sessions.page(caller, args.agent, args.limit, dag_id=args.dag_id, key=args.key).sessions
    )


@command
def show_session(caller: Trusted, args: Namespace) -> Rows:
    found = sessions.read(
        caller, args.agent, args.session, args.limit, dag_id=args.dag_id, latest=True, key=args.key
    )
    return [
        {
            "created_at": one.created_at,
            "role": one.role,
            "content": text_of(one),
            "status": one.status,
            "reason": one.reason,
        }
        for one in found.messages
    ]


@command
def search_sessions(caller: Trusted, args: Namespace) -> Rows:
    return map(asdict, sessions.search(caller, args.agent, args.query, args.limit, args.dag_id, args.key))


@command
def delete_session(caller: Trusted, args: Namespace) -> Rows:
    sessions.delete(caller, args.agent, args.session, args.dag_id, args.key)
    return [{"deleted": args.session, "dag_id": args.dag_id}]


def _agent_row(agent: Agent, output: str) -> dict[str, object]:
    admitted: object = agent.admitted_dags
    if output not in MACHINE_FORMATS:
        admitted = "(all)" if agent.admitted_dags is None else " ".join(agent.admitted_dags) or "(none)"
    return {"name": agent.name, "admitted_dags": admitted, "files": agent.file_count, "bytes": agent.size}


def _version_row(version: FileVersion) -> dict[str, object]:
    return {name: getattr(version, name) for name in ("id", "path", "size", "action", "created_at", "author")}


def _change_row(change: FileChange) -> dict[str, object]:
    return {"path": change.path, "outcome": change.outcome, "version": change.version}
