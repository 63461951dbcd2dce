"""Commands for agents and their files."""

from __future__ import annotations

from airflow.cli.cli_config import ARG_YES, Arg, CLICommand, GroupCommand, positive_int

from airflow_agent_memory.cli.definition.arguments import command, limit

_AGENT = Arg(("agent",), help="The agent's name")
_PATH = Arg(("path",), help="A path in its workspace, such as SOUL.md or research/notes.md")
_DAGS = Arg(("--dags",), nargs="*", metavar="DAG_ID", help="Admit only these DAGs; with no ids, none")
_VERSION = positive_int(allow_zero=False)

_AGENTS = (
    command("list", "workspace.list_agents", "List the agents"),
    command("create", "workspace.create_agent", "Create an agent, which admits every DAG", _AGENT, _DAGS),
    command(
        "admit",
        "workspace.admit",
        "Set the DAGs whose tasks may use an agent",
        _AGENT,
        _DAGS,
        Arg(("--all",), action="store_true", help="Admit every DAG"),
    ),
    command(
        "delete", "workspace.delete_agent", "Erase an agent, its files and its conversations", _AGENT, ARG_YES
    ),
)

_FILES = (
    command(
        "list",
        "workspace.list_files",
        "List an agent's files",
        _AGENT,
        Arg(("--prefix",), default="", help="Only paths that start like this"),
        limit(10_000),
    ),
    command(
        "get",
        "workspace.get_file",
        "Write a file to standard output",
        _AGENT,
        _PATH,
        Arg(("--version",), type=_VERSION, help="An id from `history`"),
    ),
    command(
        "put",
        "workspace.put_file",
        "Create or replace a file",
        _AGENT,
        _PATH,
        Arg(("file",), help="The local file, or - for standard input"),
    ),
    command("delete", "workspace.delete_file", "Delete a file. It stays in history", _AGENT, _PATH),
    command(
        "search",
        "workspace.search_files",
        "Search an agent's files",
        _AGENT,
        Arg(("query",), help="Words to look for"),
        limit(10),
    ),
    command(
        "sql",
        "workspace.run_sql",
        "Run SQL on one of an agent's databases",
        _AGENT,
        Arg(("database",), help="A name such as trends, for databases/trends.db"),
        Arg(("sql",), help="The statements"),
    ),
    command(
        "history",
        "workspace.show_history",
        "List the versions of an agent's files, newest first",
        _AGENT,
        Arg(("path",), nargs="?", help="Only this file's"),
        limit(20),
    ),
    command(
        "restore",
        "workspace.restore",
        "Make a file what it was at a version",
        _AGENT,
        Arg(("version",), type=_VERSION, help="An id from `history`"),
    ),
)

COMMANDS: tuple[CLICommand, ...] = (
    GroupCommand(name="agents", help="Manage named agents", subcommands=_AGENTS),
    GroupCommand(name="files", help="Manage an agent's identity files and workspace", subcommands=_FILES),
)
