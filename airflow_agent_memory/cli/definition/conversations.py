"""Commands for conversations and chat."""

from __future__ import annotations

from airflow.cli.cli_config import CLICommand

COMMANDS: tuple[CLICommand, ...] = ()
