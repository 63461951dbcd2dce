"""Finds the sentences of a source that a model's quote points at."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from airflow_agent_memory.core.lessons import cues
from airflow_agent_memory.core.notes.note import MAX_QUOTE_LENGTH
from airflow_agent_memory.core.search.tokens import terms

LONGEST_SENTENCE = 400
NUMBER = re.compile(r"\d+(?:[.:]\d+)*")

_MOST_SENTENCES = 4
# A model that misquotes still points at a sentence, if that has this many of its terms, and this share.
_LEAST_LOOSE_TERMS = 3
_LEAST_LOOSE_SHARE = 0.7
_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])(?<!\b\w\.\w\.)|(?<=[.!?]\"))\s+(?![a-z])|(?<=[\u3002\uff01\uff1f])"
    # Some people type in lower case. An abbreviation is short.
    r"|(?<=[\w\"]{4}[.?])(?<!approx\.)(?<!incl\.)(?<!excl\.)\s+"
)


class Sentence(NamedTuple):
    text: str
    line: int
    #: Whether a program wrote it, as a log line or an exception.
    is_printed: bool
    terms: frozenset[str]


@dataclass(frozen=True)
class Source:
    """Text that can be quoted: the prompt, one tool's result, or a person's feedback."""

    kind: Literal["prompt", "tool", "person"]
    text: str

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [
            Sentence(piece, number, is_printed, frozenset(terms(piece)))
            for number, line in enumerate(self.text.splitlines())
            for is_printed in [cues.is_printed(line[:LONGEST_SENTENCE])]
            for sentence in _SENTENCE_END.split(line)
            for piece in textwrap.wrap(sentence.strip(), LONGEST_SENTENCE, expand_tabs=False)
        ]


@dataclass(frozen=True)
class Quote:
    """Whole sentences of one source: a part without its "not" or "only if" would say something else."""

    source: Source
    start: int
    end: int

    @property
    def sentences(self) -> list[str]:
        return [sentence.text for sentence in self.source.sentences[self.start : self.end]]

    @property
    def prose(self) -> list[str]:
        """The sentences that a person may have written."""
        return [one.text for one in self.source.sentences[self.start : self.end] if not one.is_printed]

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(one.terms for one in self.source.sentences[self.start : self.end]))

    @property
    def fits(self) -> bool:
        return len(self.text) <= MAX_QUOTE_LENGTH


def find_quote(copied: str, sources: Sequence[Source], least_terms: int = 2) -> Quote | None:
    """The fewest sentences that hold all search terms of ``copied``, or else the one that holds most."""
    wanted = set(terms(copied))
    if len(wanted) < least_terms:
        return None
    for size in range(1, _MOST_SENTENCES + 1):
        for quote in _runs(sources, size):
            if wanted <= quote.terms and quote.fits:
                return quote
    closest = max(_runs(sources, 1), key=lambda quote: len(wanted & quote.terms), default=None)
    enough = max(_LEAST_LOOSE_TERMS, _LEAST_LOOSE_SHARE * len(wanted))
    if closest is None or len(wanted & closest.terms) < enough:
        return None
    return closest if set(NUMBER.findall(copied)) <= set(NUMBER.findall(closest.text)) else None


def _runs(sources: Sequence[Source], size: int) -> Iterator[Quote]:
    for source in sources:
        for end in range(size, len(source.sentences) + 1):
            yield Quote(source, end - size, end)


def share_in(note: str, text: str) -> float:
    """The share of a note's terms that the text has too."""
    own = set(terms(note))
    return len(own & set(terms(text))) / len(own) if own else 0.0


def clipped(sources: Sequence[Source], most: int) -> list[Source]:
    """The sources within ``most`` characters together. A long one keeps its start and its end."""
    kept: dict[int, Source] = {}
    for done, (place, source) in enumerate(sorted(enumerate(sources), key=lambda pair: len(pair[1].text))):
        room, text = most // (len(sources) - done), source.text
        if len(text) > room:
            # A log ends with its error and what was done about it.
            text = f"{text[: room // 3]}\n[...]\n{text[len(text) - room * 2 // 3 + 7 :]}"
        kept[place] = Source(source.kind, text)
        most -= len(text)
    return [kept[place] for place in sorted(kept)]
