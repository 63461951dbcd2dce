"""Checks of the text that the hook sends. Every task imports this, so the secret check is imported on use."""

from __future__ import annotations

from airflow_agent_memory.core.errors import InvalidInput

_MAX_QUERY_LENGTH = 16_000


def checked(text: object, what: str) -> str:
    from airflow_agent_memory.core.text import check_text
    from airflow_agent_memory.hooks.masker import refuse_known

    if not isinstance(text, str):
        raise InvalidInput(f"{what} must be text, not {type(text).__name__}. Pass str(...) of it.")
    check_text(text, what)
    refuse_known(text, what)
    return text


def checked_name(name: object, what: str) -> str:
    """Like :func:`checked`, for text that goes into a URL."""
    from airflow_agent_memory.hooks.masker import refuse_any

    text = checked(name, what)
    refuse_any(text, what)
    return text


def as_query(query: object) -> str:
    """A query is often a prompt or a log, so its secrets and NULs are removed, not refused."""
    from airflow_agent_memory.hooks.masker import mask

    text = mask(str(query).replace("\0", " ").encode(errors="replace").decode()).strip()
    half = _MAX_QUERY_LENGTH // 2
    # A long prompt states its request first or last, and a trace ends with its error.
    return text if len(text) <= _MAX_QUERY_LENGTH else f"{text[: half - 1]}\n{text[-half:]}"
