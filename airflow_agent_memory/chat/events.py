"""What a reply tells of itself while it is written."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    type: Literal["start", "text", "tool_call", "tool_result", "done", "error"]
    data: dict[str, Any]

    def encode(self) -> bytes:
        """As a server-sent event. JSON keeps the data on one line, whatever it holds."""
        return f"event: {self.type}\ndata: {json.dumps(self.data)}\n\n".encode()


Listener = Callable[[Event], None]
