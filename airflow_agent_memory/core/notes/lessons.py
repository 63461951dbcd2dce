"""
Checks a model's draft lessons against what the run was really told.

The model only points at a passage. The quote that is stored, and by default the note too, is the passage as
it stands in the source, so a model that misquotes or embroiders cannot put its own claims into memory.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from airflow_agent_memory.core.notes.note import MAX_QUOTE_LENGTH, Evidence
from airflow_agent_memory.core.search.tokens import terms

SourceKind = Literal["prompt", "tool", "person"]

_MOST_SENTENCES = 4
_LONGEST_SENTENCE = 400
_MASK = "***"

# Scripts without spaces are compared character by character.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])(?<!\b\w\.\w\.)|(?<=[.!?]\"))\s+(?![a-z])|(?<=[\u3002\uff01\uff1f])"
)
_LOG_PREFIX = re.compile(
    r"[-*>\s]*(?:\[?(?:\d{4}-\d\d-\d\d[T, ]*)?\d\d:\d\d[\d:.,+]*(?:Z| UTC)?\]?[\s-]+)?(?:\{[\w.:]+\} )?"
    r"(?:\[?(?:ERROR|CRITICAL|WARNING|WARN|INFO|DEBUG)\]?[\s:-]+)?"
)
_VALUE = re.compile(r"\d+(?:[.:]\d+)*")
_SETTING = re.compile(r"[A-Za-z]\w*(?:[._]\w+)+")

# English cues. They reject what small models mistake for a lesson, widen a quote to the fix and its error,
# and keep a weak lesson from replacing a note. Text in another language mostly matches none of them.
_ERROR = re.compile(
    r"\b(?:ERROR|CRITICAL|FATAL|FAILED|\w*(?:Error|[Ee]xception)|[Ff]ail(?:ed|s)|timed out|crashed|refused|"
    r"denied|killed|evicted|hangs)\b"
)
_ROUTINE = re.compile(r"\b(?:INFO|DEBUG)\b")
_REMEDY = re.compile(
    r"\b(?:fix|resol|solv|solut|work|cured|cleared|stopped|passed|succe|always|never|must|remember|instead)",
    re.IGNORECASE,
)
_WORKED = re.compile(
    r"\b(?:fixed|(?:re)?solved|resolution|workaround|work(?:s|ed)|cured|passe[ds]|succe|green|finished|"
    r"completed|went through|gone|cleanly|fine|recovered|repaired|did it|did the trick|"
    r"no (?:more|longer)|since)",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(
    r"\b(?:cause|because|due to|turned out|reason|confirm|verif|found|need|require|should|ha(?:s|ve) to|"
    r"(?:set|us|rais|lower|increas|reduc|switch|mov|add|remov|"
    r"delet|renam|pinn|chang|updat|restart)(?:e|ed|t?ing)?\b)",
    re.IGNORECASE,
)
_LOG_LINE = re.compile(r"\b(?:INFO|DEBUG|WARNING)\b|^[A-Z]{4,}:|\bexit(?:ed)?\b.*\bcode\b")
_REFERS_BACK = re.compile(r"(?:\S+ ){0,5}(?:it|that|this|there)\b", re.IGNORECASE)
_RULE = re.compile(r"\b(?:always|never|remember|from now on|prefer)", re.IGNORECASE)
_ATTEMPT = re.compile(r"\btried\b", re.IGNORECASE)
_PASSING = re.compile(r"\bI(?: am|'m| only| just| need| have)\b|\bnothing (?:was |has been )?changed\b")
_GUESS = re.compile(
    r"\b(?:maybe|perhaps|probably|possibly|might|could be|may be|suspects?|thinks?|guess(?:es)?|wonders?|"
    r"not sure|unconfirmed|untested|unverified|no idea|hunch|could also be|not checked)\b",
    re.IGNORECASE,
)
_ONE_OFF = re.compile(
    r"\b(?:(?:just|only) (?:for )?(?:today|tonight|this (?:once|time|run|one))|for (?:today|once)|"
    r"(?:today|this time|this run) only)\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"(?:please )?(?:write|draft|reply|answer|explain|summari[sz]e|sum up|describe|triage|diagnose|"
    r"analy[sz]e|investigate|review|report|suggest|advise|tell|say|give|thanks?|look up|find out) "
    r"(?!.*\b(?:always|never|every|from now on)\b)",
    re.IGNORECASE,
)
_DID_NOT_HELP = re.compile(
    r"\b(?:(?:did not|didn.t|does not|doesn.t) (?:help|work|fix)|"
    r"(?:changed|did) nothing|no (?:effect|difference))",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['\u2019]t\b", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """Text that can be quoted: the prompt, one tool's result, or a person's feedback."""

    kind: SourceKind
    text: str


@dataclass(frozen=True)
class Lesson:
    """A note to save, with its evidence. ``subject`` is the error or topic that it is about."""

    text: str
    subject: str
    evidence: Evidence

    def is_said_by(self, old_note: str) -> bool:
        """Whether an old note holds this lesson already, though perhaps from another day's log."""
        said = _without_log_prefix(self.evidence.quote)
        known = set(terms(old_note))
        return (
            self.is_about(old_note)
            and set(terms(said)) & set(terms(self.text)) <= known
            and bool(_NEGATION.search(said)) <= bool(_NEGATION.search(old_note))
        )

    def is_about(self, old_note: str) -> bool:
        """Whether the old note names the lesson's subject. Ids and times may differ from run to run."""
        subject = {term for term in terms(self.subject) if not _VALUE.search(term)}
        return len(subject & set(terms(old_note))) >= 0.8 * len(subject)

    def touches(self, old_note: str) -> bool:
        """Whether they have enough in common that the lesson can be a reason to correct or forget it."""
        is_fix = _WORKED.search(old_note) or _ERROR.search(old_note)
        is_weaker = self.evidence.source != "person" and not any(
            cue.search(self.evidence.quote) for cue in (_WORKED, _RULE, _EXPLAINS)
        )
        if is_fix and is_weaker:  # A mere report of the same error must not displace the fix that worked.
            return False
        has_same_subject = len(terms(self.subject)) > 2 and self.is_about(old_note)
        said = self.evidence.quote
        return (
            has_same_subject
            or max(share_in(old_note, f"{self.subject} {said}"), share_in(said, old_note)) >= 0.5
        )

    def updates(self, old_note: str) -> bool:
        """Whether it gives a new value to a setting that the old note names for the same subject."""
        said = _without_log_prefix(self.evidence.quote)
        settings = set(_SETTING.findall(said)) - set(_SETTING.findall(self.subject))
        return (
            bool(self.subject and settings & set(_SETTING.findall(old_note)))
            and self.is_about(old_note)
            and not set(_VALUE.findall(said)) <= set(_VALUE.findall(old_note))
        )


class _Match(NamedTuple):
    """Sentences that hold a quote, with their neighbours on the same line."""

    kind: SourceKind
    before: list[str]
    found: list[str]
    after: list[str]


class Unsupported(ValueError):
    """A draft is no lesson. The message says why."""


def check(subject: str, quote: str, wording: str, sources: Sequence[Source]) -> Lesson:
    """
    Make a lesson of a draft, or raise :class:`Unsupported`.

    :param subject: The error or topic, as the model copied it.
    :param quote: The fix or rule, as the model copied it.
    :param wording: The model's own text for the note, if any. It is used only if it adds nothing.
    """
    evidence = _find_fix(quote, sources)
    if evidence is None:
        raise Unsupported("its quote is not in the prompt, a tool result or the feedback")
    about = find_quote(subject, sources, least_terms=1)
    if evidence.source != "person" and not (about and _ERROR.search(about.quote)):
        about = _error_solved_by(evidence, sources) or about
    _require_lasting_fact(evidence, about, sources)
    subject = _subject(subject, about, sources)
    said = _without_log_prefix(evidence.quote)
    if _is_faithful(wording, said, sources):
        return Lesson(wording.strip(), subject, evidence)
    repeats_subject = set(terms(subject)) <= set(terms(said))
    return Lesson(said if repeats_subject else f"{subject}. {said}", subject, evidence)


def find_quote(quote: str, sources: Sequence[Source], least_terms: int = 2) -> Evidence | None:
    """
    The fewest whole sentences of one source that hold all of the quote's search terms.

    Whole sentences, because a quote that leaves out a "not" or an "only if" would say something else.
    """
    return next(
        (Evidence(kind, " ".join(found)) for kind, _, found, _ in _matches(quote, sources, least_terms)), None
    )


def _find_fix(quote: str, sources: Sequence[Source]) -> Evidence | None:
    """Like :func:`find_quote`. A model often points at a first attempt, so what worked is added."""
    for kind, before, found, following in _matches(quote, sources, least_terms=2):
        if kind == "person":
            found += following  # "No, that is wrong." is followed by what is right.
        elif not _WORKED.search(found[-1]) or _DID_NOT_HELP.search(found[-1]):
            ends = (n for n, sentence in enumerate(following, 1) if _WORKED.search(sentence))
            found += following[: next(ends, int(bool(_DID_NOT_HELP.search(found[-1]))))]
        if _REFERS_BACK.match(found[0]) and before and _is_plain_statement(before[0]):
            found = before + found
        return Evidence(kind, " ".join(found)[:MAX_QUOTE_LENGTH])
    return None


def _is_plain_statement(sentence: str) -> bool:
    return not (_GUESS.search(sentence) or _ERROR.search(sentence) or sentence.endswith("?"))


def _error_solved_by(evidence: Evidence, sources: Sequence[Source]) -> Evidence | None:
    """The last error before a fix, for a model that named something else as its subject."""
    error = None
    for source in () if _RULE.search(evidence.quote) else sources:
        for _, sentence in _sentences(source.text):
            if evidence.quote.startswith(sentence):
                return error
            if _ERROR.search(sentence):
                error = Evidence(source.kind, sentence)
    return None


def _matches(quote: str, sources: Sequence[Source], least_terms: int) -> Iterator[_Match]:
    """Runs of sentences that hold the quote, shortest first."""
    wanted = set(terms(quote))
    if len(wanted) < least_terms:
        return
    split = [(source.kind, list(_sentences(source.text))) for source in sources]
    for size in range(1, _MOST_SENTENCES + 1):
        for kind, numbered in split:
            for end in range(size, len(numbered) + 1):
                found = [sentence for _, sentence in numbered[end - size : end]]
                passage = " ".join(found)
                if len(passage) <= MAX_QUOTE_LENGTH and wanted <= set(terms(passage)):
                    start = end - size
                    before = [text for n, text in numbered[:start][-1:] if n == numbered[start][0]]
                    after = [text for n, text in numbered[end : end + 3] if n == numbered[end - 1][0]]
                    yield _Match(kind, before, found, after)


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


def _require_lasting_fact(evidence: Evidence, about: Evidence | None, sources: Sequence[Source]) -> None:
    quote = evidence.quote
    if _MASK in quote:
        raise Unsupported("its quote holds a secret")
    if _ONE_OFF.search(quote):
        raise Unsupported("its quote holds for one run only")
    if evidence.source == "person":
        return
    if _GUESS.search(quote) or quote.endswith("?"):
        raise Unsupported("its quote is a guess or a question")
    if _PASSING.search(quote) and not (_RULE.search(quote) or re.search(r"\b(?:fixed|solved)\b", quote)):
        raise Unsupported("its quote holds for one run only")
    if _ATTEMPT.search(quote) and not _WORKED.search(quote):
        raise Unsupported("nothing says that what was tried worked")
    if _REQUEST.match(quote):
        raise Unsupported("its quote is the request of this run")
    if _ROUTINE.search(quote) and (about is None or _ROUTINE.search(about.quote)):
        raise Unsupported("its quote is a routine log line")
    is_its_own_subject = about is None or about.quote in quote
    is_error_line = _ERROR.match(_without_log_prefix(quote)) or re.search(r"\bERROR\b", quote)
    if (is_error_line or (is_its_own_subject and _ERROR.search(quote))) and not _REMEDY.search(quote):
        raise Unsupported("its quote is an error with no fix")
    # Shown only an error, a model may offer its next log line as the fix.
    is_about_error = about is not None and _ERROR.search(about.quote)
    is_confirmed = any(_WORKED.search(source.text) for source in sources)
    is_explanation = _REMEDY.search(quote) or _EXPLAINS.search(quote)
    if is_about_error and _LOG_LINE.search(quote) and not (is_confirmed or is_explanation):
        raise Unsupported("nothing says that its quote fixed the error")


def _subject(copied: str, about: Evidence | None, sources: Sequence[Source]) -> str:
    """The whole error line if it is one, since a later run is matched on it. Else the model's few words."""
    if about and _ERROR.search(about.quote) and _MASK not in about.quote:
        return _without_log_prefix(about.quote).rstrip(".:?!")
    known = {word for source in sources for word in _words(source.text)}
    words = [word for word in copied.split() if _words(word) and set(_words(word)) <= known]
    return _without_log_prefix(" ".join(words))[:_LONGEST_SENTENCE].strip("'\".:,?! ")


def _is_faithful(wording: str, said: str, sources: Sequence[Source]) -> bool:
    """Whether it keeps the passage's values, names and negation, and has no content from elsewhere."""
    own, known = set(terms(wording)), {term for source in sources for term in terms(source.text)}
    essentials = {*_VALUE.findall(said), *_SETTING.findall(said)}
    return (
        len(own & set(terms(said))) >= 2
        and own <= known
        and essentials <= {*_VALUE.findall(wording), *_SETTING.findall(wording)}
        and bool(_NEGATION.search(wording)) == bool(_NEGATION.search(said))
        and _MASK not in wording
    )


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence, with the number of its line."""
    for number, line in enumerate(text.splitlines()):
        for sentence in _SENTENCE_END.split(line):
            for piece in textwrap.wrap(sentence.strip(), _LONGEST_SENTENCE, expand_tabs=False):
                yield number, piece


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _without_log_prefix(text: str) -> str:
    prefix = _LOG_PREFIX.match(text)
    return text[prefix.end() :] if prefix else text
