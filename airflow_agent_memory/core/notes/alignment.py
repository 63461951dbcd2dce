"""Match the blocks of an edited document to those of the original, for saving and for merging."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# A word, or one character of a script that has no spaces.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
# A word in more old blocks than this is too common to identify one. The bound keeps pairing near-linear.
_RARE = 8
_CANDIDATES = 4
_REWORDING_OVERLAP = 0.4
_FEW_WORDS = 3
_SHORT_TEXT = 30
_TYPO_LIKENESS = 0.8


class Piece(NamedTuple):
    """The fields of a block that alignment and merging compare.

    :param kind: ``note``, ``heading``, ``front matter`` and so on. An edit never changes it.
    :param text: what counts as its content; a new bullet or line ending leaves it the same.
    :param heading: the path of headings in force.
    :param body: its source, with LF endings and no blank lines around it.
    :param gap: the blank lines before it.
    :param fingerprint: if given, blocks that share it match even where their texts differ.
    """

    kind: str
    text: str
    heading: str
    body: str = ""
    gap: str = ""
    fingerprint: str = ""


class Alignment(NamedTuple):
    """Positions in the new document, mapped to positions in the old one.

    :param origins: where each block comes from.
    :param doubtful: a last note and an unrelated one in its place, which may be a rewrite or an append.
    """

    origins: dict[int, int]
    doubtful: dict[int, int]


def align(old: Sequence[Piece], new: Sequence[Piece]) -> Alignment:
    """Match equal blocks first, then pair the rest that lie between the same unmoved blocks."""
    origins: dict[int, int] = {}
    doubtful: dict[int, int] = {}
    # Neighbours come first, to tell apart blocks that say the same.
    for key in (_with_previous, _with_next, _with_heading, _between_neighbours, _alone, _by_fingerprint):
        taken = set(origins.values())
        origins |= pair_equal(
            ((at, key(old, at)) for at in range(len(old)) if at not in taken),
            ((at, key(new, at)) for at in range(len(new)) if at not in origins),
        )
    taken = set(origins.values())
    last_new = last_old = -1
    for next_new, next_old in [*((at, origins[at]) for at in unmoved(origins)), (len(new), len(old))]:
        gone = [at for at in range(last_old + 1, next_old) if at not in taken]
        fresh = gone and [at for at in range(last_new + 1, next_new) if at not in origins]
        if fresh:
            ends_section = next_new == len(new) or new[next_new].kind != "note"
            paired = _pair_reworded(
                {at: old[at] for at in gone}, {at: new[at] for at in fresh}, ends_section=ends_section
            )
            origins |= paired.origins
            doubtful |= paired.doubtful
        last_new, last_old = next_new, next_old
    return Alignment(origins, doubtful)


def pair_equal(old: Iterable[tuple[int, Hashable]], new: Iterable[tuple[int, Hashable]]) -> dict[int, int]:
    """Map each new position to an old one with the same key, in order, using each once."""
    waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
    for at, key in reversed(list(old)):
        waiting[key].append(at)
    return {at: waiting[key].pop() for at, key in new if waiting.get(key)}


def unmoved(origins: dict[int, int]) -> list[int]:
    """The keys of a longest increasing subsequence of the values. The other blocks were moved."""
    tails: list[int] = []
    before: dict[int, int] = {}
    for at in sorted(origins):
        length = bisect_left(tails, origins[at], key=origins.__getitem__)
        before[at] = tails[length - 1] if length else -1
        tails[length : length + 1] = [at]
    run = []
    at = tails[-1] if tails else -1
    while at >= 0:
        run.append(at)
        at = before[at]
    return run[::-1]


def is_rewording(old: Piece, new: Piece) -> bool:
    """Whether two blocks have enough words in common to be versions of one text."""
    if _overlap(*_words({0: old, 1: new}).values()):
        return True
    # A typo in a note of one or two words may leave no word in common.
    is_short = max(len(old.text), len(new.text)) <= _SHORT_TEXT
    return is_short and SequenceMatcher(None, old.text, new.text).ratio() >= _TYPO_LIKENESS


def _alone(pieces: Sequence[Piece], at: int) -> Hashable:
    return pieces[at][:2]


def _by_fingerprint(pieces: Sequence[Piece], at: int) -> Hashable:
    return pieces[at].kind, pieces[at].fingerprint or pieces[at].text


def _with_heading(pieces: Sequence[Piece], at: int) -> Hashable:
    return pieces[at][:3]


def _with_previous(pieces: Sequence[Piece], at: int) -> Hashable:
    return pieces[at][:3], pieces[at - 1].text if at else ""


def _with_next(pieces: Sequence[Piece], at: int) -> Hashable:
    return pieces[at][:3], pieces[at + 1].text if at + 1 < len(pieces) else ""


def _between_neighbours(pieces: Sequence[Piece], at: int) -> Hashable:
    """Tells equal notes apart when their heading was renamed."""
    near = (pieces[other] for other in (at - 1, at + 1) if 0 <= other < len(pieces))
    return pieces[at][:2], tuple(piece.text for piece in near if piece.kind == "note")


def _pair_reworded(gone: dict[int, Piece], fresh: dict[int, Piece], *, ends_section: bool) -> Alignment:
    """Pair the blocks removed at one place with those added there: by shared words, then in order."""
    old_words, new_words = _words(gone), _words(fresh)
    origins: dict[int, int] = {}
    taken: set[int] = set()
    for _, new_at, old_at in sorted(_likenesses(old_words, new_words)):
        if new_at not in origins and old_at not in taken and fresh[new_at].kind == gone[old_at].kind:
            origins[new_at] = old_at
            taken.add(old_at)
    in_order = pair_equal(
        ((at, piece.kind) for at, piece in gone.items() if at not in taken),
        ((at, piece.kind) for at, piece in fresh.items() if at not in origins),
    )
    doubtful = {}
    for new_at, old_at in in_order.items():
        # Notes are appended at the end, so there an unrelated sentence is more likely new than a rewrite.
        old, new = old_words[old_at], new_words[new_at]
        is_unrelated = min(len(old), len(new)) >= _FEW_WORDS and not _overlap(old, new)
        if ends_section and is_unrelated and fresh[new_at].kind == "note":
            doubtful[new_at] = old_at
        else:
            origins[new_at] = old_at
    return Alignment(origins, doubtful)


def _words(pieces: dict[int, Piece]) -> dict[int, set[str]]:
    return {at: set(_WORD.findall(piece.text.casefold())) for at, piece in pieces.items()}


def _overlap(old: set[str], new: set[str]) -> bool:
    return len(old & new) >= _REWORDING_OVERLAP * min(len(old), len(new))


def _likenesses(old: dict[int, set[str]], new: dict[int, set[str]]) -> Iterator[tuple[float, int, int]]:
    """Likely pairs as (distance, new position, old position)."""
    holders = defaultdict(list)
    for at, words in old.items():
        for word in words:
            holders[word].append(at)
    rare = {word: found for word, found in holders.items() if len(found) <= _RARE}
    for new_at, words in new.items():
        shared = Counter(at for word in sorted(words) for at in rare.get(word, ()))
        for old_at, _ in shared.most_common(_CANDIDATES):
            if _overlap(old[old_at], words):
                yield len(old[old_at] ^ words) / len(old[old_at] | words), new_at, old_at
