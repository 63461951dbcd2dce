"""Turn a Markdown file into one section under its own title."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from airflow_agent_memory.core.notes import layout, markdown, sections
from airflow_agent_memory.core.workspace.file_text import skill_description

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:#.*\n)*[\w-]+:.*\n(?:.*\n)*?)---[ \t]*(?:\n|$)")
_FIELD_OR_DETAIL = re.compile(r"[\w-]+:|[\s#\]}]|- |$")
#: Files with these names are about their folder.
_GENERIC_NAMES = ("skill", "readme", "index", "_index")
_MAX_TITLE = 200


@dataclass(frozen=True)
class TitledFile:
    """``body`` has no front matter, and no heading of level 1."""

    title: str
    body: str

    def under(self, title: str) -> str:
        return f"# {title}\n\n{self.body}"


def titled(path: str, text: str) -> TitledFile:
    """
    The title is the file's opening heading, else its front matter's ``title`` or ``name``, else its name.

    Front matter becomes a comment, which no model sees, and its ``description`` also a note.
    """
    fields, rest = _split_front_matter(text)
    blocks = layout.parse(rest, most_blocks=len(rest) + 1) or []
    levels = [sections.level_of(block) for block in blocks]
    first = next((at for at, block in enumerate(blocks) if block.is_note or levels[at]), None)
    if first is not None and levels[first] == 1 and blocks[first].text:
        title = blocks.pop(first).text
        del levels[first]
    else:
        title = _field(fields, "title") or _field(fields, "name") or _name(path)
    is_too_shallow = 1 in levels
    raws = [
        f"{'#' * min(level + 1, sections.MAX_LEVEL)} {block.text}\n\n"
        if level and is_too_shallow
        else block.raw
        for block, level in zip(blocks, levels, strict=True)
    ]
    if fields:
        description = markdown.clean_note_text(skill_description(f"---\n{fields}---\n") or "")
        comment = f"<!--\n{fields.replace('-->', '-- >')}-->\n\n"
        raws[:0] = [comment, markdown.render_note(description, like="note\n\n")] if description else [comment]
    body = markdown.join(raws).strip("\n")
    return TitledFile(title, body and f"{body}\n\n")


def _split_front_matter(text: str) -> tuple[str, str]:
    if match := _FRONT_MATTER.match(text):
        lines = match[1].splitlines()
        if all(map(_FIELD_OR_DETAIL.match, lines)):
            return match[1], text[match.end() :]
    return "", text


def _field(fields: str, name: str) -> str:
    match = re.search(rf"^{name}:[ \t]*(?![>|])(\S.*)", fields, re.MULTILINE)
    value = match[1].strip() if match else ""
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return (value[1:-1] if is_quoted else value)[:_MAX_TITLE].strip()


def _name(path: str) -> str:
    file = PurePosixPath(path)
    return (file.stem.casefold() in _GENERIC_NAMES and file.parent.name) or file.stem
