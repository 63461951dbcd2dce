"""A query as weighted terms. Queries are often task logs, in which a few words matter and most do not."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from airflow_agent_memory.core.search.tokens import ENGLISH, pairs, split_words, word_terms

# Only the start and the end of a longer query are used.
_MOST_CHARACTERS = 64_000

_ROUTINE_WEIGHT = 0.15
_FAILURE_WEIGHT = 1.25
# The first line of a longer text is its subject. A whole sentence there is as often an instruction.
_TITLE_BONUS = 2.0
_SENTENCE_BONUS = 1.0
_LONGEST_SUBJECT = 300
_NAME_WEIGHT = 4.0
_CHARACTER_WEIGHT = 0.3
# A shorter run of Chinese or Japanese is taken to be a word, which its characters alone do not match.
_SHORTEST_SENTENCE = 5
_LONGEST_CACHED = 150

# It starts at the colon, which a search finds several times faster than a digit.
_TIME_AFTER_HOUR = re.compile(r":(?<=\d\d:)\d\d:\d\d[\d.,:+Z]*")
_FRAME = re.compile(r'\s*(?:File "[^"]*", line \d|at [\w$.<>/]+ ?\(|Traceback \(most recent call last\):$)')
_LOG_LEVEL = re.compile(r"INFO|DEBUG|TRACE|\[info|\[debug")
_LOG_START = re.compile(r"\W{0,3}\d{4}-\d\d-\d\d")
_AIRFLOW_BOILERPLATE = re.compile("task failed with exception|on_failure_callback|marking task as")
# ORA-01555, SQL0911N, 40P01 or 0x80070005.
_ERROR_CODE = re.compile(r"(?=.*[A-Z])(?:[-_A-Z]*\d){3}[-_A-Z\d]*|0x[\dA-Fa-f]{4,8}")
_ERROR_NUMBER = re.compile(r"(?:error|errno|code|sqlstate)\W{1,4}(\d{3,6})\b(?![-.]\d)")
# On the line of a failure, these name it too: SlowDown, ECONNREFUSED, CERTIFICATE_VERIFY_FAILED.
_ERROR_NAME = re.compile(r"[A-Z]\w*[a-z][A-Z]\w+|[A-Z][A-Z_]{7,}")


@dataclass(frozen=True)
class Query:
    """
    :param weights: The weight of each term.
    :param codes: The terms that are error codes.
    """

    weights: dict[str, float]
    codes: frozenset[str]


def parse_query(text: str, language: str = ENGLISH) -> Query:
    lines = _sort_lines(text)
    routine, plain, failures, subject = (
        _read(part, language) for part in (lines.routine, lines.plain, lines.failures, lines.subject)
    )
    weights: dict[str, float] = {}
    # A term that occurs in several kinds of line keeps the last, highest weight.
    for part, weight in ((routine, _ROUTINE_WEIGHT), (plain, 1.0), (failures, _FAILURE_WEIGHT)):
        weights |= dict.fromkeys(part.characters, weight * _CHARACTER_WEIGHT)
        weights |= dict.fromkeys(part.terms, weight)
    # A one-line query for an unknown code should find nothing, not every other code of that product.
    if lines.is_long:
        for prefix in plain.prefixes + failures.prefixes:
            weights.setdefault(prefix, 1.0)
    weights |= dict.fromkeys(failures.names, _NAME_WEIGHT)
    for term, count in Counter(plain.terms + failures.terms).items():
        weights[term] *= 1 + math.log(count)
    bonus = _SENTENCE_BONUS if lines.subject.endswith((".", "?", "!", "\u3002", "\uff1f")) else _TITLE_BONUS
    for term in {*subject.terms, *subject.prefixes}:
        weights[term] += bonus
    numbers = _ERROR_NUMBER.findall(f"{lines.failures}\n{lines.plain}".lower())
    return Query(weights, frozenset(routine.codes + plain.codes + failures.codes + numbers))


def gist_of(text: str) -> str:
    """For an embedding model, which reads only the start: subject and failures first, no routine lines."""
    lines = _sort_lines(text)
    ordered = f"{lines.subject}\n{lines.failures}\n{lines.plain}".splitlines()
    return "\n".join(dict.fromkeys(filter(None, ordered))) or text


class _Reading(NamedTuple):
    terms: list[str]
    #: Of a sentence in an unspaced script.
    characters: list[str]
    codes: list[str]
    #: The ``ORA`` of ``ORA-01555``.
    prefixes: list[str]
    names: list[str]


_NOTHING = _Reading([], [], [], [], [])


def _read(text: str, language: str) -> _Reading:
    if not text:
        return _NOTHING
    whole = _Reading([], [], [], [], [])
    for piece in text.split():
        terms, rest = (_read_short_piece if len(piece) <= _LONGEST_CACHED else _read_piece)(piece, language)
        if rest is None:
            whole.terms.extend(terms)
        else:
            for found, more in zip(whole, rest, strict=True):
                found += more
    return whole


def _read_piece(text: str, language: str) -> tuple[list[str], _Reading | None]:
    """The terms of a piece of text between spaces, and its whole reading if there is more to it."""
    words, runs = split_words(text, language)
    piece = _Reading([], [], [], [], [])
    for run in runs:
        piece.terms.extend(pairs(run) or [run])
        if len(run) >= _SHORTEST_SENTENCE:
            piece.characters.extend(run)
    for word in words:
        last, prefixes = word.rpartition(".")[2], []
        if _ERROR_CODE.fullmatch(last):
            code, *parts = word_terms(last, language)
            piece.codes.append(code)
            piece.prefixes.extend(prefixes := list(filter(str.isalpha, parts)))
        elif _ERROR_NAME.fullmatch(last):
            piece.names.extend(word_terms(last, language)[:1])
        piece.terms.extend(term for term in dict.fromkeys(word_terms(word, language)) if term not in prefixes)
    return piece.terms, piece if any(piece[1:]) else None


_read_short_piece = lru_cache(maxsize=4096)(_read_piece)


class _Lines(NamedTuple):
    #: The distinct words of stack frames and progress messages.
    routine: str
    plain: str
    failures: str
    #: It is also among ``plain`` or ``failures``.
    subject: str
    is_long: bool


def _sort_lines(text: str) -> _Lines:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}\n{text[-_MOST_CHARACTERS // 2 :]}"
    return _sorted_lines(text)


# A search sorts its query twice in a row: for the embedding, then for the words.
@lru_cache(maxsize=1)
def _sorted_lines(text: str) -> _Lines:
    routine: list[str] = []
    plain: list[str] = []
    failures: list[str] = []
    in_frame = False
    lines = list(filter(str.strip, _without_times(text).splitlines()))
    for line in lines:
        in_frame = (in_frame and line.startswith("    ")) or bool(_FRAME.match(line))
        lower = line.lower()
        if in_frame:
            routine.append(line)
        elif "error" in lower or "exception" in lower or "fail" in lower or "fatal" in lower:
            (routine if _AIRFLOW_BOILERPLATE.search(lower) else failures).append(line)
        else:
            (routine if _LOG_LEVEL.search(line) else plain).append(line)
    # A line that ends in a colon introduces the text, as in "Triage this report:".
    first = next((line for line in lines[:-1][:2] if not line.rstrip().endswith(":")), "")
    is_subject = len(first) <= _LONGEST_SUBJECT and first not in routine and not _LOG_START.match(first)
    return _Lines(
        " ".join(dict.fromkeys(" ".join(routine).split())),
        "\n".join(plain),
        "\n".join(failures),
        first.rstrip() if is_subject else "",
        len(lines) > 1,
    )


def _without_times(text: str) -> str:
    *ending_in_an_hour, last = _TIME_AFTER_HOUR.split(text)
    return " ".join([*(piece[:-2].removesuffix("T") for piece in ending_in_an_hour), last])
