"""Task authentication: a task puts a secret's hash where only it can write, then sends the secret."""

from __future__ import annotations

import hashlib

SCHEME = "AgentMemoryTask"
#: Sets a task's bearer token apart from a user's, and lets the secret check recognise it.
TOKEN_PREFIX = "amtask_"


def digest(ti_id: str, secret: str) -> str:
    return hashlib.sha256(f"{ti_id}.{secret}".encode()).hexdigest()


def state_key(ti_id: str, secret: str) -> str:
    """The hash goes in the key, because a custom state backend may swap a value for a reference."""
    return f"agent_memory.proof.{digest(ti_id, secret)}"


def authorization(ti_id: str, secret: str) -> str:
    return f"{SCHEME} {ti_id}.{secret}"


def bearer_token(task_authorization: str) -> str:
    """The same credentials, for a client that sends ``Authorization: Bearer``."""
    return TOKEN_PREFIX + task_authorization.removeprefix(f"{SCHEME} ")


def parse_authorization(header: str) -> tuple[str, str] | None:
    """The task instance id and secret, or None if the header is not a task's."""
    scheme, _, credentials = header.partition(" ")
    is_token = scheme.lower() == "bearer" and credentials.startswith(TOKEN_PREFIX)
    ti_id, _, secret = credentials.removeprefix(TOKEN_PREFIX).partition(".")
    return (ti_id, secret) if scheme == SCHEME or is_token else None
