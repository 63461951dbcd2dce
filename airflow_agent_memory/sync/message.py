"""The message of a commit: what changed, and where each change came from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.service.sync import EditSummary

_MAX_FILES = 100
_MAX_EDITS = 20
_MAX_SUBJECT = 72
_MAX_QUOTE = 100
# Syntax that Git hosts act on: issue references, mentions, "[skip ci]". Inserting a space disables it.
_COMMAND = re.compile(
    r"(?:[#!]|\bGH-|/(?:issues|pull|merge_requests)/)(?=\d)|(?<!\w)@(?=\w)|\[(?=skip|ci |no |actions )", re.I
)


class ChangedFile(NamedTuple):
    verb: str
    path: str
    edits: Sequence[EditSummary]


def compose(files: Sequence[ChangedFile], publisher: Author, publish_id: str) -> str:
    subject = f"{files[0].verb} {files[0].path}"
    if len(files) > 1 or len(subject) > _MAX_SUBJECT:
        subject = f"Update {len(files):,} agent memory file{'s' * (len(files) > 1)}"
    sections = ["\n".join(_section(file)) for file in files[:_MAX_FILES]]
    if len(files) > _MAX_FILES:
        sections.append(f"And {len(files) - _MAX_FILES:,} more files.")
    trailers = f"Published-by: {_as_text(str(publisher))}\nAgent-Memory-Publish: {publish_id}\n"
    return "\n\n".join((subject, *sections, trailers))


def _section(file: ChangedFile) -> Iterator[str]:
    yield f"{file.verb} {file.path}"
    by_author = defaultdict(list)
    for edit in file.edits[:_MAX_EDITS]:
        by_author[edit.author].append(edit)
    for author, edits in by_author.items():
        yield f"  From {_as_text(str(author or Author()))}:"
        for edit in edits:
            quote = edit.text if len(edit.text) <= _MAX_QUOTE else f"{edit.text[:_MAX_QUOTE]}..."
            yield f'    {edit.what} "{_as_text(quote)}"' if quote else f"    {edit.what}"
    if len(file.edits) > _MAX_EDITS:
        yield f"  And {len(file.edits) - _MAX_EDITS:,} more changes."


def _as_text(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return _COMMAND.sub(r"\g<0> ", " ".join(printable.split()))
