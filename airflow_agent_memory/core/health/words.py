"""Splits a note into words, and says what each one is by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from airflow_agent_memory.core.health import quantities, vocabulary
from airflow_agent_memory.core.search.tokens import ENGLISH, pairs, split_words, word_terms
from airflow_agent_memory.core.text import case_sensitive_parts, with_straight_quotes

#: Kinds of word, besides those of ``quantities.KINDS`` and ``vocabulary.CHOICES``.
PLAIN, GENERIC, NAME, GRAMMAR = "plain", "generic", "name", "grammar"

_PIECE = re.compile(
    r"""`[^`\n]{1,200}`|"[^"\n]{1,40}"|[$€£]?\d{1,3}(?:,\d{3})+[\w.%]*(?<!\.)"""
    r"|(?:(?<![\w-])--?|[#@$€£/~%.])?\w(?:[\w@./:+%'=*-]*[\w%/*])?[+#€]*"
    r"|[.,;:!?()=%<>\u2013\u2014]|(?<= )-(?= )"
)
_CONTRACTION = re.compile(r"\b(?:(can)(?:'t|not)|(wo)n't|(\w+)n't)\b", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?<=\w)=(?=\w)|(?<=\d:\d\d)-(?=\d)")
_QUOTED_ASSIGNMENT = re.compile(r"`(\w+=\w+)`")
_RATE = re.compile(r"(?<= )([a-z]+)/(?=(?:second|sec|minute|min|hour|day|week|month)\b)")
_COMPOUND = re.compile(r"(?:[^\W\d_]+|\d+)(?:-[^\W\d_]+)+")
_EMPHASIS = re.compile(r"(?<![\w*/])(\*{1,3})(\w[^*\n]{0,200})(?<! )\1(?![\w*])")
_FREQUENCIES = {"3600 duration": "hourly", "86400 duration": "daily", "604800 duration": "weekly"}
_SIGNS = {"<": "below", ">": "above", "under": "below", "over": "above"}
_PHRASE_STARTS = frozenset(phrase[:2] for phrase in vocabulary.PHRASES)
_LONGEST_PHRASE = max(map(len, vocabulary.PHRASES))
_MEANINGFUL_PREPOSITIONS = ("before", "after", "above", "below", "until")
_GRAMMAR_WORDS = (
    vocabulary.AUXILIARIES
    | vocabulary.DETERMINERS
    | vocabulary.PREPOSITIONS
    | vocabulary.CONDITIONS
    | vocabulary.EXPLANATIONS
    | vocabulary.FILLERS
    | vocabulary.CHANGE_VERBS
    | {"instead"}
).difference(_MEANINGFUL_PREPOSITIONS, ("unless", "except"))


class Word(NamedTuple):
    #: In lower case, as it was written.
    text: str
    #: Equal for words that mean the same.
    term: str
    kind: str
    negates: bool = False
    is_possessive: bool = False


def _stem(word: str) -> str:
    return next(iter(word_terms(word)), word)


_SYNONYMS = {_stem(word): _stem(group[0]) for group in vocabulary.SYNONYMS for word in group}
_OPPOSITES = {_stem(word): _stem(group[0]) for group in vocabulary.OPPOSITES for word in group[1:]}
_NO_OPPOSITES = ("close", "closes", "closing", "detail", "details")
# Not by stem: "hourly" is not "hour", nor "evening" "even".
_CHOICES = {
    word + ending: (group.split()[0], kind)
    for ending in ("ed", "s", "")  # The last wins: "seconds" is a unit, and no plural of a rank.
    for kind, groups in vocabulary.CHOICES.items()
    for group in groups.split(",")
    for word in group.split()
    if word + ending not in ("lasts", "lasted", "ups")
}


def term_of(word: str) -> str:
    term = _stem(word)
    return _SYNONYMS.get(term, term)


_GENERIC = frozenset(map(term_of, vocabulary.GENERIC))


def read_words(text: str, language: str = ENGLISH) -> list[Word]:
    """Punctuation counts as words, of the kind ``GRAMMAR``."""
    pieces = _with_phrases(list(_pieces(text)))
    lower = [piece.lower() for piece in pieces]
    words: list[Word] = []
    at = 0
    while at < len(pieces):
        previous = lower[at - 1] if at else "."
        if quantities.may_start(lower[at]) and (quantity := quantities.read(lower[at : at + 6], previous)):
            word = Word(lower[at], quantity.value, quantity.kind)
            if quantity.kind == "duration" and previous == "after":
                words.pop()  # "Expires after 2 hours" gives a value, and no order of events.
            elif quantity.kind == "duration" and previous in ("every", "each"):
                word = Word(word.text, _FREQUENCIES.get(word.term, word.term), "frequency")
            elif quantity.kind == "duration" and previous == "last" and lower[at - 2].endswith("s"):
                words.pop()  # "Trials last 14 days."
            words.append(word)
            at += quantity.length
        elif pieces[at] == "May" and previous in vocabulary.PREPOSITIONS:
            words.append(Word("may", "may", "month"))
            at += 1
        else:
            is_off = lower[at] == "off" and (previous in vocabulary.COPULAS or previous == "stay")
            is_down = lower[at] == "down" and previous in vocabulary.COPULAS
            piece = "disabled" if is_off else "unavailable" if is_down else pieces[at]
            words.append(_word(piece, previous in ".!?:", language))
            at += 1
    return words


def _pieces(text: str) -> Iterator[str]:
    if text.isupper() and text.count(" ") > 2:
        text = text.lower()  # Its capitals mark no names.
    is_ascii = text.isascii()
    if not is_ascii:
        text = with_straight_quotes(text)
    if "*" in text:
        text = _EMPHASIS.sub(r"\2", text)
    if "'t" in text or "annot" in text:
        text = _CONTRACTION.sub(lambda match: f"{match[1] or match[3] or 'will'} not", text)
    if "`" in text:
        text = _QUOTED_ASSIGNMENT.sub(r"\1", text)
    if "/" in text:
        text = _RATE.sub(r"\1 per ", text)
    for piece in _PIECE.findall(_ASSIGNMENT.sub(r" \g<0> ", text)):
        if not is_ascii and (runs := split_words(piece)[1]):
            yield from (pair for run in runs for pair in pairs(run) or [run])
            yield from _PIECE.findall(re.sub("|".join(runs), " ", piece))
        elif "-" in piece and _COMPOUND.fullmatch(piece):
            yield from piece.split("-")
        else:
            yield piece


def _with_phrases(pieces: list[str]) -> list[str]:
    lower = [piece.lower() for piece in pieces]
    if _PHRASE_STARTS.isdisjoint(zip(lower, lower[1:], strict=False)):  # noqa: RUF007
        return pieces
    result, at = [], 0
    while at < len(pieces):
        candidates = (tuple(lower[at : at + length]) for length in range(_LONGEST_PHRASE, 1, -1))
        phrase = next((one for one in candidates if one in vocabulary.PHRASES), None)
        result.append(pieces[at] if phrase is None else vocabulary.PHRASES[phrase])
        at += len(phrase) if phrase else 1
    return list(filter(None, result))


@lru_cache(maxsize=16_384)
def _word(piece: str, starts_sentence: bool, language: str) -> Word:
    is_quoted = len(piece) > 2 and piece[0] in '`"'
    bare = piece[1:-1] if is_quoted else piece.removesuffix("'s")
    is_possessive = not is_quoted and bare != piece
    text = _SIGNS.get(bare.lower(), bare.lower())
    if text in _CHOICES and not is_possessive:
        return Word(text, *_CHOICES[text])
    if is_quoted and (quantity := quantities.read([text], "")):
        return Word(text, quantity.value, quantity.kind)
    if not text.replace("'", "").isalpha() and (is_quoted or any(map(str.isalnum, text))):
        keeps_case = "%" in bare or bare.startswith("-") or ("/" in bare and case_sensitive_parts(bare))
        return Word(text, bare if keeps_case else text, NAME, False, is_possessive)
    if text in vocabulary.NEGATIONS or text in vocabulary.NEGATED_FILLERS:
        return Word(text, text, GRAMMAR, negates=True)
    # A lone capital is a label, as in "plan A". "US" and "Will" are no function words.
    is_name = is_quoted or (not starts_sentence and bare[:1].isupper() and bare != "I")
    is_title = text in vocabulary.TITLES
    stems = word_terms(text, language)
    if not text[:1].isalpha() or is_title or (not is_name and (text in _GRAMMAR_WORDS or not stems)):
        return Word(text, text, GRAMMAR)
    term = stems[0] if stems else text
    opposite = (
        None if text in _NO_OPPOSITES else _OPPOSITES.get(term) or _OPPOSITES.get(_SYNONYMS.get(term, ""))
    )
    negates, term = opposite is not None, _SYNONYMS.get(opposite or term, opposite or term)
    if term in _GENERIC and not is_quoted:
        return Word(text, term, GENERIC, False, is_possessive)
    is_name = is_name or (is_possessive and bare[0].isupper()) or bare[1:] != bare[1:].lower()
    return Word(text, term, NAME if is_name else PLAIN, negates, is_possessive)
