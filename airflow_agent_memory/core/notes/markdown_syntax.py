"""Where the top-level blocks of a Markdown document begin and end.

This is CommonMark's outline, loosened for what people type: word processors' bullets, lists indented as
a whole, children indented by two columns under any marker. A CommonMark parser knows none of these, and
is too slow for 100,000 notes. A block's extent depends only on its own lines and the line after them,
which is what lets blocks be put together pair by pair. The exception is a fence or comment that is never
closed: it ends early, where CommonMark would let it swallow every note after it.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence

BOM = "\ufeff"
# How much deeper than its item's marker a line must be to belong to that item.
CHILD_INDENT = 2
CODE_INDENT = 4

_BULLET = r"(?:[-*+\u2013\u2014\u00b7]|[0-9]{1,9}[.)]|\([0-9]{1,3}\))(?:\s++|$)|[•◦‣▪▫●○■□・\u2043\uf0b7]\s*+"
_OPENING = re.compile(
    r"\s*+(?:(?P<rule>(?P<mark>[-*_])(?:(?P=mark){2,}+|(?: (?P=mark)){2,}+)$)"
    rf"|(?P<item>{_BULLET})"
    r"|(?P<fence>`{3,}+(?!.*`)|~{3,}+)"
    r"|(?P<heading>#{1,6}(?:\s|$))"
    r"|(?P<comment><!--)"
    r"|(?P<quote>>)"
    r"|(?P<table>\|))"
)
_MARKER = re.compile(rf"\s*+(?:{_BULLET})")
_UNDERLINE = re.compile(r" {0,3}(?:==++|--++)")
_YAML_KEY = re.compile(r"[\w-]++:(?:\s|$)")
_YAML_DETAIL = re.compile(r"\s|- |$")


def source_lines(document: str) -> list[str]:
    """The lines with their endings. Unlike ``str.splitlines``, only CR and LF end one."""
    return io.StringIO(document, newline="").readlines()


def bare(lines: Sequence[str]) -> list[str]:
    """The lines without endings, trailing space or BOMs. Every function below takes them in this form."""
    return [line.replace(BOM, "").rstrip() for line in lines]


def indent_of(line: str) -> int:
    depth = len(line) - len(line.lstrip())
    return depth and len(line[:depth].expandtabs(4))


def marker_of(line: str) -> str:
    """A list item's indentation, bullet and the space after it; empty for any other line."""
    match = _MARKER.match(line)
    return match.group() if match else ""


def closer_of(kind: str, lines: Sequence[str]) -> str:
    """The line that a fence or comment left open still needs; empty if it needs none."""
    if kind == "fence" and _fence_end(lines, 0) is None:
        return _fence_of(lines[0])
    if kind == "comment" and _comment_end(lines, 0) is None:
        return "-->"
    return ""


def front_matter_end(lines: Sequence[str]) -> int:
    """How many lines of YAML front matter the document starts with."""
    if len(lines) < 3 or lines[0] != "---" or not _YAML_KEY.match(lines[1]):
        return 0
    for number in range(2, len(lines)):
        line = lines[number]
        if line == "---":
            return number + 1
        if not (_YAML_KEY.match(line) or _YAML_DETAIL.match(line)):
            break
    return 0


def scan(lines: Sequence[str], *, at_top: bool = True) -> Iterator[tuple[str, int, int]]:
    """Yield each block's kind, first line and end. Blank lines go with the block before them.

    :param at_top: whether the lines start a document, the only place for front matter.
    """
    kinds = [_kind_of(line) for line in lines]
    start, count = 0, len(lines)
    # A failed search for a closing line is never repeated, which keeps this linear.
    unclosed: set[str] = set()
    while start < count:
        kind, end = kinds[start], start + 1
        if kind == "item":
            end = _item_end(lines, kinds, start)
        elif kind in ("fence", "comment"):
            end = _enclosed_end(kind, lines, start, unclosed)
        elif kind == "text" and end < count and _UNDERLINE.fullmatch(lines[end]):
            kind, end = "underlined heading", end + 1
        elif kind in ("text", "quote", "table"):
            while end < count and kinds[end] in ("text", "table", kind):
                end += 1
        elif start == 0 and at_top and (length := front_matter_end(lines)):
            kind, end = "front matter", length
        while end < count and not lines[end]:
            end += 1
        yield kind, start, end
        start = end


def _kind_of(line: str) -> str:
    if not line:
        return "blank"
    match = _OPENING.match(line)
    kind = (match and match.lastgroup) or "text"
    return "text" if kind == "heading" and indent_of(line) >= CODE_INDENT else kind


def _item_end(lines: Sequence[str], kinds: Sequence[str], start: int) -> int:
    depth = indent_of(lines[start]) + CHILD_INDENT
    for number in range(start + 1, len(lines)):
        line = lines[number]
        is_wrapped = kinds[number] == "text" and lines[number - 1]
        if line and not is_wrapped and indent_of(line) < depth:
            return number
    return len(lines)


def _enclosed_end(kind: str, lines: Sequence[str], start: int, unclosed: set[str]) -> int:
    mark = lines[start].lstrip()[0]
    if mark not in unclosed and (end := (_fence_end if kind == "fence" else _comment_end)(lines, start)):
        return end
    unclosed.add(mark)
    return start + 1 if kind == "comment" else _fence_end(lines, start, early=True) or len(lines)


def _fence_of(line: str) -> str:
    opening = line.lstrip()
    return opening[: len(opening) - len(opening.lstrip(opening[0]))]


def _fence_end(lines: Sequence[str], start: int, *, early: bool = False) -> int | None:
    """The end of a code fence: its closing line, or with ``early`` an earlier blank line or list item."""
    fence = _fence_of(lines[start])
    too_deep = indent_of(lines[start]) + CODE_INDENT
    for number in range(start + 1, len(lines)):
        line = lines[number].lstrip()
        if early and (not line or marker_of(line)):
            return number
        if line.startswith(fence) and not line.strip(fence[0]) and indent_of(lines[number]) < too_deep:
            return number + 1
    return None


def _comment_end(lines: Sequence[str], start: int) -> int | None:
    return next((number + 1 for number in range(start, len(lines)) if "-->" in lines[number]), None)
