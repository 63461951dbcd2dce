"""A query as weighted terms. Queries are often task logs, in which a few words matter and most do not."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from airflow_agent_memory.core.search.tokens import pairs, split_words, word_terms

# Only the start and the end of a longer query are used.
_MOST_CHARACTERS = 64_000

_ROUTINE_WEIGHT = 0.15
_FAILURE_WEIGHT = 2.0
_NAME_WEIGHT = 4.0
_CHARACTER_WEIGHT = 0.3
# A shorter run of Chinese or Japanese is taken to be a word, which its characters alone do not match.
_SHORTEST_SENTENCE = 5

# It starts at the colon, which a search finds several times faster than a digit.
_TIME_AFTER_HOUR = re.compile(r":(?<=\d\d:)\d\d:\d\d[\d.,:+Z]*")
_FRAME = re.compile(r'\s*(?:File "[^"]*", line \d|at [\w$.<>/]+ ?\(|Traceback \(most recent call last\):$)')
_LOG_LEVEL = re.compile(r"INFO|DEBUG|TRACE|\[info|\[debug")
_FAILURE_WORD = re.compile("error|exception|fatal|fail")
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


def parse_query(text: str) -> Query:
    routine, plain, failures = _sort_lines(text)
    weights: dict[str, float] = {}
    codes = set(_ERROR_NUMBER.findall("\n".join(failures + plain).lower()))
    # A term that occurs in several kinds of line keeps the last, highest weight.
    for lines, weight in ((routine, _ROUTINE_WEIGHT), (plain, 1.0), (failures, _FAILURE_WEIGHT)):
        if not lines:
            continue
        words, runs = split_words("\n".join(lines))
        characters = chain.from_iterable(run for run in runs if len(run) >= _SHORTEST_SENTENCE)
        weights |= dict.fromkeys(characters, weight * _CHARACTER_WEIGHT)
        weights |= dict.fromkeys(chain.from_iterable(pairs(run) or [run] for run in runs), weight)
        found = list(map(_read_word, dict.fromkeys(words)))
        weights |= dict.fromkeys([term for word in found for term in word.terms], weight)
        codes.update([word.code for word in found if word.code])
        if lines is failures:
            weights |= {word.name: _NAME_WEIGHT for word in found if word.name}
    return Query(weights, frozenset(codes))


def gist_of(text: str) -> str:
    """The text without the routine lines of a log, for an embedding model."""
    _, plain, failures = _sort_lines(text)
    return "\n".join(failures + plain).strip() or text


class _Word(NamedTuple):
    terms: tuple[str, ...]
    code: str = ""
    name: str = ""


@lru_cache(maxsize=4096)
def _read_word(word: str) -> _Word:
    last = word.rpartition(".")[2]
    if _ERROR_CODE.fullmatch(last):
        code, *parts = word_terms(last)
        # Its prefix would match every other code of that product.
        prefixes = set(filter(str.isalpha, parts))
        return _Word(tuple(term for term in word_terms(word) if term not in prefixes), code=code)
    return _Word(word_terms(word), name=word_terms(last)[0] if _ERROR_NAME.fullmatch(last) else "")


def _sort_lines(text: str) -> tuple[list[str], list[str], list[str]]:
    """Stack frames and progress messages, other lines, and lines that report a failure."""
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}\n{text[-_MOST_CHARACTERS // 2 :]}"
    routine: list[str] = []
    plain: list[str] = []
    failures: list[str] = []
    in_frame = False
    for line in _without_times(text).splitlines():
        in_frame = bool(_FRAME.match(line)) or (in_frame and line.startswith("    "))
        lower = line.lower()
        if in_frame:
            routine.append(line)
        elif _FAILURE_WORD.search(lower):
            (routine if _AIRFLOW_BOILERPLATE.search(lower) else failures).append(line)
        else:
            (routine if _LOG_LEVEL.search(line) else plain).append(line)
    return routine, plain, failures


def _without_times(text: str) -> str:
    *ending_in_an_hour, last = _TIME_AFTER_HOUR.split(text)
    return " ".join([*(piece[:-2].removesuffix("T") for piece in ending_in_an_hour), last])
