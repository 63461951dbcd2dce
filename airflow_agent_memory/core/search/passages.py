"""Ranked search of files, passage by passage."""

from __future__ import annotations

import heapq
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import PurePosixPath

from airflow_agent_memory.core.search.tokens import terms

_PASSAGE_LENGTH = 1200
_MOST_RANKED = 1000
_MOST_NEEDLES = 48
# In other files, a line that starts with # is a comment.
_PROSE_SUFFIXES = ("", ".md", ".markdown", ".mdx", ".txt")
_HEADING_OR_FENCE = re.compile(
    r"^\ufeff? {0,3}(?:(?P<fence>`{3,}+(?!.*`)|~{3,}+)|(?P<marks>#{1,6})[ \t]).*+"
    r"|^\w.*+\n(?P<rule>==++|--++)\r?$",
    re.MULTILINE,
)
_LONGEST_HEADING = 200
# A file has at most this many sections, and one more for every so many characters.
_SECTIONS = 100
_CHARACTERS_TO_A_SECTION = 50
_ACCENTS = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True, slots=True)
class Passage:
    path: str
    #: The number of its first line, from 1.
    line: int
    text: str


#: A passage, and what else it is found by: its file's path and the headings above it.
Candidate = tuple[Passage, str]


def split(path: str, text: str) -> Iterator[Candidate]:
    """
    A passage for each section. A long section is cut at a paragraph, a line or a word where it can be.

    A file with no text has one passage.
    """
    is_prose = PurePosixPath(path).suffix.lower() in _PROSE_SUFFIXES
    sections = islice(_sections(text), _SECTIONS + len(text) // _CHARACTERS_TO_A_SECTION) if is_prose else ()
    starts = {0: ""} | dict(sections)
    line = 1
    for start, stop in pairwise([*starts, len(text)]):
        label = f"{path}\n{starts[start]}"
        for part in _cut(text, start, stop):
            yield Passage(path, line, part), label
            line += part.count("\n")


def _sections(text: str) -> Iterator[tuple[int, str]]:
    """Where each section starts, and its headings. A heading with no body starts the next one's section."""
    titles: dict[int, str] = {}
    fence, start, heading_end = "", 0, 0
    for match in _HEADING_OR_FENCE.finditer(text):
        if fence:
            fence = "" if (match["fence"] or "").startswith(fence) else fence
        elif match["fence"]:
            fence = match["fence"]
        else:
            level = len(match["marks"]) if match["marks"] else 1 if match["rule"][0] == "=" else 2
            titles = {above: title for above, title in titles.items() if above < level}
            titles[level] = match[0][:_LONGEST_HEADING]
            if text[heading_end : match.start()].strip():
                start = match.start()
            heading_end = match.end()
            yield start, "\n".join(titles.values())


def _cut(text: str, start: int, stop: int) -> Iterator[str]:
    while (end := start + _PASSAGE_LENGTH) < stop:
        breaks = (text.rfind(mark, start + _PASSAGE_LENGTH // 2, end) for mark in ("\n\n", "\n", " ", ","))
        end = next((place + 1 for place in breaks if place >= 0), end)
        yield text[start:end]
        start = end
    yield text[start:stop]


def rank(
    candidates: Sequence[Candidate], query: str, language: str, order: Callable[[list[str]], list[int]]
) -> list[Passage]:
    """
    The passages that match, best first.

    :param order: Ranks texts for the query, and returns the places of those that match.
    """
    if len(candidates) > _MOST_RANKED:
        candidates = _shortlist(candidates, query, language)
    return [candidates[place][0] for place in order(list(map(_text_of, candidates)))]


def _text_of(candidate: Candidate) -> str:
    passage, label = candidate
    return f"{label}\n{passage.text}"


def _shortlist(candidates: Sequence[Candidate], query: str, language: str) -> list[Candidate]:
    """The passages with the query's rarest words. Substring search is far cheaper than indexing."""
    # A stem may end in a letter that its word lacks: "studi" for "study".
    stems = {term[:-1] if len(term) > 3 and term[-1] in "ie" else term for term in terms(query, language)}
    needles = {_fold(word) for word in stems | set(re.findall(r"\w{3,80}", query))}
    folded = [_fold(_text_of(candidate)) for candidate in candidates]
    scores: defaultdict[int, float] = defaultdict(float)
    for needle in sorted(needles, key=lambda needle: (-len(needle), needle))[:_MOST_NEEDLES]:
        places = [place for place, text in enumerate(folded) if needle in text]
        weight = math.log(1 + len(folded) / (1 + len(places))) ** 2
        for place in places:
            scores[place] += weight
    best = heapq.nlargest(_MOST_RANKED, scores, key=scores.__getitem__)
    # Any room that is left goes to passages that only an embedding could find.
    others = islice((place for place in range(len(folded)) if place not in scores), _MOST_RANKED - len(best))
    return [candidates[place] for place in sorted([*best, *others])]


def _fold(text: str) -> str:
    return (text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
