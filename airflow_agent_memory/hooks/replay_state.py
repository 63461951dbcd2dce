"""What a task keeps so that a retried or resumed run is told the same as before."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from airflow_agent_memory.hooks.client import MemoryClient

ROUTE = "replay-state"


class ReplayState(Protocol):
    """The part of Airflow's task state store that we use."""

    def get(self, key: str) -> Any: ...

    def set(self, key: str, value: Any) -> None: ...


class StateOnServer:
    """For an Airflow with no task state store: the memory API keeps the state with its record of the try."""

    def __init__(self, client: Callable[[], MemoryClient]) -> None:
        self._client = client
        self._state: dict[str, Any] | None = None

    def get(self, key: str) -> Any:
        return self._loaded().get(key)

    def set(self, key: str, value: Any) -> None:
        state = self._loaded()
        state[key] = value
        self._client().request("POST", ROUTE, body={"state": state})

    def _loaded(self) -> dict[str, Any]:
        if self._state is None:
            self._state = dict(self._client().call("GET", ROUTE)["state"])
        return self._state


def fingerprint(text: str) -> str:
    """Kept in place of a key's or a session's name, so that erasing one leaves no copy in the state."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
