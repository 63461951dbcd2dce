"""
Finding a text as whole words, literally, for purge and erase. Unlike search, it has no stems or stop words.

The process that erases in a workspace database imports this, so only the standard library can be used.
"""

from __future__ import annotations

import html
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import quote, unquote

#: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or particles joined to the word.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
# A wrapped line of a quotation starts with its marker, and a URL's query has a plus for a space.
_SPACE = r"(?:\n(?:[ \t]*>)+|\s|\\{1,4}(?:[nrt]|u00a0|u3000)|%20|\+)+"
_LOOK_ALIKES = ("'\u2018\u2019\u02bc", '"\u201c\u201d', "-\u2010\u2011")
_ESCAPE = re.compile(r"""\\+(?:u([0-9a-fA-F]{4})|([nrt])|(["']))|(?:%[0-9A-Fa-f]{2})+""")
# Room for two characters, each escaped as a surrogate pair in JSON that is itself in JSON.
_WINDOW = 28
_LONGEST_HINT = 100


@dataclass(frozen=True)
class Phrase:
    """
    A text that is found with any spacing and Unicode form, and also where JSON, SQL or a URL escaped it.

    :param within: What must end where the text does. ``words``: a word, so that "Ann" is found in "Ann's"
        and "ann_lee.md", but not in "Anna". ``tokens``: also a name or number of several parts, so that
        "10" is not found in "10,000" or "10-a". ``values``: the whole content, or a string in quotes.
    :param is_common_word: Skip its lower-case form in a sentence, as the verb is for the name "Will".
    :param longer_names: Skip it where it is a part of one of these.
    """

    text: str
    within: Literal["words", "tokens", "values"] = "words"
    match_case: bool = False
    is_common_word: bool = False
    longer_names: Collection[str] = ()

    def may_be_in(self, content: str) -> bool:
        """A check that is many times faster than the pattern, and never misses."""
        return self.hint in folded(content)

    def spans(self, content: str) -> Iterator[tuple[int, int]]:
        if not self.may_be_in(content):
            return
        start = 0
        while match := self.pattern.search(content, start):
            is_found = self._is_whole(content, match) and not self._is_in_longer_name(content, match.start())
            if is_found:
                yield match.span()
            start = match.end() if is_found else match.start() + 1

    def is_in(self, content: str) -> bool:
        return any(self.spans(content))

    def replace(self, content: str, new: str | Callable[[str], str]) -> str:
        parts: list[str] = []
        done = 0
        for start, end in self.spans(content):
            parts += content[done:start], new if isinstance(new, str) else new(content[start:end])
            done = end
        return "".join(parts) + content[done:]

    @cached_property
    def hint(self) -> str:
        """Lower-case ASCII that every spelling of the text contains. It may be empty."""
        runs: list[str] = re.findall(r"[A-Za-z0-9]+", unicodedata.normalize("NFC", self.text))
        return max(runs, key=len, default="")[:_LONGEST_HINT].lower()

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds every spelling, also inside a word."""
        words = unicodedata.normalize("NFC", self.text).split()
        # SQL doubles an apostrophe. At either end of the text, the second would be a closing quote.
        parts = [
            "".join(
                self._spellings(letter)
                + ("'?" if letter in _LOOK_ALIKES[0] and 0 < at < len(word) - 1 else "")
                for at, letter in enumerate(word)
            )
            for word in words
        ]
        return re.compile(_SPACE.join(parts) or "(?!)", re.NOFLAG if self.match_case else re.IGNORECASE)

    def _spellings(self, letter: str) -> str:
        if letter.isascii() and letter.isalnum():
            return letter
        forms = set(next((alike for alike in _LOOK_ALIKES if letter in alike), letter))
        if not self.match_case:
            forms |= {letter.lower(), letter.upper()}
        forms |= {unicodedata.normalize("NFD", form) for form in forms}
        patterns = {re.escape(form) for form in forms}
        for form in forms:
            patterns |= {re.escape(html.escape(form)), f"(?i:{re.escape(quote(form, '', errors='replace'))})"}
            if not form.isascii():
                patterns.add("(?i:" + json.dumps(form)[1:-1].replace("\\", r"\\{1,4}") + ")")
            elif not form.isalnum():
                patterns.add(r"\\{1,3}" + re.escape(form))
        return f"(?:{'|'.join(sorted(patterns, key=lambda pattern: (-len(pattern), pattern)))})"

    def _is_whole(self, content: str, match: re.Match[str]) -> bool:
        start, end = match.span()
        before = _unescaped(content[max(start - _WINDOW, 0) : start])[-2:]
        after = _unescaped(content[end : end + _WINDOW])[:2]
        if self.within == "values":
            return before[-1:] == after[:1] and after[:1] in ("", '"', "'")
        # The match may be escaped, so its ends are taken from the text.
        own = self.text.strip()
        edges = (before.rjust(2) + own[:2].ljust(2), own[-2:].rjust(2) + after.ljust(2))
        in_token = self.within == "tokens"
        if any(_is_inside(edge, in_token) for edge in edges):
            return False
        is_in_sentence = before[-1:].isspace() or after[:1].isspace()
        if self.is_common_word and match[0].islower() and is_in_sentence:
            return any(_is_inside(edge, in_token=True) for edge in edges)
        return True

    def _is_in_longer_name(self, content: str, start: int) -> bool:
        names, shapes = self._longer
        return any(
            start >= offset and content[start - offset : start - offset + length] in names
            for offset, length in shapes
        )

    @cached_property
    def _longer(self) -> tuple[set[str], set[tuple[int, int]]]:
        """The longer names, also JSON-escaped, and pairs of the text's offset in one and its length."""
        names = {form for name in self.longer_names for form in (name, json.dumps(name)[1:-1])}
        return names, {(match.start(), len(name)) for name in names for match in self.pattern.finditer(name)}


def folded(content: str) -> str:
    """The form in which to look for a ``hint``."""
    return content.replace("\u0130", "i").replace("\u0131", "i").casefold()


def _is_inside(edge: str, in_token: bool) -> bool:
    """Whether the middle of these four characters is inside a word, or a token."""
    left, right = edge[1], edge[2]
    if left.isalnum() and unicodedata.category(right) in ("Mn", "Mc"):
        return True
    if _is_letter(left, in_token) and _is_letter(right, in_token):
        return True
    if in_token and left.isdigit() and right == "%":
        return True
    return _joins(edge[:3], in_token) or _joins(edge[1:], in_token)


def _is_letter(character: str, in_token: bool) -> bool:
    is_word = character.isalnum() or unicodedata.category(character) in ("Mn", "Mc")
    return (is_word and not _IS_UNSPACED(character)) or (in_token and character == "_")


def _joins(three: str, in_token: bool) -> bool:
    left, mark, right = three[0], three[1], three[2]
    if left.isdigit() and right.isdigit() and mark in (".,:" if in_token else "."):
        return True
    # A capital after a full stop starts a sentence.
    is_joiner = mark in "-/@" or (mark == "." and not right.isupper())
    return in_token and is_joiner and _is_letter(left, True) and _is_letter(right, True)


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code, control, mark = match.groups()
        return chr(int(code, 16)) if code else "\n" if control else mark or unquote(match[0])

    return _ESCAPE.sub(character, text)
