"""An export as JSON Lines: a header, one line per record, and an end mark. Both directions stream."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service.upkeep.archive.format import NAME, VERSION, Record

_RECORDS: dict[str, type[Record]] = {kind.type: kind for kind in get_args(Record)}
_END = {"type": "end"}
_SIGNATURE = re.compile(rf'"format":\s*"{NAME}"|^{{"type": "(?:{"|".join(_RECORDS)})"', re.MULTILINE)
_CHECKSUM = ', "checksum": '


class Line(NamedTuple):
    number: int
    record: Record
    #: Whether it has a checksum and was not edited. This detects changes; it proves nothing of the author.
    is_intact: bool


def write(records: Iterable[Record]) -> Iterator[str]:
    yield json.dumps({"format": NAME, "version": VERSION}) + "\n"
    for record in records:
        fields = json.dumps({"type": record.type, **record.model_dump(mode="json")}).removesuffix("}")
        yield f"{fields}{_CHECKSUM}{_ending(fields)}\n"
    yield json.dumps(_END) + "\n"


def is_export(start: str) -> bool:
    """True also for an export that was wrapped or lost its header, so that it is not imported as Markdown."""
    return bool(_SIGNATURE.search(start[:1000]))


def read(text: Iterable[str]) -> Iterator[Line]:
    lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
    number, header = next(lines, (1, ""))
    version = _parse(number, header).get("version")
    if not isinstance(version, int | float):
        raise _damaged(number, "it is not the header")
    if version != VERSION:
        raise InvalidInput(
            f"The export has format version {version!r}, and this release reads version {VERSION}. "
            "Upgrade airflow-agent-memory."
        )
    last = ""
    for (number, line), (_, last) in pairwise(chain([(0, "")], lines)):  # noqa: B007 - used after the loop
        if number:
            fields, _, ending = line.rpartition(_CHECKSUM)
            yield Line(number, _record(number, line), ending.rstrip() == _ending(fields))
    if _as_object(last) != _END:
        raise InvalidInput("The export is cut short: its end mark is missing. Export it again.")


def _ending(fields: str) -> str:
    return f'"{hashlib.sha256(fields.encode(errors="replace")).hexdigest()[:16]}"}}'


def _as_object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _parse(number: int, line: str) -> dict[str, Any]:
    if (value := _as_object(line)) is None:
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
    return InvalidInput(f"Line {number} of the export is damaged ({cause}). Export it again.")
