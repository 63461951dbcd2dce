"""Finds the numbers, codes and names that one wording has and another lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_agent_memory.core.health.words import GENERIC, GRAMMAR, PLAIN, Word, read_words

MOST_LISTED = 20


def dropped_details(sources: Sequence[str], result: str) -> list[str]:
    """
    What a merge loses, as its sources spell it. "2 am" for "02:00" is no loss.

    It errs towards listing: a capitalised word that opens a sentence may be a name, so it counts as one.
    """
    has_negation = any(word.negates for word in read_words(result))
    return _missing(sources, [result], any_capital=True, negations=not has_negation)


def invented_details(sources: Sequence[str], result: str) -> list[str]:
    """The numbers, codes and names of a merge that none of its sources has."""
    return _missing([result], sources, any_capital=False, negations=False)


def _missing(texts: Sequence[str], others: Sequence[str], *, any_capital: bool, negations: bool) -> list[str]:
    present = {word.term for other in others for word in read_words(other)}
    found: dict[str, str] = {}
    for text in texts:
        capitalised = {word.lower() for word in re.findall(r"\w+", text) if any_capital and word[0].isupper()}
        for word in read_words(text):
            is_name = word.kind == PLAIN and word.text in capitalised
            is_detail = is_name or word.kind not in (PLAIN, GENERIC, GRAMMAR)
            if word.term not in found and (
                (is_detail and word.term not in present) or (negations and word.negates)
            ):
                found[word.term] = _spelling(word, text)
                if len(found) == MOST_LISTED:
                    return list(found.values())
    return list(found.values())


def _spelling(word: Word, text: str) -> str:
    match = re.search(rf"(?<!\w){re.escape(word.text)}(?!\w)", text, re.IGNORECASE)
    return match[0] if match else word.text
