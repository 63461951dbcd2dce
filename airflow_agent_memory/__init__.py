"""Long-lived memory for LLM agents in Apache Airflow."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_agent_memory.agent.capability import AgentMemory
    from airflow_agent_memory.core.errors import AgentMemoryError
    from airflow_agent_memory.core.templates import escape_templates
    from airflow_agent_memory.hooks.memory import AgentMemoryHook
    from airflow_agent_memory.operators.agent import AgentOperator
    from airflow_agent_memory.operators.upkeep import MemoryUpkeepOperator

__version__ = "0.1.0"
__all__ = [
    "AgentMemory",
    "AgentMemoryError",
    "AgentMemoryHook",
    "AgentOperator",
    "MemoryUpkeepOperator",
    "escape_templates",
]

# Every task imports this package through the plugin, and the operator takes seconds to import.
_MODULES = {
    "AgentMemory": "agent.capability",
    "AgentMemoryError": "core.errors",
    "AgentMemoryHook": "hooks.memory",
    "AgentOperator": "operators.agent",
    "MemoryUpkeepOperator": "operators.upkeep",
    "escape_templates": "core.templates",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
