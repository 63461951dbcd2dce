"""Says so when ``default_args`` asks for memory, and one of common.ai's own operators ignores that."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

log = logging.getLogger(__name__)

# Every task imports this module, so classes are known by name: importing them takes seconds.
_STOCK = "airflow.providers.common.ai.operators"
_ADVICE = {
    f"{_STOCK}.agent": (
        "Import AgentOperator from airflow_agent_memory, use @task.memory_agent, or pass "
        "capabilities=[AgentMemory()]."
    ),
    f"{_STOCK}.llm": "To give it notes, put {{ macros.agent_memory.load() }} in its prompt.",
    f"{_STOCK}.llm_batch": "To give it notes, put {{ macros.agent_memory.load() }} in its system_prompt.",
}


def warn_if_ignored(operator: Any) -> None:
    modules = (kind.__module__ for kind in type(operator).__mro__)
    advice = next((_ADVICE[module] for module in modules if module in _ADVICE), None)
    if advice and _asks_for_memory(operator) and not _has_memory(operator):
        log.warning(
            "Memory: default_args has `memory`, but %s of common.ai ignores it, so this task loads and saves "
            "no notes by itself. %s",
            operator.operator_name,
            advice,
        )


def _asks_for_memory(operator: Any) -> bool:
    group_args = operator.task_group.default_args if operator.task_group else {}
    memory = {**operator.dag.default_args, **(group_args or {})}.get("memory")
    return memory.get("enabled") is not False if isinstance(memory, Mapping) else bool(memory)


def _has_memory(operator: Any) -> bool:
    passed_through = (getattr(operator, "agent_params", None) or {}).get("capabilities")
    capabilities = getattr(operator, "capabilities", None) or passed_through or ()
    return hasattr(operator, "memory") or any(getattr(c, "id", None) == "agent_memory" for c in capabilities)
