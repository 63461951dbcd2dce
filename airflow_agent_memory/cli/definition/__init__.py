"""The commands' arguments. Every ``airflow`` command imports this, so their code is imported lazily."""

from __future__ import annotations

from airflow.cli.cli_config import GroupCommand

from airflow_agent_memory.cli.definition import conversations, notes, sync, workspace


def get_cli_commands() -> list[GroupCommand]:
    commands = (*notes.COMMANDS, *workspace.COMMANDS, *conversations.COMMANDS, *sync.COMMANDS)
    return [GroupCommand(name="agent-memory", help="Manage the memory of LLM agents", subcommands=commands)]
