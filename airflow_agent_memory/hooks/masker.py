"""Keeps the values in Airflow's secrets masker out of memory. Only this process knows them."""

from __future__ import annotations

import re

from airflow.sdk._shared.secrets_masker import _secrets_masker

from airflow_agent_memory import settings
from airflow_agent_memory.core.secrets.check import mask_secrets, refuse_secrets


def refuse_known(text: str, what: str = "The text") -> None:
    """Refuse text with a masked value. Other secrets are left to the server and its allow list."""
    known = _known()
    if any(value in text for value in known) or mask_secrets(text, known=known) != mask_secrets(text):
        refuse_any(text, what)


def refuse_any(text: str, what: str) -> None:
    """Refuse every kind of secret. For text in a URL, which is logged before the server can refuse it."""
    refuse_secrets(text, known=_known(), allowed=settings.secret_allow_patterns(), what=what)


def mask(text: str) -> str:
    """The text with masked values, and whatever else looks like a secret, replaced by ``***``."""
    return mask_secrets(text, known=_known(), allowed=settings.secret_allow_patterns())


def mask_as_in_log(text: str) -> str:
    """Also masks values that are ordinary words. A copy of a log must not show what the log hides."""
    return str(_secrets_masker().redact(mask(text)))


def _known() -> list[str]:
    # The masker has no public list of its values, and keeps each one only as re.escape() left it.
    return [re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL) for pattern in [*_secrets_masker().patterns]]
