"""Three-way merge of a text file, line by line. Unlike Git's, it takes changes to neighbouring lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from airflow_agent_memory.core.notes.merge import Clash, Merged

Preference = Literal["ours", "theirs", "both"]

# Comparing takes quadratic time, so a larger changed region counts as one change.
_MOST_LINE_PAIRS = 1_000_000


class _Hunk(NamedTuple):
    """One side replaced ``base[start:end]`` with ``lines``."""

    start: int
    end: int
    is_theirs: bool
    lines: Sequence[str]


def merge_lines(base: str, ours: str, theirs: str, prefer: Preference = "ours") -> Merged:
    """Combine what two sides did to an LF text. Where both added lines at one spot, ours come first."""
    if theirs in (base, ours):
        return Merged(ours, ())
    if ours == base:
        return Merged(theirs, ())
    old = _lines(base)
    hunks = [*_hunks(old, _lines(ours), is_theirs=False), *_hunks(old, _lines(theirs), is_theirs=True)]
    merged: list[str] = []
    clashes, done = [], 0
    for group in _overlapping(hunks):
        start, end = group[0].start, max(hunk.end for hunk in group)
        was = old[start:end]
        our, their = (_applied(old, start, end, group, side) for side in (False, True))
        if their in (was, our):
            kept = our
        elif our == was:
            kept = their
        elif not was:
            kept = our + their
        else:
            clashes.append(Clash("\n".join(was), "\n".join(our), "\n".join(their)))
            kept = {"ours": our, "theirs": their, "both": our + their}[prefer]
        merged += old[done:start] + kept
        done = end
    merged += old[done:]
    decides_ending = ours if theirs.endswith("\n") == base.endswith("\n") else theirs
    ending = "\n" if merged and (decides_ending.endswith("\n") or not merged[-1]) else ""
    return Merged("\n".join(merged) + ending, tuple(clashes))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str], *, is_theirs: bool) -> Iterator[_Hunk]:
    head = _equal_count(old, new)
    tail = _equal_count(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(before) * len(after) > _MOST_LINE_PAIRS:
        spans = [(0, len(before), 0, len(after))]
    else:
        spans = [
            code[1:] for code in SequenceMatcher(None, before, after).get_opcodes() if code[0] != "equal"
        ]
    for start, end, new_start, new_end in spans:
        lines, count = after[new_start:new_end], end - start
        start, end = head + start, head + end
        # Lines that were appended stay out of any clash over the last line.
        if end == len(old) and 0 < count < len(lines):
            yield _Hunk(end, end, is_theirs, lines[count:])
            lines = lines[:count]
        yield _Hunk(start, end, is_theirs, lines)


def _equal_count(one: list[str], other: list[str]) -> int:
    differing = (at for at, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differing, min(len(one), len(other)))


def _overlapping(hunks: list[_Hunk]) -> list[list[_Hunk]]:
    """Groups, in order, of the hunks that share lines of the base, or that insert at the same spot."""
    groups: list[list[_Hunk]] = []
    end = 0
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        if groups and (hunk.start < end or groups[-1][0].start == hunk.end):
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
        end = max(end, hunk.end)
    return groups


def _applied(old: list[str], start: int, end: int, group: list[_Hunk], is_theirs: bool) -> list[str]:
    """What one side has in place of ``old[start:end]``."""
    lines: list[str] = []
    for hunk in group:
        if hunk.is_theirs == is_theirs:
            lines += [*old[start : hunk.start], *hunk.lines]
            start = hunk.end
    return lines + old[start:end]
