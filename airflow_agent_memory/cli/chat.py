"""Chat in a terminal. The reply goes to standard output, and all else to standard error."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator

from airflow_agent_memory.api.app import in_process_transport
from airflow_agent_memory.chat.endings import Ending
from airflow_agent_memory.chat.replies import Event, Listener, Reply
from airflow_agent_memory.cli.console import MACHINE_FORMATS, command, print_rows, printable, read_file
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured
from airflow_agent_memory.core.text import decode
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Trusted


@command
def chat(caller: Trusted, args: Namespace) -> None:
    # As `airflow connections` does. Without it, a hook does not look for its connection in the database.
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
    agents.use(caller, args.agent)
    if args.message is None and sys.stdin.isatty():
        _converse(caller, args)
        return
    message = decode(read_file("-"), "Standard input") if args.message is None else args.message
    is_for_machine = args.output in MACHINE_FORMATS
    ending = _ask(caller, args, message, None if is_for_machine else _show)
    if is_for_machine:
        print_rows([ending.as_json()], args.output)
    if ending.error:
        raise SystemExit(printable(str(ending.error)))


def _converse(caller: Trusted, args: Namespace) -> None:
    print(f"Session {args.session!r}. Ctrl-C stops a reply, and Ctrl-D leaves.", file=sys.stderr)
    for message in filter(str.strip, _typed_lines()):
        try:
            if error := _ask(caller, args, message, _show).error:
                raise error
        except NotConfigured:
            raise
        except AgentMemoryError as failure:
            print(printable(str(failure)), file=sys.stderr)


def _typed_lines() -> Iterator[str]:
    try:
        while True:
            yield input("> ")
    except (EOFError, KeyboardInterrupt):
        print()


def _ask(caller: Trusted, args: Namespace, message: str, listener: Listener | None) -> Ending:
    reply = Reply(
        in_process_transport(caller),
        caller,
        args.agent,
        args.session,
        message,
        args.dag_id,
        listener,
        args.key,
    )
    try:
        return reply.ending.result()
    except KeyboardInterrupt:
        reply.stop()
        return reply.ending.result()
    finally:
        if listener:
            print()


def _show(event: Event) -> None:
    if event.type == "text":
        print(printable(event.data["content"]), end="", flush=True)
    elif event.type == "tool_result":
        result = " ".join(event.data["content"].split())
        print(printable(f"[{event.data['name']}] {result:.100}"), file=sys.stderr)
