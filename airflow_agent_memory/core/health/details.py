"""Finds the numbers, codes and names that one wording has and another lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_agent_memory.core.health.words import GENERIC, GRAMMAR, PLAIN, Word, read_words

_MOST_LISTED = 20

# A common word is a name inside a sentence, as in "the Data team". So is "Will" before a verb.
_CAPITALISED_INSIDE = re.compile(r"(?<=[\w,] )[A-Z]\w+|\b(?:Will|May)(?= \w+s\b|'s)")


def dropped_details(sources: Sequence[str], result: str) -> list[str]:
    """
    What a merge loses, as its sources spell it. "2 am" for "02:00" is no loss.

    It errs towards listing: a capitalised word that opens a sentence may be a name, so it counts as one.
    """
    has_negation = any(word.negates for word in read_words(result))
    return _missing(sources, [result], any_capital=True, negations=not has_negation)


def says_as_much(text: str, others: Sequence[str]) -> bool:
    """Whether a note can stand for its duplicates: it has their details, and none adds a remark to it."""

    def length(one: str) -> int:
        return sum(word.kind not in (GENERIC, GRAMMAR) for word in read_words(one))

    return not dropped_details(others, text) and max(map(length, others)) <= length(text) + 1


def is_rewording(text: str, sources: Sequence[str]) -> bool:
    """Whether a text has any of its sources' words. A small model may answer with just "true"."""
    terms = {word.term for word in read_words(text) if word.kind != GRAMMAR}
    return any(word.term in terms for source in sources for word in read_words(source))


def invented_details(sources: Sequence[str], result: str) -> list[str]:
    """The numbers, codes and names of a merge that none of its sources has."""
    return _missing([result], sources, any_capital=False, negations=False)


def _missing(texts: Sequence[str], others: Sequence[str], *, any_capital: bool, negations: bool) -> list[str]:
    present = {word.term for other in others for word in read_words(other)}
    found: dict[str, str] = {}
    for text in texts:
        capitalised = {word.lower() for word in re.findall(r"\w+", text) if any_capital and word[0].isupper()}
        inside = {word.lower() for word in _CAPITALISED_INSIDE.findall(text) if any_capital}
        for word in read_words(text):
            is_name = word.text in (capitalised if word.kind == PLAIN else inside)
            is_detail = is_name or word.kind not in (PLAIN, GENERIC, GRAMMAR)
            if word.term not in found and (
                (is_detail and word.term not in present) or (negations and word.negates)
            ):
                found[word.term] = _spelling(word, text)
                if len(found) == _MOST_LISTED:
                    return list(found.values())
    return list(found.values())


def _spelling(word: Word, text: str) -> str:
    match = re.search(rf"(?<!\w){re.escape(word.text)}(?!\w)", text, re.IGNORECASE)
    return match[0] if match else word.text
