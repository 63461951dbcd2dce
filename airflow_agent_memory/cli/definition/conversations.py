"""Commands for conversations and chat."""

from __future__ import annotations

from airflow.cli.cli_config import Arg, CLICommand, GroupCommand

from airflow_agent_memory.cli.definition.arguments import DAG_ID, command, limit

_AGENT = Arg(("agent",), help="The agent's name")
_SESSION = Arg(("session",), help="The conversation's name")
_OF_DAG = Arg(DAG_ID.flags, help="The DAG whose conversations are meant")

COMMANDS: tuple[CLICommand, ...] = (
    command(
        "chat",
        "chat.chat",
        "Chat with an agent",
        _AGENT,
        Arg(("message",), nargs="?", help="What to say. Without it: a prompt, or all of standard input"),
        Arg(("-s", "--session"), default="default", help="Your conversation to continue (default: default)"),
        DAG_ID,
    ),
    GroupCommand(
        name="sessions",
        help="Read, search and delete an agent's conversations",
        subcommands=(
            command("list", "sessions.list_all", "List yours and those of DAGs", _AGENT, _OF_DAG, limit(100)),
            command(
                "show", "sessions.show", "Show the latest messages", _AGENT, _SESSION, _OF_DAG, limit(100)
            ),
            command(
                "search",
                "sessions.find",
                "Search past turns",
                _AGENT,
                Arg(("query",), help="What to look for"),
                _OF_DAG,
                limit(10),
            ),
            command("delete", "sessions.delete", "Erase one of yours, or a DAG's", _AGENT, _SESSION, _OF_DAG),
        ),
    ),
)
