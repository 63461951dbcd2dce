"""
Masks secrets in a task's log lines before they leave its process.

Airflow masks them afterwards, and only for the task's log file. The copy that the LocalExecutor writes to the
scheduler's output is left as it is.
"""

from __future__ import annotations

import logging
import re
from typing import Any

import structlog
from airflow.sdk._shared.secrets_masker import redact

from airflow_agent_memory.core.proof import TOKEN_PREFIX

# After a deferral, a container's output may hold the token of an earlier process, which the masker never saw.
_ANY_TOKEN = re.compile(rf"{TOKEN_PREFIX}[\w.-]+")


def mask_at_source() -> None:
    # Loggers that exist already share this list. Its last processor renders the event.
    if _mask not in (processors := structlog.get_config()["processors"]):
        processors.insert(-1, _mask)
    for formatter in (handler.formatter for handler in logging.getLogger().handlers):
        if isinstance(formatter, structlog.stdlib.ProcessorFormatter):
            steps = [step for step in formatter.foreign_pre_chain or () if step is not _mask]
            formatter.foreign_pre_chain = [*steps, _mask]


def _mask(logger: Any, level: str, event: Any) -> Any:
    if isinstance(message := event.get("event"), str):
        event["event"] = _ANY_TOKEN.sub("***", message)
    return redact(event)
