"""Keep credentials out of memory: refuse them in what is saved, and mask them in what is recorded."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from urllib.parse import quote, quote_plus

from airflow_agent_memory.core.errors import SecretRefused
from airflow_agent_memory.core.secrets.formats import SecretMatch, find_formats
from airflow_agent_memory.core.secrets.labels import find_labelled
from airflow_agent_memory.core.secrets.values import is_weak
from airflow_agent_memory.core.text import line_at

_MASK = "***"
_MAX_MASKING_ROUNDS = 4
_WINDOW = 128 * 1024
_WINDOW_MARGIN = 8 * 1024
_MAX_NAMED_LINES = 20


def refuse_secrets(
    text: str, *, known: Iterable[str] = (), allowed: Iterable[re.Pattern[str]] = (), what: str = "The text"
) -> None:
    """Raise ``SecretRefused``, naming each suspect line and its kind of secret, but never the value.

    :param known: values that are secret whatever they look like. One that is an ordinary word, such as
        ``postgres``, counts only where the text presents it as a password.
    :param allowed: a suspected secret that one of these matches in full is accepted.
    :param what: how the message names the text.
    """
    findings = sorted(_find_in_windows(text, set(known), list(allowed)), key=lambda finding: finding.start)
    if not findings:
        return
    kinds: dict[int, str] = {}
    line, position = 1, 0
    for finding in findings:
        line += line_at(text[position : finding.start], finding.start - position) - 1
        position = finding.start
        kinds.setdefault(line, finding.kind)
    first, *others = (f"{kind} on line {line}" for line, kind in islice(kinds.items(), _MAX_NAMED_LINES))
    if len(kinds) > _MAX_NAMED_LINES:
        others.append(f"and more on {len(kinds) - _MAX_NAMED_LINES:,} later lines")
    also = f" It also seems to hold {', '.join(others)}." if others else ""
    raise SecretRefused(
        f"{what} seems to hold {first}.{also} Leave the value out and say where it is kept, such as a "
        "connection's id. If it is not a secret, an admin can allow it in [agent_memory] "
        "secret_allow_patterns."
    )


def mask_secrets(text: str, *, known: Iterable[str] = (), allowed: Iterable[re.Pattern[str]] = ()) -> str:
    """Replace each secret with ``***``, so that ``refuse_secrets`` accepts the result."""
    values, patterns = set(known), list(allowed)
    # Masking one secret can bring a label and another value together.
    for _ in range(_MAX_MASKING_ROUNDS):
        findings = sorted(_find(text, values, patterns))
        if not findings:
            return text
        parts: list[str] = []
        position = 0
        for start, end, _kind in findings:
            if start >= position:
                parts += text[position:start], _MASK
            position = max(position, end)
        text = "".join(parts) + text[position:]
    return _MASK


def _find_in_windows(
    text: str, known: Collection[str], allowed: Collection[re.Pattern[str]]
) -> Iterator[SecretMatch]:
    """One search of a whole large text would hold Python's global lock, and stall the server, for seconds."""
    margin = _WINDOW_MARGIN + 12 * max(map(len, known), default=0)  # Escaped, a character takes up to 12.
    for start in range(0, len(text), _WINDOW):
        low = max(start - margin, 0)
        for first, last, kind in _find(text[low : start + _WINDOW + margin], known, allowed):
            if start <= low + first < start + _WINDOW:
                yield SecretMatch(low + first, low + last, kind)


def _find(text: str, known: Collection[str], allowed: Collection[re.Pattern[str]]) -> Iterator[SecretMatch]:
    values = {value.strip() for value in known if value.strip().strip("*")}
    weak = set(filter(is_weak, values))
    for finding in chain(find_formats(text), _find_known(text, values - weak), find_labelled(text, weak)):
        if not any(pattern.fullmatch(text[finding.start : finding.end]) for pattern in allowed):
            yield finding


def _find_known(text: str, values: Iterable[str]) -> Iterator[SecretMatch]:
    for spelling in {spelling for value in values for spelling in _spellings(value)}:
        start = text.find(spelling)
        while start >= 0:
            yield SecretMatch(start, start + len(spelling), "a value that Airflow knows to be secret")
            start = text.find(spelling, start + len(spelling))


def _spellings(value: str) -> tuple[str, ...]:
    """The value as it is, and as it would stand in a URL or a JSON string."""
    data = value.encode("utf-8", "replace")
    return value, quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1]
