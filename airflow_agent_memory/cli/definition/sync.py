"""Commands for Git sync."""

from __future__ import annotations

from airflow.cli.cli_config import Arg, CLICommand, GroupCommand

from airflow_agent_memory.cli.definition.arguments import command, limit

_PATH = Arg(("path",), help="A file's path, as `sync status` lists it")
_PATHS = Arg(("paths",), nargs="*", help="Paths as `sync status` lists them. Without any: all files")

COMMANDS: tuple[CLICommand, ...] = (
    GroupCommand(
        name="sync",
        help="Sync memory with a Git repository",
        subcommands=(
            command("status", "sync.status", "List each file's status", limit(1000)),
            command("diff", "sync.diff", "Show how a file differs from Git, and its conflicts", _PATH),
            command("pull", "sync.pull", "Merge Git's changes into live memory", _PATHS),
            command("publish", "sync.publish", "Pull, then commit and push live memory", _PATHS),
            command("discard", "sync.discard", "Make live memory what Git has", _PATHS),
            command(
                "resolve",
                "sync.resolve",
                "Settle a conflict",
                _PATH,
                Arg(("--keep",), choices=("live", "git"), help="The side that wins where they clash"),
                Arg(
                    ("--file",),
                    help="In place of --keep: a file with the whole text, or - for standard input",
                ),
            ),
        ),
    ),
)
