"""The provider metadata that Airflow's providers manager reads."""

from __future__ import annotations

from typing import Any

from airflow_agent_memory import __version__, settings


def get_provider_info() -> dict[str, Any]:
    package = "airflow_agent_memory"
    return {
        "package-name": "airflow-agent-memory",
        "name": "Agent Memory",
        "description": "Long-lived, auditable memory for LLM agents.",
        "versions": [__version__],
        "plugins": [{"name": "agent_memory", "plugin-class": f"{package}.plugin.AgentMemoryPlugin"}],
        "db-managers": [f"{package}.store.manager.AgentMemoryDBManager"],
        "cli": [f"{package}.cli.definition.get_cli_commands"],
        "task-decorators": [
            {"name": "memory_agent", "class-name": f"{package}.decorators.agent.memory_agent_task"}
        ],
        "connection-types": [
            {
                "connection-type": "agent_memory",
                "hook-class-name": f"{package}.hooks.memory.AgentMemoryHook",
                "hook-name": "Agent Memory",
                "ui-field-behaviour": {
                    "hidden-fields": ["schema", "port"],
                    "relabeling": {"host": "Airflow URL", "password": "Password, or a token with no login"},
                    "placeholders": {"host": "https://airflow.example.com"},
                },
            }
        ],
        "config": {
            settings.SECTION: {
                "description": "Long-lived memory for LLM agents.",
                "options": {
                    setting.name: {
                        "description": setting.description,
                        "type": setting.type,
                        "default": setting.default,
                        "sensitive": setting.sensitive,
                        "example": None,
                        "version_added": None,
                    }
                    for setting in settings.ALL
                },
            }
        },
    }
