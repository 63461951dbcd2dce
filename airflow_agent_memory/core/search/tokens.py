"""Text to search terms: stems, identifiers whole and by parts, and character pairs for unspaced scripts."""

from __future__ import annotations

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from airflow_agent_memory.core.phrases import UNSPACED

ENGLISH = "english"

STOP_WORDS = frozenset(
    """
    a about all also am an and any are aren as at be because been being both but by can could couldn did didn
    do does doesn doing don each for from had hadn has hasn have haven having he her here hers herself him
    himself his how i if in into is isn it its itself just me might more most much must my myself no nor not
    of on or other our ours ourselves shall she should shouldn so some such than that the their theirs them
    themselves then there these they this those to too us very was wasn we were weren what when where which
    while who whom whose why will with would wouldn you your yours yourself yourselves
    """.split()  # noqa: SIM905
)

# Forms that a stemmer cannot bring back to their word.
_IRREGULAR = {
    form: forms.split()[0]
    for forms in """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drive drove driven,
    eat ate eaten, feel felt, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go goes went gone, grow grew grown, hear heard, hide hid hidden,
    hold held, index indices, keep kept, know knew known, lose lost, make made, meet met,
    overwrite overwrote overwritten, pay paid, rebuild rebuilt, rerun reran, rewrite rewrote rewritten,
    run ran, say said, see saw seen, sell sold, send sent, speak spoke spoken, spend spent, take took taken,
    teach taught, tell told, think thought, throw threw thrown, win won, write wrote written
    """.split(",")  # noqa: SIM905
    for form in forms.split()[1:]
}

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# ``\w`` leaves out the vowel signs of Indic scripts. The bounds keep a blob from filling the cache.
_LONGEST_WORD = 80
_WORD_PATTERN = (
    r"({letter}{{1,{most}}}(?:[-.]{letter}{{1,{most}}}){{0,7}})(?:['\u2019](?:s|t|d|m|ll|re|ve)\b)?"
)
_ASCII_WORD = re.compile(_WORD_PATTERN.format(letter=r"\w", most=_LONGEST_WORD), re.ASCII)
_WORD = re.compile(_WORD_PATTERN.format(letter=r"[\w\u0900-\u0963\u0966-\u0dff]", most=_LONGEST_WORD))
_ACCENTS = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u064b-\u065f\u200b-\u200d\u2060\ufeff]")
_PLAIN_LETTERS = dict(
    zip(
        "øØłŁđĐ\u0131æÆœŒ\u2010",
        ["o", "O", "l", "L", "d", "D", "i", "ae", "Ae", "oe", "Oe", "-"],
        strict=True,
    )
)
_SPECIAL_LETTER = re.compile(f"[{''.join(_PLAIN_LETTERS)}]")
_PART_BOUNDARY = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
_WORD_AND_NUMBER = re.compile(r"([a-z]{2,})(\d+)|(\d+)([a-z]{2,})")

_local = threading.local()


def terms(text: str, language: str = ENGLISH) -> list[str]:
    """Every term of a text, with repeats. ``language`` names a Snowball stemmer."""
    # Ids and counts are most of a large memory's distinct words, and need none of the steps below.
    if number := as_number(text):
        return [number]
    words, runs = split_words(text, language)
    found = [term for word in words for term in word_terms(word, language)]
    for run in runs:
        found += run
        found += pairs(run)
    return found


def as_number(text: str) -> str | None:
    """The only term of a text that is just a number."""
    number = text.rstrip(".,")
    return number if number.isdigit() and len(number) <= _LONGEST_WORD and number.isascii() else None


def split_words(text: str, language: str = ENGLISH) -> tuple[list[str], list[str]]:
    """The words, in their own case, and the runs of unspaced script."""
    if text.isascii():
        return _ASCII_WORD.findall(text), []
    # The stemmers of other languages need the accents.
    text = _unaccented(text) if language == ENGLISH else _ACCENTS.sub("", _composed(text))
    runs = _UNSPACED_RUN.findall(text)
    return _WORD.findall(_UNSPACED_RUN.sub(" ", text) if runs else text), runs


def _composed(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2010", "-")


def _unaccented(text: str) -> str:
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _SPECIAL_LETTER.sub(lambda letter: _PLAIN_LETTERS[letter[0]], text)


def pairs(run: str) -> list[str]:
    return list(map(str.__add__, run, run[1:]))


def word_terms(word: str, language: str = ENGLISH) -> tuple[str, ...]:
    """The whole word, then its parts: ``dw.stg_orders`` is also ``stg_orders``, ``stg`` and ``order``."""
    # Numbers seldom repeat, so they stay out of the cache.
    return (word,) if word.isdigit() else _word_terms(word, language)


@lru_cache(maxsize=32_768)
def _word_terms(word: str, language: str) -> tuple[str, ...]:
    stems = _stems(word, language)
    if language == ENGLISH or word.isascii():
        return stems
    # A word that is typed without its accents may have another stem, so keep both.
    return tuple(dict.fromkeys([*map(_unaccented, stems), *_stems(_unaccented(word), language)]))


def _stems(word: str, language: str) -> tuple[str, ...]:
    if "." in word:
        return (word.casefold(), *(term for part in word.split(".") for term in word_terms(part, language)))
    parts = [part.casefold() for part in _PART_BOUNDARY.split(word) if part]
    if len(parts) == 1 and (match := _WORD_AND_NUMBER.fullmatch(parts[0])):
        parts = [part for part in match.groups() if part]
    if len(parts) == 1 and len(word) > 1 and word.isupper():
        return (_stem(parts[0], language),)  # US and IT are not stop words.
    whole = ["".join(parts)] if len(parts) > 1 else []
    return tuple(_stem(part, language) for part in whole + [part for part in parts if part not in STOP_WORDS])


def _stem(word: str, language: str) -> str:
    if language == ENGLISH:
        if not word.isalpha():
            return word
        word = _IRREGULAR.get(word, word)
    elif any(map(str.isdigit, word)):  # Not isalpha(), which is false for Indic vowel signs.
        return word
    if not hasattr(_local, language):
        setattr(_local, language, Stemmer.Stemmer(language, 0))  # One must not be shared between threads.
    return str(getattr(_local, language).stemWord(word)) or word
