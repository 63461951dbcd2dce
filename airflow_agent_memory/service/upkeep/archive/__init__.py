"""Export and import. An export is JSON Lines: a header, one line per record, and an end mark."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import audit
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.upkeep.archive import conversations, notes, workspace
from airflow_agent_memory.service.upkeep.archive.context import Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    NAME,
    VERSION,
    AgentRecord,
    ConversationRecord,
    Record,
    ScopeRecord,
    TaskTryRecord,
)
from airflow_agent_memory.store import database

_SECTIONS = (notes, workspace, conversations)
_RESTORE: dict[type[Record], Callable[[Any, Importing], None]] = {
    ScopeRecord: notes.restore_scope,
    TaskTryRecord: notes.restore_try,
    AgentRecord: workspace.restore_agent,
    ConversationRecord: conversations.restore_conversation,
}
_RECORDS = {kind.type: kind for kind in _RESTORE}
_END = {"type": "end"}
_SIGNATURE = re.compile(rf'"format":\s*"{NAME}"|^{{"type": "(?:{"|".join(_RECORDS)})"', re.MULTILINE)


def export(counts: Counter[str], with_forgotten: bool = False) -> Iterator[str]:
    """The lines of an export. ``counts`` is updated with the number of records of each kind."""
    yield _line({"format": NAME, "version": VERSION})
    with database.reading() as connection:
        exporting = Exporting(connection, counts, with_forgotten)
        for section in _SECTIONS:
            for record in section.export(exporting):
                yield _line({"type": record.type, **record.model_dump(mode="json")})
    yield _line(_END)


def is_export(text: str) -> bool:
    """True also for an export that was wrapped or lost its header, so that it is not imported as Markdown."""
    return bool(_SIGNATURE.search(text[:1000]))


def restore(caller: Trusted, text: str) -> Counter[str]:
    """Import an export, whole or not at all. Nothing that is stored already is changed or lost."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    version = _parse(*lines[0]).get("version")
    if not isinstance(version, int | float):
        raise _damaged(lines[0][0], "it is not the header")
    if version != VERSION:
        raise InvalidInput(
            f"The export has format version {version!r}, and this release reads version {VERSION}. "
            "Upgrade airflow-agent-memory."
        )
    if _parse(*lines[-1]) != _END:
        raise InvalidInput("The export is cut short: its end mark is missing. Export it again.")
    with database.writing() as connection:
        importing = Importing(connection, caller)
        for number, line in lines[1:-1]:
            record = _record(number, line)
            try:
                _RESTORE[type(record)](record, importing)
            except AgentMemoryError as error:
                raise type(error)(f"Nothing was imported. In the record on line {number}: {error}") from None
        audit.record(connection, caller, "import", GLOBAL, **importing.counts)
    return importing.counts


def _line(value: dict[str, Any]) -> str:
    return json.dumps(value) + "\n"


def _parse(number: int, line: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise _damaged(number, "it is not a whole JSON object")
    return value


def _record(number: int, line: str) -> Record:
    value = _parse(number, line)
    kind = str(value.pop("type", None))
    if kind not in _RECORDS:
        raise _damaged(number, "its type is unknown")
    try:
        return _RECORDS[kind].model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise _damaged(number, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None


def _damaged(number: int, cause: str) -> InvalidInput:
    return InvalidInput(
        f"Line {number} of the export is damaged ({cause}). Nothing was imported. Export it again."
    )
