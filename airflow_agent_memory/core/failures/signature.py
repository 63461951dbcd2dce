"""
Which errors are one kind. It reads a report, or a traceback as a person would paste it.

Signatures are stored. After a change to these rules, an error may start a new kind beside its old one.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

from airflow_agent_memory.core.failures.codes import codes_in
from airflow_agent_memory.core.failures.report import CAUSE, MAX_REPORT_LENGTH, OUTPUT, lines_of
from airflow_agent_memory.core.failures.wording import steady_words

_LINES_PER_EXCEPTION = 6
_OUTPUT_LINES = 3
_WORDS_PER_LINE = 40

_LOG_PREFIX = re.compile(
    r"^\[?\d{4}-\d\d-\d\d[T ][\d:.,+Z-]+\]? *(?:\{[\w.]+:\d+\} *)?(?:(?:ERROR|INFO) - )?"
)
_NEXT_EXCEPTION = re.compile(r"\s*(?:Traceback \(most recent|During handling of the|The above exception was)")
# These repeat the query or the data, or add advice. The lines of a dump go on to the end of the message.
_ECHO = re.compile(
    r"\s*(?:(?:DETAIL|HINT|CONTEXT|LINE \d+|STATEMENT|HTTP response headers|Time|Date)\s*:|[~^\s]+$"
    r"|\(Background on this|For (?:further|more) information|Task failed with exception|warning\b)",
    re.IGNORECASE,
)
_DUMP = re.compile(r"\s*(?:\[SQL:|\[parameters:|(?:Query|Results?|SQL|remote_pod|JVM stacktrace):|== SQL)")
ERROR_WORD = re.compile(
    r"error|exception|fatal|\bfail|denied|refused|not found|no such|cannot|can't|could not|couldn't|unable"
    r"|invalid|timed out|no space|killed|panic|abort|missing|unexpected|not exist|forbidden|unauthorized"
    r"|\berr!|^E:|out of memory|exceeded|unbound|not permitted|segmentation|deadlock",
    re.IGNORECASE,
)
_ROUTINE = re.compile(r"^[^a-z]{0,40}\b(?:INFO|DEBUG|WARN(?:ING)?)\b|(?i:warning:|\bretrying\b)|\bPASS=\d")
_SIGNAL_EXITS = frozenset(("124", "137", "143", "-9", "-15"))


@dataclass(frozen=True)
class KeyLine:
    """A line that says what went wrong."""

    text: str
    words: list[str]
    codes: set[str]


def signature(error: str) -> str:
    """Equal for errors of one kind."""
    return hashlib.sha256("\n".join(sorted(essence(error))).encode()).hexdigest()[:32]


def essence(error: str) -> set[str]:
    """What the signature is made of. The order of the lines does not count, nor do repeats or plurals."""
    lines = set()
    for line in key_lines(error):
        words = dict.fromkeys(word.casefold().removesuffix("s") for word in line.words)
        lines.add(" ".join([*list(words)[:_WORDS_PER_LINE], *sorted(line.codes)]))
    return lines


def headline(error: str) -> str:
    """The one line that says most: the last of the output that matters, or else the exception."""
    exceptions, output = _sections(error)
    return ([*_of_output(output, was_killed=True)[-1:], *exceptions, error.strip()])[0].strip()


def key_lines(error: str) -> list[KeyLine]:
    exceptions, output = _sections(error)
    lines = list(map(_read, exceptions))
    was_killed = any(line.codes & _SIGNAL_EXITS for line in lines)
    lines += map(_read, _of_output(output, was_killed))
    return [line for line in lines if line.words or line.codes]


def _read(text: str) -> KeyLine:
    return KeyLine(text, steady_words(text), codes_in(text))


def _sections(error: str) -> tuple[list[str], list[str]]:
    """The first lines of each exception, and all lines of the output."""
    lines = lines_of(error)
    while sum(map(len, lines)) > MAX_REPORT_LENGTH:  # A pasted log ends with its error.
        lines = lines[len(lines) // 4 :]
    cut = lines.index(OUTPUT) if OUTPUT in lines else len(lines)
    kept, room = [], _LINES_PER_EXCEPTION
    for line in (_LOG_PREFIX.sub("", line) for line in lines[:cut]):
        if _NEXT_EXCEPTION.match(line):
            room = _LINES_PER_EXCEPTION
        elif line.startswith(CAUSE):
            kept.append(line.removeprefix(CAUSE))
            room = _LINES_PER_EXCEPTION - 1
        elif _DUMP.match(line):
            room = 0
        elif room and not (kept and _ECHO.match(line)) and line != "Task failed with exception":
            kept.append(line)
            room -= 1
    return kept, lines[cut + 1 :]


def _of_output(lines: list[str], was_killed: bool) -> list[str]:
    """The last lines that report an error, or else the very last. A killed process had no last word."""
    starts = [place for place, line in enumerate(lines) if _NEXT_EXCEPTION.match(line)]
    raised = [lines[place + 1] for place in starts if place + 1 < len(lines)]
    if raised := [line for line in raised if not _NEXT_EXCEPTION.match(line)]:
        return raised[-_OUTPUT_LINES:]
    found: dict[tuple[str, ...], str] = {}
    explains = False
    for line in lines:
        is_error = not _ROUTINE.search(line) and bool(ERROR_WORD.search(line) or codes_in(line) - {"0"})
        # Tools such as dbt give the cause on an indented line after the error.
        if (is_error or (explains and line.startswith((" ", "\t")))) and not _ECHO.match(line):
            key = (*steady_words(line), *sorted(codes_in(line)))
            found.pop(key, None)
            found[key] = line
        explains = is_error
    return list(found.values())[-_OUTPUT_LINES:] or ([] if was_killed else lines[-1:])
