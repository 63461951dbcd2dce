"""Ranked search of files, passage by passage."""

from __future__ import annotations

import heapq
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from airflow_agent_memory.core.search.ranking import rank_texts
from airflow_agent_memory.core.search.tokens import terms

_PASSAGE_LENGTH = 1200
_MOST_RANKED = 1000
_MOST_NEEDLES = 48
_ACCENTS = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True, slots=True)
class Passage:
    path: str
    #: The number of its first line, from 1.
    line: int
    text: str


def split(path: str, text: str) -> Iterator[Passage]:
    """Passages that end at a paragraph, a line or a word where they can. A file with no text has one."""
    start, line = 0, 1
    while True:
        end = start + _PASSAGE_LENGTH
        if end < len(text):
            breaks = (
                text.rfind(mark, start + _PASSAGE_LENGTH // 2, end) for mark in ("\n\n", "\n", " ", ",")
            )
            end = next((place + 1 for place in breaks if place >= 0), end)
        yield Passage(path, line, text[start:end])
        if end >= len(text):
            return
        line += text.count("\n", start, end)
        start = end


def rank(passages: Sequence[Passage], query: str, limit: int) -> list[Passage]:
    """The passages that match by their text or their file's path, best first."""
    if len(passages) > _MOST_RANKED:
        passages = _shortlist(passages, query)
    texts = [f"{passage.path}\n{passage.text}" for passage in passages]
    return [passages[place] for place in rank_texts(texts, query, limit)]


def _shortlist(passages: Sequence[Passage], query: str) -> list[Passage]:
    """The passages with the query's rarest words. Substring search is far cheaper than indexing."""
    # A stem may end in a letter that its word lacks: "studi" for "study".
    stems = {term[:-1] if len(term) > 3 and term[-1] in "ie" else term for term in terms(query)}
    needles = {_fold(word) for word in stems | set(re.findall(r"\w{3,80}", query))}
    folded = [_fold(f"{passage.path}\n{passage.text}") for passage in passages]
    scores: defaultdict[int, float] = defaultdict(float)
    for needle in sorted(needles, key=lambda needle: (-len(needle), needle))[:_MOST_NEEDLES]:
        places = [place for place, text in enumerate(folded) if needle in text]
        weight = math.log(1 + len(folded) / (1 + len(places))) ** 2
        for place in places:
            scores[place] += weight
    return [passages[place] for place in sorted(heapq.nlargest(_MOST_RANKED, scores, key=scores.__getitem__))]


def _fold(text: str) -> str:
    return (text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
