"""
Turns the sentence that a model points at into a passage that is worth keeping, or says why there is none.

A small model often points beside the lesson: at a first attempt, at "it worked", or at the next log line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from airflow_agent_memory.core.lessons import cues
from airflow_agent_memory.core.lessons.quotes import Quote, Source

MASK = "***"
# How many sentences beside a quote are searched for what it lacks.
_REACH = 3
_MOST_CANDIDATES = 30


class Unsupported(ValueError):
    """A draft is no lesson. The message says why."""


def without_closing_request(prompt: Source) -> Source:
    """A prompt often ends with what it asks for, which a small model mistakes for the lesson."""
    text = prompt.text.rstrip()
    for sentence in reversed(prompt.sentences[1:]):
        asks = cues.REQUEST.match(sentence.text) or cues.is_question(sentence.text)
        if not asks or cues.ERROR.search(sentence.text) or cues.RULE.search(sentence.text):
            break
        text = text.removesuffix(sentence.text).rstrip()
    return replace(prompt, text=text)


class Record:
    """All that one run was told."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        sentences = [one.text for source in sources for one in source.sentences]
        self._has_error = any(map(cues.ERROR.search, sentences))
        #: The first sentence that tells of a problem, if any does.
        self.problem = next(filter(cues.tells_of_trouble, sentences), "")
        # The failing task and its table are named too, but say nothing of the fix.
        self._names_of_problem = cues.names_in(self.problem)

    def passage_at(self, pointed: Quote) -> Quote:
        """The passage around a quote. If that is no lesson, the one that states a fix, if any does."""
        if pointed.source.kind == "person":
            quote = _whole_line(pointed)
            _require_lasting(quote)
            return quote
        quote = self._completed(pointed)
        try:
            _require_lasting(quote)
            self._require_lesson(quote)
        except Unsupported:
            stated = None if MASK in quote.text else next(self._stated_fixes(), None)
            if stated is None:
                raise
            return stated
        return quote

    def _stated_fixes(self) -> Iterator[Quote]:
        """Last first, since a report ends with what worked."""
        candidates = (
            Quote(source, index, index + 1)
            for source in reversed(self._sources)
            for index, sentence in reversed(list(enumerate(source.sentences)))
            if source.kind != "person" and not sentence.is_printed and self._new_names(sentence.text)
        )
        for quote in map(self._completed, islice(candidates, _MOST_CANDIDATES)):
            is_lasting = MASK not in quote.text and not cues.ONE_OFF.search(quote.text)
            if (
                self.problem
                and is_lasting
                and all(map(_is_statement, quote.sentences))
                and self._is_fix(quote)
            ):
                yield quote

    def _new_names(self, text: str) -> set[str]:
        return cues.names_in(text) - self._names_of_problem - cues.names_beside(cues.GONE, text)

    def _completed(self, quote: Quote) -> Quote:
        """Widen a quote until it stands by itself."""
        last = quote.sentences[-1]
        if not _is_statement(last) or last not in quote.prose:
            return quote
        # A ticket's title may say "resolved" beside the error, and leave the fix to the sentences after it.
        has_outcome = cues.says_it_worked(last) and not cues.ERROR.search(last)
        if not (has_outcome or cues.RULE.search(quote.text)):
            quote = _up_to_outcome(quote)
        if cues.says_it_worked(quote.text) and not cues.offers_remedy(quote.text):
            quote = next((one for one in _widenings(quote) if cues.offers_remedy(one.text)), quote)
        if not self._new_names(quote.text):
            named = (one for one in _widenings(quote) if self._new_names(one.text))
            if cues.RULE.search(quote.text):  # A rule is whole without a name from another line.
                named = (one for one in named if _is_on_one_line(one))
            quote = next((one for one in named if one.prose == one.sentences), quote)
        return _with_antecedent(quote)

    def _is_fix(self, quote: Quote) -> bool:
        text, prose = quote.text, quote.prose
        if not prose or _failed_in_the_end(quote):
            return False
        if cues.says_it_worked(text) and any(map(cues.offers_remedy, [text, *prose])):
            if _asks_after(quote) and not self._new_names(text) and not cues.CURE.search(text):
                return False  # As in "The login works. What now?"
            # Without a problem, "it ran and is green" is a routine report.
            has_subject = self.problem or cues.CURE.search(text) or not cues.EVENT.search(text)
            return bool(has_subject)
        if self.problem and any(cues.says_it_worked(one) and self._new_names(one) for one in prose):
            return not _asks_after(quote)
        if quote.source.kind == "tool":
            return any(map(cues.offers_remedy, prose)) or self._names_an_action(prose)
        # People say in countless ways that something worked. Who still asks for help has no fix yet.
        if _is_within_quotation(quote) or _asks_after(quote):
            return False
        return bool(self.problem) and (any(map(cues.offers_remedy, prose)) or self._names_an_action(prose))

    def _names_an_action(self, prose: Sequence[str]) -> bool:
        return any((cues.tells_of_action(one) or _announces(one)) and self._new_names(one) for one in prose)

    def _require_lesson(self, quote: Quote) -> None:
        """Accept a rule, a fix or a standing fact."""
        text = quote.text
        if cues.GUESS.search(text) or cues.is_question(text):
            raise Unsupported("its quote is a guess or a question")
        if cues.REQUEST.match(text):
            raise Unsupported("its quote is the request of this run")
        if cues.RULE.search(text):
            return
        if cues.SMALL_TALK.search(text) and not cues.CURE.search(text):
            raise Unsupported("its quote holds for one run only")
        if self._is_fix(quote):
            return
        if not quote.prose and not self._has_error:
            raise Unsupported("its quote is a routine log line")
        is_english = cues.is_english(quote.source.text)
        if cues.ERROR.search(text) and (is_english or not quote.prose):
            raise Unsupported("its quote is an error with no fix")
        # The rest of a text about a failure describes that one incident.
        in_prompt = is_english and quote.source.kind == "prompt"
        is_incident = (in_prompt and self._has_error) or (is_english and _reports_error(quote.source))
        if is_incident or quote.prose != quote.sentences or _failed_in_the_end(quote):
            raise Unsupported("nothing says that its quote fixed the error")
        if (in_prompt and self._is_circumstance(quote)) or cues.ONE_OFF.search(quote.source.text):
            raise Unsupported("its quote holds for one run only")

    def _is_circumstance(self, quote: Quote) -> bool:
        """Whether it only sets the scene for this run's request."""
        text = quote.text
        following = quote.source.sentences[quote.start :]
        if _is_within_quotation(quote) or _asks_after(quote):
            return True
        if _announces(text):
            return False
        if any(cues.is_question(one.text) for one in following) or (self.problem and not cues.names_in(text)):
            return True
        return bool(cues.EVENT.search(text) or cues.says_it_worked(text) or cues.tells_of_trouble(text))


def _require_lasting(quote: Quote) -> None:
    if MASK in quote.text:
        raise Unsupported("its quote holds a secret")
    if cues.ONE_OFF.search(quote.text):
        raise Unsupported("its quote holds for one run only")


def _whole_line(quote: Quote) -> Quote:
    """A reviewer's "No, that is wrong." comes with what is right."""
    sentences = quote.source.sentences
    line = [n for n, one in enumerate(sentences) if one.line == sentences[quote.start].line]
    whole = replace(quote, start=line[0], end=max(quote.end, line[-1] + 1))
    return whole if whole.fits and not cues.ONE_OFF.search(whole.text) else quote


def _up_to_outcome(quote: Quote) -> Quote:
    """Add what follows, up to the sentence that says what worked."""
    following = quote.source.sentences[quote.end : quote.end + _REACH]
    for added, sentence in enumerate(following, 1):
        wider = replace(quote, end=quote.end + added)
        if not (_is_statement(sentence.text) and wider.fits):
            break
        if cues.says_it_worked(sentence.text):
            return wider
    if following and cues.says_it_failed(quote.sentences[-1]) and _is_statement(following[0].text):
        wider = replace(quote, end=quote.end + 1)
        return wider if wider.fits else quote
    return quote


def _widenings(quote: Quote) -> Iterator[Quote]:
    """The quote with more and more statements before it, or after it."""
    for distance in range(1, _REACH + 1):
        for wider in replace(quote, start=quote.start - distance), replace(quote, end=quote.end + distance):
            is_whole = wider.start >= 0 and wider.end <= len(quote.source.sentences) and wider.fits
            if is_whole and all(map(_is_statement, wider.sentences)):
                yield wider


def _is_on_one_line(quote: Quote) -> bool:
    return quote.source.sentences[quote.start].line == quote.source.sentences[quote.end - 1].line


def _with_antecedent(quote: Quote) -> Quote:
    """Add the sentence that an opening "it" or "that" refers to."""
    if not quote.start or not cues.REFERS_BACK.match(cues.without_log_prefix(quote.text)):
        return quote
    before, first = quote.source.sentences[quote.start - 1 : quote.start + 1]
    wider = replace(quote, start=quote.start - 1)
    is_plain = _is_statement(before.text) and not cues.ERROR.search(before.text)
    return wider if is_plain and before.line == first.line and wider.fits else quote


def _failed_in_the_end(quote: Quote) -> bool:
    """Whether the last outcome in the quote, or just after it, is a failure."""
    for sentence in reversed(quote.source.sentences[quote.start : quote.end + 1]):
        if cues.says_it_failed(sentence.text):
            return True
        if cues.says_it_worked(sentence.text) or cues.offers_remedy(sentence.text):
            return False
    return False


def _announces(text: str) -> bool:
    """Whether it gives a new name or value in place of an old one."""
    return bool(cues.NEWS.search(text) and (cues.names_in(text) or re.search(r"\d", text)))


def _reports_error(source: Source) -> bool:
    return any(one.is_printed or cues.ERROR.search(one.text) for one in source.sentences)


def _asks_after(quote: Quote) -> bool:
    return any(cues.asks_for_help(one.text) for one in quote.source.sentences[quote.start :])


def _is_statement(sentence: str) -> bool:
    return not (cues.GUESS.search(sentence) or cues.REQUEST.match(sentence) or cues.is_question(sentence))


def _is_within_quotation(quote: Quote) -> bool:
    """Whether it is part of someone's message that the prompt hands on, such as a customer's."""
    before = "".join(one.text for one in quote.source.sentences[: quote.start])
    return any(text.count('"') % 2 for text in (before, before + quote.text))
