"""The quote that a lesson stands on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

MAX_QUOTE_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class Evidence:
    """Words copied from a run's prompt, from a tool's result or from a person's feedback."""

    source: Literal["prompt", "tool", "person"]
    quote: str
