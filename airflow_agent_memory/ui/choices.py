"""Reads a form field or query parameter that has a fixed set of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.ui import inputs

Choice = TypeVar("Choice", bound=str)


def choice(name: str, allowed: Sequence[Choice]) -> Choice | None:
    """None if it is empty or missing."""
    value = inputs.text(name, "")
    if value and value not in allowed:
        raise InvalidInput(f"The {name} must be one of {', '.join(allowed)}.")
    return next((one for one in allowed if one == value), None)
