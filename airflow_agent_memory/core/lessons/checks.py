"""
Checks a model's draft lessons against what the run was really told.

The model only points at a passage. The quote that is stored, and by default the note too, is the passage as
it stands in the source, so a model that misquotes or embroiders cannot put its own claims into memory.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_agent_memory.core.lessons import cues
from airflow_agent_memory.core.lessons.lesson import SETTING, Lesson
from airflow_agent_memory.core.lessons.passages import MASK, Record, Unsupported
from airflow_agent_memory.core.lessons.quotes import LONGEST_SENTENCE, NUMBER, Quote, Source, find_quote
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.search.tokens import terms

# Scripts without spaces are compared character by character.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")


def check(subject: str, copied: str, wording: str, sources: Sequence[Source]) -> Lesson:
    """
    Make a lesson of a draft, or raise :class:`Unsupported`.

    :param subject: The error or topic, as the model copied it.
    :param copied: The fix or rule, as the model copied it.
    :param wording: The model's own text for the note, if any. It is used only if it adds nothing.
    """
    found = find_quote(copied, sources) or _in_feedback([copied, subject], sources)
    if found is None:
        raise Unsupported("its quote is not in the prompt, a tool result or the feedback")
    record = Record(sources)
    quote = record.passage_at(found)
    subject = _subject(subject, quote, sources, record.problem)
    remedy = " ".join(map(cues.without_log_prefix, _what_holds_now(quote.sentences)))
    if _is_faithful(wording, remedy, sources):
        text = wording.strip()
    else:
        others = " ".join(set(_words(subject)) - set(_words(remedy)))
        is_repeated = not terms(others) or set(terms(subject)) <= set(terms(remedy))
        text = remedy if is_repeated else f"{subject}. {remedy}"
    changes = tuple(one.text for one in quote.source.sentences if cues.SUPERSEDES.search(one.text))
    return Lesson(text, subject, remedy, Evidence(quote.source.kind, quote.text), changes)


def _in_feedback(copies: Sequence[str], sources: Sequence[Source]) -> Quote | None:
    """A reviewer's line is taken whole, so it is enough that the model copied any sentence of it."""
    wanted = [_words(copy) for copy in copies]
    return next(
        (
            Quote(source, index, index + 1)
            for source in sources
            for index, sentence in enumerate(source.sentences)
            if source.kind == "person" and _words(sentence.text) in filter(None, wanted)
        ),
        None,
    )


def _what_holds_now(sentences: Sequence[str]) -> Sequence[str]:
    """Without an opening "X is gone" if the rest names its successor. A model would pass X on too."""
    first, *rest = sentences
    gone = cues.names_beside(cues.GONE, first)
    return (
        rest if gone and gone == cues.names_in(first) and cues.names_in(" ".join(rest)) - gone else sentences
    )


def _subject(copied: str, quote: Quote, sources: Sequence[Source], problem: str) -> str:
    """The whole error line, since a later run is matched on it. Without one, the model's few words."""
    about = find_quote(copied, sources, least_terms=1)
    if about and cues.ERROR.search(about.text):
        error: str | None = _printed_error(about, quote) or about.text
    else:
        error = _error_of(quote, sources, problem)
    if error and MASK not in error:
        return cues.without_log_prefix(error).rstrip(".:?!")
    known = {word for source in sources for word in _words(source.text)}
    words = [word for word in copied.split() if _words(word) and set(_words(word)) <= known]
    return cues.without_log_prefix(" ".join(words))[:LONGEST_SENTENCE].strip("'\".:,?! ")


def _printed_error(about: Quote, fix: Quote) -> str | None:
    """For a headline such as "Task x failed on Monday": the last error of the log between it and the fix."""
    if about.source != fix.source or about.prose != about.sentences:
        return None
    between = reversed(fix.source.sentences[about.end : fix.start])
    return next((one.text for one in between if one.is_printed and cues.ERROR.search(one.text)), None)


def _error_of(quote: Quote, sources: Sequence[Source], problem: str) -> str | None:
    """For a model that named no error: the last one before the fix, or else the record's problem."""
    if quote.source.kind == "person" or cues.RULE.search(quote.text):
        return None
    earlier = [one for source in sources[: sources.index(quote.source)] for one in source.sentences]
    earlier += quote.source.sentences[: quote.start]
    return next((one.text for one in reversed(earlier) if cues.ERROR.search(one.text)), problem)


def _is_faithful(wording: str, said: str, sources: Sequence[Source]) -> bool:
    """Whether it keeps the passage's values, names and negation, and has no content from elsewhere."""
    own, known = set(terms(wording)), {term for source in sources for term in terms(source.text)}
    essentials = {*NUMBER.findall(said), *SETTING.findall(said)}
    return (
        len(own & set(terms(said))) >= 2
        and own <= known
        and essentials <= {*NUMBER.findall(wording), *SETTING.findall(wording)}
        and bool(cues.NEGATION.search(wording)) == bool(cues.NEGATION.search(said))
        and MASK not in wording
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
