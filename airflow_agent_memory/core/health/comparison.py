"""Decides whether two statements say the same, contradict each other, or neither."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import product
from typing import Literal, NamedTuple

from airflow_agent_memory.core.health import quantities, vocabulary
from airflow_agent_memory.core.health.statements import Assertion, Token
from airflow_agent_memory.core.health.words import GENERIC, NAME, PLAIN, term_of

#: One note may state these where the other leaves them out.
_OPTIONAL_KINDS = (GENERIC, "time zone", "frequency", "part of the day", "manner", "direction")
_KNOWN_VERBS = frozenset(map(term_of, vocabulary.VERBS | vocabulary.NOUN_VERBS))
#: With these, a note says little more than that something is so.
_LIGHT_VERBS = frozenset(
    map(term_of, ["run", "send", "store", "keep", "arrive", "contact", "start", "expire"])
)
_ORDER_WORDS = ("before", "after")
_ORDER = frozenset(map(term_of, _ORDER_WORDS))
_OPEN_CHOICES = ("separator", "channel", "currency", "language", "unit", "colour", "type")
_BEFORE_AN_ANSWER = ("at", "in", "as", "by", "via", "with", "through")
_NO_TERMS: frozenset[str] = frozenset()


class Relation(NamedTuple):
    kind: Literal["duplicate", "conflict"]
    #: For a conflict, what differs: "negation", "order", or the kind of a value, such as "time".
    cause: str = ""


_DUPLICATE = Relation("duplicate")


def compare(
    one: Assertion,
    other: Assertion,
    one_context: Collection[str] = _NO_TERMS,
    other_context: Collection[str] = _NO_TERMS,
) -> Relation | None:
    """A context holds the terms that a note need not repeat: those of its heading and its key."""
    if relation := _compare(one, other, one_context, other_context):
        return relation
    rests = [statement.tokens[statement.main_length :] for statement in (one, other)]
    if not any(rests):
        return None
    relation = _compare(one.main_clause(), other.main_clause(), one_context, other_context)
    # Another name in a remark makes another subject, unless it goes with the name that differs.
    if relation and relation.cause != NAME and _have_other_names(one, other):
        return None
    if relation != _DUPLICATE:
        return relation
    # A short remark does not make a repeat a new note, but another claim does.
    is_remark = all(
        len(rest) <= one.main_length + 1 and not any(token.kind in quantities.KINDS for token in rest)
        for rest in rests
    )
    return relation if is_remark and not all(rests) else None


def have_other_subjects(one: Assertion, other: Assertion) -> bool:
    """Whether each is about something that the other does not mention."""
    return all(
        any(token.place in ("subject", "condition") and not token.is_value for token in _only_in(a, b))
        for a, b in ((one, other), (other, one))
    )


def _have_other_names(one: Assertion, other: Assertion) -> bool:
    return all(
        any(token.kind == NAME and token in a.tokens[a.main_length :] for token in _only_in(a, b))
        for a, b in ((one, other), (other, one))
    )


def _only_in(one: Assertion, other: Assertion, context: Collection[str] = _NO_TERMS) -> list[Token]:
    terms = {token.term for token in other.tokens}
    own = {token.term: token for token in one.tokens if token.term not in terms and token.term not in context}
    return list(own.values())


def _compare(
    one: Assertion, other: Assertion, one_context: Collection[str], other_context: Collection[str]
) -> Relation | None:
    left, right = _only_in(one, other, other_context), _only_in(other, one, one_context)
    other_terms = {token.term for token in other.tokens}
    shared = [token for token in one.tokens if token.term in other_terms or token.term in other_context]
    if all(token.kind in quantities.KINDS for token in shared):
        return None
    is_opposite = one.is_negated != other.is_negated
    if _is_same_moment(left, right):
        left, right = ([t for t in side if t.kind not in ("time", "time zone")] for side in (left, right))
    elif any(token.term in _ORDER for token in one.tokens) and not other_terms.isdisjoint(_ORDER):
        is_reversed = any(token.term in _ORDER for token in left) != _is_mirrored(one, other)
        left, right = ([token for token in side if token.term not in _ORDER] for side in (left, right))
        if is_reversed and not left and not right:
            return None if is_opposite or one.is_negated else Relation("conflict", "order")
        if is_reversed:
            return None
    elif not left and not right and (swapped := _swapped(one, other)):
        is_conflict = all(token.is_value for token in swapped) and not is_opposite
        return Relation("conflict", swapped[0].kind) if is_conflict else None

    differing = _differing_values(one, other, left, right)
    left, right = ([token for token in side if token not in differing] for side in (left, right))
    is_strict = bool(differing) or is_opposite
    if not is_strict and _is_one_idle_word([*left, *right], shared, one, other):
        left, right = [], []
    if not _is_rewording(left, right, shared, is_strict=is_strict):
        return None
    if differing:
        # Two reports that differ are of two events, unless they differ only in what follows the report.
        are_events = any(
            s.is_event and not {*differing}.isdisjoint(s.tokens[: s.main_length]) for s in (one, other)
        )
        is_clear = not (is_opposite or are_events) and _is_one_claim(differing)
        # "Never on Friday" and "never on Monday" can both hold, but two limits cannot.
        is_limit = all(token.kind in quantities.KINDS - {quantities.DATE} for token in differing)
        return (
            Relation("conflict", differing[0].kind) if is_clear and (is_limit or not one.is_negated) else None
        )
    has_rests = one.main_length < len(one.tokens) and other.main_length < len(other.tokens)
    if is_opposite or (has_rests and (one.later_negations - other.later_negations) % 2):
        is_moved = is_opposite and (one.later_negations - other.later_negations) % 2 and has_rests
        return None if is_moved else Relation("conflict", "negation")
    return _DUPLICATE if len(shared) > 1 or not (left or right) else None


def _is_same_moment(left: Sequence[Token], right: Sequence[Token]) -> bool:
    """Whether they are one time in two zones."""
    minutes = set()
    for side in (left, right):
        terms = {token.kind: token.term for token in side}
        if "time" not in terms or terms.get("time zone") not in vocabulary.ZONE_OFFSETS:
            return False
        hour, minute = map(int, terms["time"].split(":"))
        minutes.add((hour - vocabulary.ZONE_OFFSETS[terms["time zone"]]) % 24 * 60 + minute)
    return len(minutes) == 1


def _is_mirrored(one: Assertion, other: Assertion) -> bool:
    """Whether what follows "before" or "after" in each note precedes it in the other."""
    first, second = ({t.term for t in s.tokens if t.after in _ORDER_WORDS} - _ORDER for s in (one, other))
    return bool(
        (first - second) & {token.term for token in other.tokens}
        and (second - first) & {token.term for token in one.tokens}
    )


def _swapped(one: Assertion, other: Assertion) -> list[Token]:
    """The two words that changed places, if the notes are otherwise alike: "from A to B", "from B to A"."""
    if len(one.tokens) != len(other.tokens):
        return []
    moved = [(a, b) for a, b in zip(one.tokens, other.tokens, strict=True) if a.term != b.term]
    if len(moved) != 2 or any((a.after, a.place, a.kind) != (b.after, b.place, b.kind) for a, b in moved):
        return []
    first, second = (a for a, _ in moved)
    if "verb" in (first.place, second.place):
        return []  # "Flights are booked" and "Book flights", whose verb was not recognised.
    is_list = (first.after, first.place) == (second.after, second.place)
    return [] if is_list and first.kind not in quantities.KINDS else [first, second]


def _differing_values(
    one: Assertion, other: Assertion, left: Sequence[Token], right: Sequence[Token]
) -> list[Token]:
    """The values of each note for which the other has another of the same kind."""
    refuted = [t for t in left if t.term in other.ruled_out] + [t for t in right if t.term in one.ruled_out]
    if refuted and left and right and len(left) + len(right) <= 4:
        return [*left, *right]

    def group(token: Token) -> str:
        return NAME if token.kind == PLAIN else token.kind

    kinds = {group(t) for t in left if t.is_value} & {group(t) for t in right if t.is_value}
    differing = [token for token in (*left, *right) if token.is_value and group(token) in kinds]
    if not differing and len(left) == len(right) == 1 and left[0].is_value and right[0].is_value:
        # A known choice against a name, as in "by email" and "by PagerDuty".
        pair = {left[0].kind, right[0].kind}
        if pair == {"month", quantities.DATE}:
            months = {quantities.month_of(token.kind, token.term) for token in (*left, *right)}
            return [*left, *right] if len(months - {None}) == 2 else []
        if NAME in pair and pair.isdisjoint(quantities.KINDS) and left[0].after == right[0].after:
            return [*left, *right]
    if not differing and len(left) == len(right) == 1 and left[0].after == right[0].after != "":
        # A known choice against any word after the same preposition, as in "with tabs" and "with spaces".
        choice, word = sorted((left[0], right[0]), key=lambda token: token.kind == PLAIN)
        if choice.is_value and choice.kind in _OPEN_CHOICES and word.kind == PLAIN:
            return [choice, word]
        # Any two words in the same phrase of a claim that has room for one: "at dock 2" and "at dock 5".
        is_answer = word.place == choice.place == "claim" and word.after in _BEFORE_AN_ANSWER
        if is_answer and word.kind == choice.kind and not (one.allows_many or other.allows_many):
            return [choice, word] if word.kind in (PLAIN, quantities.NUMBER) else []
    names = {token.after for token in differing if group(token) == NAME and token.place == "claim"}
    # "Stored in S3" and "stored as Avro" answer two questions.
    return [] if len(names - {"", "to", "by"}) > 1 else differing


def _is_one_claim(differing: Sequence[Token]) -> bool:
    """When several things differ, one of them is usually the subject: "9:00 on Monday", "11:00 on Sunday"."""
    if len(differing) == 2 and len({token.kind for token in differing} & quantities.KINDS) < 2:
        return True
    kinds = {NAME if token.kind == PLAIN else token.kind for token in differing} - {"time zone"}
    if len(differing) > 2 and any(t.place != "claim" and t.kind != NAME for t in differing):
        return False
    if kinds == {NAME}:
        return len({(token.place, token.after) for token in differing}) <= 2
    return len(kinds) <= 1 or kinds <= quantities.KINDS - {quantities.DATE}


def _is_one_idle_word(extra: Sequence[Token], shared: Sequence[Token], *statements: Assertion) -> bool:
    """As in "cache entries expire after 15 minutes". An opening word narrows: "staging cache expires"."""
    if len(extra) != 1 or len(shared) < 4 or not any(token.is_value for token in shared):
        return False
    [word] = extra
    narrows = word.place == "condition" or word.after in vocabulary.TOPIC_PREPOSITIONS
    return word.kind == PLAIN and not narrows and all(word not in one.tokens[:1] for one in statements)


def _is_rewording(
    left: Sequence[Token], right: Sequence[Token], shared: Sequence[Token], *, is_strict: bool
) -> bool:
    """Whether the words that only one of the notes has leave it about the same thing."""
    for kind in _OPTIONAL_KINDS:
        places = [{token.place for token in side if token.kind == kind} for side in (left, right)]
        if places[0] & places[1] or (kind != GENERIC and all(places)):
            return False
    if is_strict and any(
        a.kind == GENERIC
        and b.kind == PLAIN
        and a.place == b.place
        and _LIGHT_VERBS.isdisjoint((a.term, b.term))
        for side, other_side in ((left, right), (right, left))
        for a, b in product(side, other_side)
    ):
        return False
    has_value = is_strict or any(token.is_value for token in shared)
    left, right = ([t for t in side if t.kind not in _OPTIONAL_KINDS] for side in (left, right))
    for token in (*left, *right):
        if token.kind == NAME and token.is_value and any(t.kind == NAME and t.is_value for t in shared):
            continue  # A surname.
        narrows = token.place in ("subject", "condition") or token.after in vocabulary.TOPIC_PREPOSITIONS
        is_light = token.term in _LIGHT_VERBS or token.term == "max"
        if token.kind != PLAIN or (narrows and not is_light):
            return False
    if left and right:
        if is_strict or not has_value:
            return all(token.term in _LIGHT_VERBS for token in (*left, *right)) and not is_strict
        # Two verbs that are known, and not as synonyms, make two claims. So do two words in one place.
        verbs = [[t for t in side if t.place == "verb"] for side in (left, right)]
        known = [any(t.term in _KNOWN_VERBS - _LIGHT_VERBS for t in side) for side in verbs]
        if any(known) and all(any(t.term in _KNOWN_VERBS for t in side) for side in verbs):
            return False
        if all(any(token.place == "claim" for token in side) for side in (left, right)):
            return False
    weight = sum(token.term not in _LIGHT_VERBS for token in (*left, *right))
    return weight <= (len(shared) + is_strict) // 2
