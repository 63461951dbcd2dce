"""
Finds the groups of notes that repeat or contradict each other, in time linear in their number.

Each note is filed under a few keys, and compared with the last few notes under each. One key is its whole
topic, which finds the same wording among any number of notes. The others are its rarest words, which find
a rewording.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

from airflow_agent_memory.core.health import quantities
from airflow_agent_memory.core.health.comparison import Relation, compare, have_other_subjects
from airflow_agent_memory.core.health.statements import Assertion, read_statement
from airflow_agent_memory.core.health.words import GENERIC, GRAMMAR, NAME, PLAIN, read_words
from airflow_agent_memory.core.notes import kinds
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.notes.sections import NEUTRAL_HEADING
from airflow_agent_memory.core.search.tokens import ENGLISH

#: A longer note makes many claims, which these rules cannot tell apart.
_MAX_LENGTH = 1500

_NOTES_PER_KEY = 6
_RAREST_WORDS = 3
_MOST_COMPARISONS = 4
_MEMBERS_CHECKED = 4


@dataclass(frozen=True, slots=True)
class Group:
    relation: Relation
    #: Positions in the list of notes.
    members: tuple[int, ...]


@dataclass(slots=True)
class _Item:
    place: int
    statement: Assertion
    terms: tuple[str, ...]
    #: The terms that a related note must have too: the names in its subject.
    required: tuple[str, ...]
    heading: frozenset[str]
    context: frozenset[str]
    group: _Growing | None = None


@dataclass(slots=True)
class _Growing:
    relation: Relation
    items: list[_Item]


def find_groups(notes: Sequence[NoteVersion], own_count: int, language: str = ENGLISH) -> list[Group]:
    """
    Each note is in at most one group, and each group has one of the first ``own_count`` notes.

    :param notes: A scope's notes, then those of the wider scopes, each in document order.
    """
    items = list(_items(notes, language))
    frequency = Counter(term for item in items for term in {*item.terms, *item.context})
    filed: dict[int, tuple[_Item, ...]] = {}
    groups: list[_Growing] = []
    for item in items:
        if any(frequency[term] == 1 for term in item.required):
            continue
        keys = [hash(key) for key in _keys(item, frequency)]
        candidates = {other.place: other for key in keys for other in reversed(filed.get(key, ()))}
        _join(item, list(candidates.values()), groups, is_exact=language != ENGLISH)
        if item.place < own_count:
            for key in keys:
                filed[key] = (*filed.get(key, ())[1 - _NOTES_PER_KEY :], item)
    found = [Group(one.relation, tuple(sorted(i.place for i in one.items))) for one in groups if one.items]
    for group in groups:
        group.items.clear()  # Breaks the reference cycles, so that the memory is freed at once.
    return found


def _items(notes: Sequence[NoteVersion], language: str) -> Iterator[_Item]:
    """Leaves out steps, code and tables: they repeat with good reason, and make no sense alone."""
    lead_in: NoteVersion | None = None
    for place, note in enumerate(notes):
        kind = kinds.kind_of(note.marker, note.text)
        if lead_in and (kind == kinds.PARAGRAPH or _saved_as(lead_in) != _saved_as(note)):
            lead_in = None
        if kinds.announces(note.text):
            lead_in = note
        elif (
            kind in (kinds.ITEM, kinds.PARAGRAPH) and len(note.text) <= _MAX_LENGTH and "```" not in note.text
        ):
            statement = read_statement(note.text, language)
            title = "" if note.heading == NEUTRAL_HEADING else note.heading
            heading = _terms_of(f"{title} {lead_in.text}" if lead_in else title, language)
            context = _with_key(heading, note.scope.key, language) if note.scope.key else heading
            main = statement.tokens[: statement.main_length]
            required = (t.term for t in main if t.kind in (NAME, quantities.NUMBER) and not t.is_value)
            terms = tuple({token.term: None for token in statement.tokens})
            yield _Item(place, statement, terms, tuple(required), heading, context)


def _saved_as(note: NoteVersion) -> Hashable:
    return note.scope, note.heading, note.origin_revision


@lru_cache(maxsize=256)
def _terms_of(title: str, language: str) -> frozenset[str]:
    words = read_words(title[-_MAX_LENGTH:].replace(">", ","), language)
    return frozenset(word.term for word in words if word.kind != GRAMMAR)


@lru_cache(maxsize=256)
def _with_key(heading: frozenset[str], key: str, language: str) -> frozenset[str]:
    return heading | _terms_of(key, language)


def _keys(item: _Item, frequency: Counter[str]) -> Iterator[Hashable]:
    main = item.statement.tokens[: item.statement.main_length]
    topic = {token.term for token in main if not token.is_value and token.kind != GENERIC}
    yield frozenset(item.terms), item.heading
    yield frozenset(topic), item.heading
    yield frozenset(topic)
    words = topic | {token.term for token in main if token.kind == PLAIN} or set(item.terms)
    rarest = sorted((frequency[term], term) for term in words if frequency[term] > 1)[:_RAREST_WORDS]
    yield from (term for _, term in rarest)
    # In a large memory even the rarest word is in many notes, but two of them together are not.
    yield from combinations([term for count, term in rarest if count > _NOTES_PER_KEY], 2)


def _join(item: _Item, candidates: Sequence[_Item], groups: list[_Growing], *, is_exact: bool) -> None:
    known = {*item.terms, *item.context}
    overlaps = [
        (len(known.intersection(other.terms)) / (len(item.terms) + len(other.terms)), other)
        for other in candidates
        if known.issuperset(other.required) and other.terms
    ]
    overlaps.sort(key=lambda pair: -pair[0])
    comparable = (other for _, other in overlaps if _may_compare(item, other))
    for _, other in zip(range(_MOST_COMPARISONS), comparable, strict=False):
        if item.group and item.group is other.group:
            continue
        relation = compare(item.statement, other.statement, item.context, other.context)
        # In another language, the one word that differs may be a negation.
        if relation and not (is_exact and relation.kind == "duplicate" and {*item.terms} != {*other.terms}):
            _merge(item, other, relation, groups)


def _may_compare(one: _Item, other: _Item) -> bool:
    """Under two headings, the same words are about two things, unless the notes name their headings."""
    if any(term not in other.terms and term not in other.context for term in one.required):
        return False
    if one.heading == other.heading or not (one.heading and other.heading):
        return True
    return (one.heading ^ other.heading).issubset((*one.terms, *other.terms))


def _merge(one: _Item, other: _Item, relation: Relation, groups: list[_Growing]) -> None:
    """A vague note may match two about different things, which must not end up in one group through it."""
    ours, theirs = (item.group.items[-_MEMBERS_CHECKED:] if item.group else [item] for item in (one, other))
    for a, b in ((a, b) for a in ours for b in theirs if a is not one or b is not other):
        if not _may_compare(a, b) or have_other_subjects(a.statement, b.statement):
            return
    for item in (one, other):
        if item.group is None:
            item.group = _Growing(relation, [item])
    assert one.group
    assert other.group
    small, large = sorted((one.group, other.group), key=lambda group: len(group.items))
    if len(large.items) == 1:
        groups.append(large)
    relations = (large.relation, small.relation, relation)
    large.relation = next((each for each in relations if each.kind == "conflict"), relation)
    for item in small.items:
        item.group = large
    large.items += small.items
    small.items = []
