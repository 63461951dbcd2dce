"""
Reads a note as a statement: what it is about, and what it claims of that.

In "Acme's contact is Alice", another name for "Acme" makes another subject, while another name for "Alice"
makes a contradiction. So each word gets a place in its clause, and a mark if it is a *value*.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from airflow_agent_memory.core.health import quantities, vocabulary
from airflow_agent_memory.core.health.words import GENERIC, GRAMMAR, NAME, PLAIN, Word, read_words, term_of
from airflow_agent_memory.core.search.tokens import ENGLISH

Place = Literal["subject", "verb", "claim", "condition"]

_CLAUSE_ENDS = frozenset(".;!?()-\u2013\u2014") | vocabulary.EXPLANATIONS
_ROLES = frozenset(map(term_of, vocabulary.ROLES))
_MANY_OBJECTS = frozenset(map(term_of, vocabulary.MANY_OBJECTS)) | vocabulary.MANY_OBJECTS
_VALUE_LABELS = frozenset(map(term_of, vocabulary.VALUE_LABELS))
_NOUN_KINDS = (PLAIN, GENERIC, GRAMMAR)
_BEFORE_A_NOUN = vocabulary.DETERMINERS | vocabulary.PREPOSITIONS
_LEADING_TO_A_VALUE = vocabulary.PREPOSITIONS - vocabulary.TOPIC_PREPOSITIONS
_OPENERS = vocabulary.CONDITIONS | vocabulary.PREPOSITIONS
_BEFORE_A_REQUEST = frozenset(["always", "never", "please", "do", "not", "only", "then", "just"])
_PREFERRING = frozenset(["prefer", "prefers", "preferred", "favourite", "favorite", "default"])
_BOUNDS = ("above", "below", "exceeds", "than", "reaches")
_SINCE = ("since", "as", "from", "starting", "effective")
_PRONOUNS = ("it", "its", "they", "their", "he", "his", "she", "her")
_NOT = "not "
_PAST = frozenset(["was", "were", "had", "did", "took", "ran", "came", "went", "got", "sent", "paid"])


def _with_s(verbs: frozenset[str]) -> frozenset[str]:
    endings = (("y", "ies"), ("", "s"), ("", "es"))
    return frozenset(verb.removesuffix(old) + new for verb in verbs for old, new in endings)


_SURE_VERBS = _with_s(vocabulary.VERBS) | vocabulary.AUXILIARIES | vocabulary.CHANGE_VERBS | _PAST
_POSSIBLE_VERBS = _with_s(vocabulary.NOUN_VERBS) | {"timeout"}
_BASE_VERBS = vocabulary.VERBS | vocabulary.NOUN_VERBS


class Token(NamedTuple):
    term: str
    kind: str
    place: Place
    #: Another of its kind in its place would contradict it.
    is_value: bool
    #: The preposition whose phrase it is in, or "".
    after: str


# Most tokens recur in many notes, and sharing them halves the memory for a large scope.
_token = lru_cache(maxsize=16_384)(Token)


@dataclass(frozen=True, slots=True)
class Assertion:
    tokens: tuple[Token, ...]
    #: How many of the tokens are in the first clause. The rest explain it or add to it.
    main_length: int
    is_negated: bool
    #: How many negations the other clauses have.
    later_negations: int
    #: It reports something that happened, so another such report does not contradict it.
    is_event: bool
    #: The terms of what it rules out, as in "tabs, not spaces".
    ruled_out: tuple[str, ...]
    #: Its claim can hold for several things at once, as in "supports CSV".
    allows_many: bool

    def main_clause(self) -> Assertion:
        tokens = self.tokens[: self.main_length]
        return Assertion(
            tokens, len(tokens), self.is_negated, 0, self.is_event, self.ruled_out, self.allows_many
        )


def read_statement(text: str, language: str = ENGLISH) -> Assertion:
    words, ruled_out = _without_ruled_out(_without_preamble(read_words(text, language)))
    tokens: list[Token] = []
    main_length = negations = later_negations = 0
    is_event = allows_many = False
    for clause in _clauses(words):
        verb, is_request = _find_verb(clause)
        found = list(_tokens(clause, verb, is_request))
        tokens += found
        negating = sum(word.negates for word in clause) - sum(one.term.startswith(_NOT) for one in found)
        if main_length:
            later_negations += negating
        else:
            main_length, negations = len(tokens), negations + negating
            is_event = not is_request and _is_past(clause, verb)
            allows_many = verb is None or _allows_many(clause, verb)
    is_negated = negations % 2 == 1
    return Assertion(
        tuple(tokens), main_length, is_negated, later_negations, is_event, ruled_out, allows_many
    )


def _without_preamble(words: list[Word]) -> list[Word]:
    """Takes off "Update:", "As of 3 May,", "According to Dana," and "We noticed that"."""
    for at, word in enumerate(words[:7]):
        if word.text == "that" and any(
            one.text in vocabulary.REPORTING for one in words[max(at - 2, 0) : at]
        ):
            # "Acme said that it is late" needs its start.
            return words if any(one.text in _PRONOUNS for one in words[at + 1 : at + 3]) else words[at + 1 :]
        if word.text in ",:":
            is_dated = words[0].text in _SINCE and words[at - 1].kind in (
                quantities.DATE,
                quantities.NUMBER,
                "month",
            )
            is_label = at == 1 and words[0].text in vocabulary.PREAMBLES
            is_source = words[0].text in ("according", "per")
            return words[at + 1 :] if is_dated or is_label or is_source else words
    return words


def _without_ruled_out(words: list[Word]) -> tuple[list[Word], tuple[str, ...]]:
    """Takes out ", not X", "instead of X", the X of "prefers Y over X" and of "moved from X to Y"."""
    kept: list[Word] = []
    ruled_out: list[str] = []
    previous = until = ""
    has_changed = prefers = False
    for at, word in enumerate(words):
        text = word.text
        if until and (text == until or text in _CLAUSE_ENDS or (ruled_out and text in ("for", "when", "if"))):
            until = ""
        if until:
            ruled_out += [word.term] * (word.kind != GRAMMAR)
        elif text == "from" and has_changed and any(later.text == "to" for later in words[at:]):
            until = "to"
        elif (
            text == "instead"
            or (text in ("not", "never") and previous in (",", "(") and _is_short_phrase(words[at + 1 :]))
            or (prefers and text == "above")
        ):
            until = ","
        else:
            kept.append(word)
        has_changed, prefers = has_changed or text in vocabulary.CHANGE_VERBS, prefers or text in _PREFERRING
        previous = text
    return kept, tuple(ruled_out)


def _is_short_phrase(words: Sequence[Word]) -> bool:
    """Whether a negation is followed by a thing, and not by a request as in "If it fails, never retry"."""
    return bool(words) and words[0].text not in _BASE_VERBS - {"email", "call", "post"}


def _clauses(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    start = 0
    for at, word in enumerate(words):
        is_remark = word.text == "," and at + 1 < len(words) and words[at + 1].text in vocabulary.REMARKS
        if word.text in _CLAUSE_ENDS or is_remark:
            is_abbreviation = word.text == "." and words[at - 1].text in ("mr", "mrs", "ms", "dr", "approx")
            is_range = at and words[at - 1].kind == quantities.TIME and word.text in "-\u2013"
            # A word or two before a dash or a bracket is a label or a subject, and no clause.
            is_label = not start and word.text not in ".;!?" and _find_verb(words[:at])[0] is None
            if not (is_abbreviation or is_range or is_label):
                if at > start:
                    yield words[start:at]
                start = at + 1
    if start < len(words):
        yield words[start:]


def _find_verb(clause: Sequence[Word]) -> tuple[int | None, bool]:
    """The position of the main verb, or of the colon that stands for it, and whether it is a request."""
    texts = [word.text for word in clause]
    start, colon = 0, None
    if texts and texts[0] in _OPENERS and "," in texts:
        start = texts.index(",") + 1
    elif ":" in texts and _SURE_VERBS.isdisjoint(texts[: texts.index(":")]):
        colon = texts.index(":")
        start = colon + 1
    first = start
    while first < len(texts) and texts[first] in _BEFORE_A_REQUEST:
        first += 1
    end = next((at for at in range(first + 1, len(texts)) if texts[at] in vocabulary.CONDITIONS), len(texts))
    texts += ["", ""]
    opening, following = texts[first], texts[first + 1]
    is_name = first < end and first > start and clause[first].kind == NAME
    if (
        first < end
        and not is_name
        and (first > start or opening in vocabulary.VERBS or following in vocabulary.DETERMINERS)
    ):
        is_subject = first == start and opening not in _BASE_VERBS and clause[first].kind != PLAIN
        if not is_subject and following not in vocabulary.AUXILIARIES:
            return first, True
    guess = None
    for at in range(start, end):
        text, previous, following = texts[at], texts[at - 1], texts[at + 1]
        if text in vocabulary.AUXILIARIES:
            return at, False
        if previous in _BEFORE_A_NOUN or (at and clause[at - 1].is_possessive) or clause[at].kind == NAME:
            continue
        if at == start + 1 and previous in ("we", "they") and text in _BASE_VERBS:
            return at, False
        is_plural_verb = at > start and text in _BASE_VERBS and previous.endswith("s")
        if following in vocabulary.AUXILIARIES:
            continue
        takes_object = at > start and text in _BASE_VERBS and following in vocabulary.DETERMINERS
        if text in _SURE_VERBS or ((is_plural_verb or takes_object) and text in vocabulary.VERBS):
            return at, False
        if guess is None and at > start and following not in _POSSIBLE_VERBS:
            ends_phrase = following in _BEFORE_A_NOUN or (
                bool(following) and clause[at + 1].kind not in _NOUN_KINDS
            )
            is_inflected = text.endswith(("s", "ed")) and clause[at].kind == PLAIN and following != "of"
            if text in _POSSIBLE_VERBS or is_plural_verb or (is_inflected and ends_phrase):
                guess = at
    if opening in _BASE_VERBS and (guess is None or texts[guess] not in ("runs", "starts", "ends")):
        return first, True
    return (colon if guess is None else guess), False


def _is_past(clause: Sequence[Word], verb: int | None) -> bool:
    if verb is None or any(word.text in vocabulary.CHANGE_VERBS or word.text == "now" for word in clause):
        return False
    text = clause[verb].text
    is_passive = verb + 1 < len(clause) and clause[verb + 1].text in ("by", "to", "in", "as")
    return text in _PAST or (text.endswith("ed") and text not in _BASE_VERBS and not is_passive)


def _tokens(clause: Sequence[Word], verb: int | None, is_request: bool) -> Iterator[Token]:
    if verb is None:
        verb = _before_trailing_value(clause)
        verb_text = ":"
    else:
        verb_text = clause[verb].text
    rest = clause[verb:]
    has_many = _allows_many(clause, verb)
    is_holder = _names_a_holder(clause[:verb], rest)
    prefers = any(word.text in _PREFERRING for word in clause)
    states_role = any(word.term in _ROLES for word in clause)
    after = ""
    in_condition = has_object = False
    if verb_text in vocabulary.COPULAS and len(rest) == 2 and rest[1].kind == GENERIC:
        clause = [*clause[:-1], rest[1]._replace(kind=PLAIN)]  # It is the whole claim: "The branch is main".
    for at, word in enumerate(clause):
        if word.text in vocabulary.PREPOSITIONS:
            after = word.text
        elif word.text in vocabulary.CONDITIONS:
            in_condition, after = True, ""
        elif word.text == "," or at == verb:
            in_condition, after = in_condition and at > verb, ""
        if word.kind == GRAMMAR:
            continue
        following = clause[at + 1] if at + 1 < len(clause) else None
        place: Place = "condition" if in_condition else "subject" if at < verb else "claim"
        is_participle = verb_text in vocabulary.AUXILIARIES and not has_object and not after
        if place == "claim" and word.kind in (PLAIN, GENERIC) and verb_text != ":":
            is_verb = word.text.endswith(("ed", "ing")) or word.text in _BASE_VERBS or word.text in _PAST
            place = "verb" if at == verb or (is_participle and is_verb) else place
        is_source = after == "from" and not (has_object or is_request)
        if word.kind in quantities.KINDS:
            is_value = _is_value_quantity(clause, at, verb, place)
        elif place == "subject":
            is_value = is_holder and word.kind in (NAME, PLAIN)
        elif place != "claim" or word.is_possessive:
            is_value = False
        elif word.kind in vocabulary.CHOICES:
            is_value = not has_many and (after not in vocabulary.TOPIC_PREPOSITIONS or word.kind == "weekday")
        elif has_many or is_holder or (after in vocabulary.TOPIC_PREPOSITIONS and not is_source):
            is_value = False
        elif word.kind == NAME:
            is_last = following is None or following.kind in (NAME, GENERIC) or following.text in _OPENERS
            is_chosen = verb_text in vocabulary.CHOOSING_VERBS and not has_object
            is_value = not is_request or is_chosen or bool(after and has_object and is_last)
        else:
            is_named = following is not None and following.text in vocabulary.CATEGORIES
            is_attribute = verb_text in (":", "=", "means") or (states_role and not is_request)
            is_named = is_named or (following is None and clause[at - 1].text in vocabulary.NAMED_AFTER)
            is_value = word.kind == PLAIN and (
                (is_named and (bool(after) or not is_request or verb_text == "use"))
                or (after == "by" and not is_request)
                or (after in ("as", "in") and clause[at - 1].text == after and following is None)
                or ((prefers or is_attribute) and following is None)
            )
        has_object = has_object or (place == "claim" and not is_value)
        kind = NAME if place == "subject" and is_value and word.kind == PLAIN else word.kind
        if (
            kind == GENERIC
            and at > verb
            and clause[at - 1].kind == quantities.NUMBER
            and word.text.endswith("s")
        ):
            kind = PLAIN  # What is counted matters: "40 columns".
        # "Inactive users are billed" is about other users, and does not deny that active ones are.
        is_topic = place in ("subject", "condition") or after in vocabulary.TOPIC_PREPOSITIONS
        yield _token(
            _NOT + word.term if word.negates and is_topic else word.term, kind, place, is_value, after
        )


def _allows_many(clause: Sequence[Word], verb: int) -> bool:
    """Whether the claim can hold for several things at once: "supports CSV", but not "supports only CSV"."""
    texts = {word.text for word in clause}
    if "also" in texts or not texts.isdisjoint(("only", *vocabulary.CHANGE_VERBS)):
        return "also" in texts
    verbs, then = clause[verb : verb + 2], [word.text for word in clause[verb + 1 : verb + 3]]
    if then[:1] == ["from"] or then == ["used", "by"]:
        return then[0] == "used"
    if verbs and verbs[0].text not in vocabulary.AUXILIARIES:
        verbs = verbs[:1]
    return any(word.term in _MANY_OBJECTS and word.text not in ("handled", "held") for word in verbs)


def _names_a_holder(subject: Sequence[Word], rest: Sequence[Word]) -> bool:
    """Whether the subject holds a role that only one can: "Alice owns X", "Bob is the DBA of X"."""
    if len(subject) > 1 and subject[0].text == "only":
        return all(word.kind == NAME for word in subject[1:])
    if not subject or len(rest) < 2 or any(word.is_possessive for word in subject):
        return False
    is_team = len(subject) <= 4 and subject[-1].text in ("team", "squad", "group")
    named = [word for word in subject if word.text not in vocabulary.TITLES]
    is_name = len(named) <= 2 and all(word.kind in (PLAIN, NAME) for word in named)
    if rest[0].text in ("is", "remains"):
        is_role = rest[1].text in ("the", "our") or rest[1].is_possessive or rest[1].term in _ROLES
    else:
        is_role = rest[0].term in _ROLES and rest[0].text.endswith("s")
    return is_role and (is_name or is_team)


def _before_trailing_value(clause: Sequence[Word]) -> int:
    """With no verb, as in "Acme feed at 02:00 UTC", the claim is the last quantity, or the last phrase."""
    phrase = max(
        (at for at, word in enumerate(clause) if word.text in _LEADING_TO_A_VALUE), default=len(clause)
    )
    last = max((at for at, word in enumerate(clause) if word.kind in quantities.KINDS), default=None)
    if last is None:
        return phrase
    while 0 < last < len(clause) and clause[last - 1].kind in quantities.KINDS - {quantities.NUMBER}:
        last -= 1
    return last


def _is_value_quantity(clause: Sequence[Word], at: int, verb: int, place: Place) -> bool:
    if place == "subject":
        return (at == 0 or clause[at - 1].text in _BOUNDS) and clause[at].kind != quantities.DATE
    if clause[at].kind != quantities.NUMBER:
        return place != "condition" or clause[at].kind != quantities.DATE
    previous = clause[at - 1]
    following = clause[at + 1] if at + 1 < len(clause) else None
    if previous.text in vocabulary.NUMBERED and at - 1 != verb:
        return False
    counts = following is not None and (following.text == "times" or following.kind in (PLAIN, GENERIC))
    if (
        counts
        or previous.text in vocabulary.VALUE_LABELS
        or previous.term in _VALUE_LABELS
        or "." in clause[at].term
        or ("_" in previous.text and at - 1 > verb)  # A setting: "needs batch_size 500".
    ):
        return True
    if place == "condition":
        return previous.text in _BOUNDS
    # A number after a noun is its name: "worker 3", "HTTP 429".
    is_label = at - 1 > verb and previous.kind in (PLAIN, GENERIC, NAME) and previous.text[-1] != "s"
    return not is_label and previous.text not in ("on", "for", "with")
