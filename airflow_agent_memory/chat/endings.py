"""How a chat reply ended, and what the person is told of it."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_agent_memory.core.conversations.transcript import Reason
from airflow_agent_memory.core.errors import AgentMemoryError, Unavailable


@dataclass(frozen=True)
class Ending:
    """The model's answer, or why there is none, or both if the answer was cut short."""

    content: str | None
    reason: Reason | None = None
    #: Set with ``reason``. Its message is safe to show.
    error: AgentMemoryError | None = None

    @classmethod
    def unfinished(cls, reason: Reason, message: str, content: str | None = None) -> Ending:
        return cls(content, reason, Unavailable(message))

    def as_json(self) -> dict[str, str]:
        """The data of the stream's last event, and the body of a whole answer that has content."""
        data = {} if self.content is None else {"content": self.content}
        if self.error and self.content is None:
            data["code"] = self.error.code
        if self.error and self.reason:
            data |= {"reason": self.reason, "message": str(self.error)}
        return data
