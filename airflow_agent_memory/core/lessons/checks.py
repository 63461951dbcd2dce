"""
Checks a model's draft lessons against what the run was really told.

The model only points at a passage. The quote that is stored, and by default the note too, is the passage as
it stands in the source, so a model that misquotes or embroiders cannot put its own claims into memory.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from airflow_agent_memory.core.lessons import cues
from airflow_agent_memory.core.lessons.lesson import SETTING, Lesson
from airflow_agent_memory.core.lessons.quotes import LONGEST_SENTENCE, NUMBER, Quote, Source, find_quote
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.search.tokens import terms

_MASK = "***"
# How many sentences after a quote are searched for its outcome.
_LOOK_AHEAD = 3

# Scripts without spaces are compared character by character.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_LOG_PREFIX = re.compile(
    r"[-*>\s]*(?:\[?(?:\d{4}-\d\d-\d\d[T, ]*)?\d\d:\d\d[\d:.,+]*(?:Z| UTC)?\]?[\s-]+)?(?:\{[\w.:]+\} )?"
    r"(?:\[?(?:ERROR|CRITICAL|WARNING|WARN|INFO|DEBUG)\]?[\s:-]+)?"
)


class Unsupported(ValueError):
    """A draft is no lesson. The message says why."""


def check(subject: str, copied: str, wording: str, sources: Sequence[Source]) -> Lesson:
    """
    Make a lesson of a draft, or raise :class:`Unsupported`.

    :param subject: The error or topic, as the model copied it.
    :param copied: The fix or rule, as the model copied it.
    :param wording: The model's own text for the note, if any. It is used only if it adds nothing.
    """
    found = find_quote(copied, sources)
    if found is None:
        raise Unsupported("its quote is not in the prompt, a tool result or the feedback")
    quote = _completed(found)
    _require_lasting_fact(quote, sources)
    subject = _subject(subject, quote, sources)
    remedy = " ".join(map(_without_log_prefix, quote.sentences))
    if _is_faithful(wording, remedy, sources):
        text = wording.strip()
    else:
        text = remedy if set(terms(subject)) <= set(terms(remedy)) else f"{subject}. {remedy}"
    changes = tuple(one.text for one in quote.source.sentences if cues.SUPERSEDES.search(one.text))
    return Lesson(text, subject, remedy, Evidence(quote.source.kind, quote.text), changes)


def without_closing_request(prompt: Source) -> Source:
    """A prompt often ends with what it asks for, which a small model mistakes for the lesson."""
    text = prompt.text.rstrip()
    for sentence in reversed(prompt.sentences[1:]):
        asks = cues.REQUEST.match(sentence.text) or cues.is_question(sentence.text)
        if not asks or cues.ERROR.search(sentence.text) or cues.RULE.search(sentence.text):
            break
        text = text.removesuffix(sentence.text).rstrip()
    return replace(prompt, text=text)


def _completed(quote: Quote) -> Quote:
    """Widen a quote until it stands by itself. A model often points at a first attempt, or at "it worked"."""
    sentences = quote.source.sentences
    if quote.source.kind == "person":  # "No, that is wrong." comes with what is right.
        line = [n for n, one in enumerate(sentences) if one.line == sentences[quote.start].line]
        whole = replace(quote, start=line[0], end=max(quote.end, line[-1] + 1))
        return whole if whole.fits and not cues.ONE_OFF.search(whole.text) else quote
    if not _is_statement(quote.sentences[-1]):
        return quote
    last = quote.sentences[-1]
    # A ticket's title may say "resolved" beside the error, and leave the fix to the sentences after it.
    has_outcome = cues.says_it_worked(last) and not cues.ERROR.search(last)
    if not (has_outcome or cues.RULE.search(quote.text)):
        quote = _up_to_outcome(quote)
    if cues.says_it_worked(quote.text) and not cues.offers_remedy(quote.text):
        quote = _with_remedy(quote)
    if quote.start and cues.REFERS_BACK.match(_without_log_prefix(quote.text)):
        before, wider = sentences[quote.start - 1], replace(quote, start=quote.start - 1)
        is_plain = _is_statement(before.text) and not cues.ERROR.search(before.text)
        if is_plain and before.line == sentences[quote.start].line and wider.fits:
            return wider
    return quote


def _up_to_outcome(quote: Quote) -> Quote:
    """Add what follows, up to the sentence that says what worked."""
    following = quote.source.sentences[quote.end : quote.end + _LOOK_AHEAD]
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


def _with_remedy(quote: Quote) -> Quote:
    """Add to a bare "it works again" the nearest sentence that says how."""
    sentences = quote.source.sentences
    for distance in range(1, _LOOK_AHEAD + 1):
        for wider in replace(quote, start=quote.start - distance), replace(quote, end=quote.end + distance):
            is_whole = wider.start >= 0 and wider.end <= len(sentences) and wider.fits
            if is_whole and all(map(_is_statement, wider.sentences)) and cues.offers_remedy(wider.text):
                return wider
    return quote


def _is_statement(sentence: str) -> bool:
    return not (cues.GUESS.search(sentence) or cues.REQUEST.match(sentence) or cues.is_question(sentence))


def _require_lasting_fact(quote: Quote, sources: Sequence[Source]) -> None:
    text = quote.text
    if _MASK in text:
        raise Unsupported("its quote holds a secret")
    if cues.ONE_OFF.search(text):
        raise Unsupported("its quote holds for one run only")
    if quote.source.kind == "person":
        return
    if cues.GUESS.search(text) or cues.is_question(text):
        raise Unsupported("its quote is a guess or a question")
    if cues.REQUEST.match(text):
        raise Unsupported("its quote is the request of this run")
    if cues.RULE.search(text):
        return
    if cues.SMALL_TALK.search(text) and not re.search(r"\b(?:fixed|solved)\b", text):
        raise Unsupported("its quote holds for one run only")
    has_failure = any(cues.ERROR.search(source.text) for source in sources)
    if all(cues.LOG_LINE.search(sentence) for sentence in quote.sentences) and not has_failure:
        raise Unsupported("its quote is a routine log line")
    is_passed_on = quote.source.kind == "prompt" and _is_within_quotation(quote)
    has_remedy = any(map(cues.offers_remedy, [text, *quote.sentences]))
    if has_remedy and (cues.says_it_worked(text) or not is_passed_on):
        return
    is_english = cues.is_english(quote.source.text)
    if cues.ERROR.search(text) and (is_english or cues.LOG_LINE.search(text)):
        raise Unsupported("its quote is an error with no fix")
    # The rest of a prompt about a failure describes that one incident. A tool's result may be any fact.
    is_prose_of_prompt = is_english and quote.source.kind == "prompt"
    if (has_failure and is_prose_of_prompt) or cues.LOG_LINE.search(text) or cues.says_it_failed(text):
        raise Unsupported("nothing says that its quote fixed the error")
    if is_prose_of_prompt and (is_passed_on or cues.EVENT.search(text) or cues.says_it_worked(text)):
        raise Unsupported("its quote holds for one run only")
    if cues.ONE_OFF.search(quote.source.text):
        raise Unsupported("its quote holds for one run only")


def _is_within_quotation(quote: Quote) -> bool:
    """Whether it is part of someone's message that the prompt hands on, such as a customer's."""
    before = "".join(one.text for one in quote.source.sentences[: quote.start])
    return any(text.count('"') % 2 for text in (before, before + quote.text))


def _subject(copied: str, quote: Quote, sources: Sequence[Source]) -> str:
    """The whole error line, since a later run is matched on it. Without one, the model's few words."""
    about = find_quote(copied, sources, least_terms=1)
    error = about.text if about and cues.ERROR.search(about.text) else _error_before(quote, sources)
    if error and _MASK not in error:
        return _without_log_prefix(error).rstrip(".:?!")
    known = {word for source in sources for word in _words(source.text)}
    words = [word for word in copied.split() if _words(word) and set(_words(word)) <= known]
    return _without_log_prefix(" ".join(words))[:LONGEST_SENTENCE].strip("'\".:,?! ")


def _error_before(quote: Quote, sources: Sequence[Source]) -> str | None:
    """The last error before a fix, for a model that named something else as its subject."""
    if quote.source.kind == "person" or cues.RULE.search(quote.text):
        return None
    earlier = [one for source in sources[: sources.index(quote.source)] for one in source.sentences]
    earlier += quote.source.sentences[: quote.start]
    return next((one.text for one in reversed(earlier) if cues.ERROR.search(one.text)), None)


def _is_faithful(wording: str, said: str, sources: Sequence[Source]) -> bool:
    """Whether it keeps the passage's values, names and negation, and has no content from elsewhere."""
    own, known = set(terms(wording)), {term for source in sources for term in terms(source.text)}
    essentials = {*NUMBER.findall(said), *SETTING.findall(said)}
    return (
        len(own & set(terms(said))) >= 2
        and own <= known
        and essentials <= {*NUMBER.findall(wording), *SETTING.findall(wording)}
        and bool(cues.NEGATION.search(wording)) == bool(cues.NEGATION.search(said))
        and _MASK not in wording
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _without_log_prefix(text: str) -> str:
    prefix = _LOG_PREFIX.match(text)
    return text[prefix.end() :] if prefix else text
