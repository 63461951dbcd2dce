"""The calls that record one turn of a conversation. Secrets that only this process knows are masked here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from airflow_agent_memory.core.conversations.cleaning import clean_turn
from airflow_agent_memory.core.conversations.transcript import Message, Status
from airflow_agent_memory.hooks.arguments import checked
from airflow_agent_memory.hooks.client import MemoryClient
from airflow_agent_memory.hooks.conversations import message_from_json
from airflow_agent_memory.hooks.masker import mask


class OpenTurn:
    """
    Begins a turn when it is made. ``history`` is what the model should be shown of the earlier ones.

    :param key: Equal for every try of one run, which then share one turn.
    :param replay: Get the history that this turn had the last time.
    """

    def __init__(
        self,
        client: MemoryClient,
        agent: str,
        session: str | None,
        key: str,
        messages: Sequence[Message],
        *,
        dag_id: str | None,
        replay: bool,
    ) -> None:
        body = {
            "session": session and checked(session, "The session's name"),
            "key": key,
            "messages": _json(messages),
            "dag_id": dag_id,
            "replay": replay,
        }
        begun = client.call("POST", "agents", agent, "turns", body=body)
        self.session: str = begun["session"]
        self.history = [message_from_json(message) for message in begun["history"]]
        self._client = client
        self._path = ("agents", agent, "turns", begun["turn"])

    def save(self, status: Status, messages: Sequence[Message], error: str | None = None) -> None:
        body = {"session": self.session, "status": status, "messages": _json(messages)}
        self._client.request("PUT", *self._path, body={**body, "error": error and mask(error)})


def _json(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [{**asdict(one), "created_at": one.created_at.isoformat()} for one in clean_turn(messages, mask)]
