"""Split a Markdown document into blocks and join them again, without changing a byte."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.markdown_syntax import (
    BOM,
    CHILD_INDENT,
    bare,
    closer_of,
    front_matter_end,
    indent_of,
    marker_of,
    scan,
    source_lines,
)
from airflow_agent_memory.core.text import newline_of

_MAX_HEADING = 500
_MAX_STACKED_BULLETS = 8
# At the start of a remembered text, a number says something: "31. Dezember", or "404) No such file".
_MEANINGFUL_NUMBER = re.compile(r"\(?[0-9]")
# CommonMark's way to end a list, so that an indented block after it does not become a child.
_LIST_END = "<!-- -->"
_CLOSER = re.compile(r"\s*(?:-->|`+|~+)\s*")


@dataclass(frozen=True, slots=True)
class Block:
    """One top-level piece of a document.

    :param raw: its exact source, with the blank lines after it.
    :param text: its content: no list marker, de-indented, LF only, stripped.
    :param heading: the headings in force, as ``A > B``. A heading's own path includes itself.
    :param is_note: false for headings, rules, front matter, comments, empty bullets and leading space.
    """

    raw: str
    text: str
    heading: str
    is_note: bool


def split(document: str) -> list[Block]:
    """Cut any string into blocks whose ``raw`` parts add up to it exactly."""
    source = source_lines(document.removeprefix(BOM))
    lines = bare(source)
    blocks = []
    titles: dict[int, str] = {}
    path = ""
    for kind, start, end in scan(lines):
        raw = "".join(source[start:end])
        if kind in ("heading", "underlined heading"):
            level, title = _heading(kind, lines[start:end])
            titles = {above: titles[above] for above in titles if above < level}
            titles[level] = title[:_MAX_HEADING]
            path = " > ".join(filter(None, titles.values()))[:_MAX_HEADING]
            blocks.append(Block(raw, title, path, False))
        else:
            text = _text(kind, lines[start:end])
            blocks.append(Block(raw, text, path, _is_note(kind, text)))
    if document.startswith(BOM):
        space = blocks.pop(0).raw if lines and not lines[0] else ""
        blocks.insert(0, Block(BOM + space, "", "", False))
    return blocks


def join(raws: Iterable[str]) -> str:
    """Put blocks together, adding only what keeps neighbours from running into one another.

    Blocks that come from one document, in order, give that document back exactly. Front matter is only
    front matter while it comes first.
    """
    raws = list(raws)
    parts: list[str] = []
    previous = first = ""
    for raw in raws:
        if raw.replace(BOM, "").strip():
            parts += previous, _glue(previous, raw, at_top=len(parts) == 2 and parts[0] in ("", BOM))
            previous, first = raw, first or raw
        else:
            previous += raw
    document = "".join(parts) + previous
    if any(map(_CLOSER.fullmatch, filter(None, parts[1::2]))):
        # An unclosed fence or comment needs closing only if it would swallow a later block.
        plain = "".join(raws)
        if [block.raw for block in split(plain)] == raws:
            return plain
    if first.lstrip(BOM).startswith("---") and _has_front_matter(document) and not _has_front_matter(first):
        # A rule has come to the top, where it would turn the notes up to the next rule into front matter.
        return newline_of(first) + document
    return document


def render_note(text: str, like: str | None = None) -> str:
    """The source of exactly one note that holds ``text``, whatever Markdown is in it.

    :param like: the source of the note being edited. Its marker, line ending and trailing blank lines
        are kept.
    """
    text = clean_note_text(text)
    if not text:
        raise InvalidInput("The note is empty. Give it some text.")
    like = like if like and like.replace(BOM, "").strip() else "- note\n"
    source = source_lines(like)
    lines = bare(source)
    last = max(number for number, line in enumerate(lines) if line)
    ending = source[last][len(source[last].rstrip("\r\n")) :] + "".join(source[last + 1 :])
    newline = newline_of(like)
    for marker in (marker_of(lines[0]), "- "):
        raw = _under_marker(marker, text, newline) + ending
        if [(block.text, block.is_note) for block in split(raw)] == [(text, True)]:
            return raw
    # "- " before more dashes can make a rule. "+ " never does.
    return _under_marker("+ ", text, newline) + ending


def clean_note_text(text: str) -> str:
    """Normalise a note's text for storage: LF only, stripped, and without a bullet of its own.

    A text that is a list of several items keeps all their bullets, and a leading number always stays.
    """
    cleaned = whole = "\n".join(bare(source_lines(text))).strip()
    for _ in range(_MAX_STACKED_BULLETS):
        lines = cleaned.split("\n")
        if not _is_single_item(lines):
            return cleaned
        cleaned = _text("item", lines)
    return whole


def _is_single_item(lines: Sequence[str]) -> bool:
    return (
        bool(marker_of(lines[0]))
        and not _MEANINGFUL_NUMBER.match(lines[0])
        and not any(marker_of(line) and indent_of(line) < CHILD_INDENT for line in lines[1:])
    )


def _heading(kind: str, lines: Sequence[str]) -> tuple[int, str]:
    line = lines[0].lstrip()
    if kind == "underlined heading":
        return (1 if lines[1].endswith("=") else 2), line
    title = line.lstrip("#")
    unclosed = title.rstrip("#")  # "## Title ##", but not "## C#"
    return len(line) - len(title), (unclosed if unclosed.endswith(" ") else title).strip()


def _text(kind: str, lines: Sequence[str]) -> str:
    first = lines[0]
    lead = marker_of(first) if kind == "item" else first[: len(first) - len(first.lstrip())]
    if len(lines) == 1 and kind != "fence":
        return first[len(lead) :]
    width = _child_width(lead) if kind == "item" else indent_of(first)
    text = "\n".join([first[len(lead) :], *(_dedent(line, width) for line in lines[1:])]).strip()
    if kind != "fence":
        return text
    # A fence reads the same before and after join() has closed it.
    closer = closer_of(kind, lines)
    if not closer:
        text, _, closer = text.rpartition("\n")
    return f"{text.rstrip()}\n{closer.lstrip()}"


def _is_note(kind: str, text: str) -> bool:
    if kind == "comment":
        return any(after.partition("<!--")[0].strip() for after in text.split("-->")[1:])
    return bool(text) and kind not in ("rule", "front matter")


def _child_width(marker: str) -> int:
    return max(len(marker.expandtabs(4)), indent_of(marker) + CHILD_INDENT)


def _dedent(line: str, width: int) -> str:
    column = cut = 0
    while column < width and cut < len(line) and line[cut].isspace():
        column += 4 - column % 4 if line[cut] == "\t" else 1
        cut += 1
    return line[cut:]


def _under_marker(marker: str, text: str, newline: str) -> str:
    first, *rest = text.split("\n")
    indent = " " * _child_width(marker) if marker else ""
    return newline.join([marker + first, *(line and indent + line for line in rest)])


def _has_front_matter(document: str) -> bool:
    return front_matter_end(bare(source_lines(document))) > 0


def _glue(previous: str, following: str, *, at_top: bool) -> str:
    is_plain_list = previous.startswith("- ") and previous.endswith("\n") and following.startswith("- ")
    if is_plain_list or previous in ("", BOM):
        return ""
    lines = bare(source_lines(previous))
    next_line = bare(source_lines(following)[:1])
    kind, start, _ = list(scan(lines, at_top=at_top))[-1]
    closer = closer_of(kind, lines[start:])

    def parts_them(glue: list[str]) -> bool:
        blocks = scan([*lines, *glue, *next_line], at_top=at_top)
        return any(start == len(lines) + len(glue) for _, start, _ in blocks)

    glue = [closer] if closer else next(filter(parts_them, ([], [""])), ["", _LIST_END, ""])
    if not previous.endswith(("\n", "\r")):
        glue = ["", *glue]
    # After a lone CR, an LF would only complete that line's ending.
    newline = "\r" if previous.endswith("\r") else newline_of(previous + following)
    return "".join(line + newline for line in glue)
