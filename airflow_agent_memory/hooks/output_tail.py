"""The last messages that a task logged. Operators that run a process, a container or a pod log its output."""

from __future__ import annotations

import logging
from collections import deque
from typing import Any

import structlog

_MESSAGES = 200
_MESSAGE_LENGTH = 20_000


class OutputTail(logging.Handler):
    """Airflow's operators log through structlog, and some of their helpers through ``logging``."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._messages: deque[str] = deque(maxlen=_MESSAGES)

    def start(self) -> None:
        self.stop()
        logging.getLogger().addHandler(self)
        # Loggers that exist already share this list. Its last processor renders the event.
        structlog.get_config()["processors"].insert(-1, self._process)

    def stop(self) -> None:
        self._messages.clear()
        logging.getLogger().removeHandler(self)
        if self._process in (processors := structlog.get_config()["processors"]):
            processors.remove(self._process)

    def messages(self) -> list[str]:
        return list(self._messages.copy())

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._keep(record.name, record.getMessage())
        except Exception:  # A message with wrong arguments. The log's own handler reports that.
            return

    def _process(self, logger: Any, level: str, event: Any) -> Any:
        if level != "debug" and isinstance(message := event.get("event"), str):
            self._keep(str(event.get("logger")), message)
        return event

    def _keep(self, logger: str, message: str) -> None:
        # The task runner's own logger is named "task".
        if logger != "task" and "airflow_agent_memory" not in logger:
            self._messages.append(message[-_MESSAGE_LENGTH:])
