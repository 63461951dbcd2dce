"""Arguments that several commands take."""

from __future__ import annotations

from airflow.cli.cli_config import (
    ARG_OUTPUT,
    ARG_VERBOSE,
    ActionCommand,
    Arg,
    lazy_load_command,
    positive_int,
)

DAG_ID = Arg(("-d", "--dag-id"), help="The DAG whose memory is meant. Without it: global memory")
KEY = Arg(("-k", "--key"), help="A partition of the DAG's memory")
SCOPE = (DAG_ID, KEY)


def limit(default: int) -> Arg:
    return Arg(
        ("--limit",),
        type=positive_int(allow_zero=False),
        default=default,
        help=f"Most rows (default: {default})",
    )


def command(name: str, function: str, help: str, *arguments: Arg) -> ActionCommand:
    """``function`` is its path within this package's ``cli``, such as ``notes.show``."""
    run = lazy_load_command(f"airflow_agent_memory.cli.{function}")
    return ActionCommand(name=name, help=help, func=run, args=(*arguments, ARG_OUTPUT, ARG_VERBOSE))
