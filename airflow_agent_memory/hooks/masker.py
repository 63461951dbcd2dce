"""Keeps the values that Airflow's masker knows, which only this process can recognise, out of memory."""

from __future__ import annotations

import re

from airflow.sdk._shared.secrets_masker import _secrets_masker

from airflow_agent_memory import settings
from airflow_agent_memory.core import secrets


def refuse_known(text: str, what: str = "The text") -> None:
    """Refuse a text that holds such a value. Every other secret is the server's to refuse."""
    if known := _known_in(text):
        secrets.refuse_secrets(text, known=known, allowed=settings.secret_allow_patterns(), what=what)


def mask(text: str) -> str:
    """The text with those values, and whatever else looks like a secret, replaced by ``***``."""
    return secrets.mask_secrets(text, known=_known_in(text), allowed=settings.secret_allow_patterns())


def _known_in(text: str) -> list[str]:
    # The masker has no public list of its values, and keeps each one only as re.escape() left it.
    values = (re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL) for pattern in [*_secrets_masker().patterns])
    return [value for value in values if value in text]
