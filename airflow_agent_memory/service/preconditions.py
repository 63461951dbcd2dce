"""ETags, ``If-Match`` and ``Idempotency-Key``, which make a write conditional or safe to repeat."""

from __future__ import annotations

import hashlib

from airflow_agent_memory.core.errors import PreconditionFailed
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store.scopes import ScopeState


def etag(revision: int) -> str:
    return f'"{revision}"'


def matches(header: str, tag: str) -> bool:
    """For ``If-Match`` and ``If-None-Match``. A proxy that compresses a response marks its tag as weak."""
    return any(one.strip().removeprefix("W/").strip('"') in ("*", tag) for one in header.split(","))


def request_digest(caller: Caller, key: str | None, *request: object) -> str | None:
    """Hash an ``Idempotency-Key`` with its caller and request, so that it matches only an exact repeat."""
    return hashlib.sha256(repr((caller.author, key, request)).encode()).hexdigest() if key else None


def require_match(state: ScopeState, if_match: str | None) -> None:
    if if_match is not None and not matches(if_match, str(state.revision)):
        raise PreconditionFailed(
            f"Someone changed {state.scope} after you read it, so nothing was saved. Read it again and "
            "repeat your change."
        )
