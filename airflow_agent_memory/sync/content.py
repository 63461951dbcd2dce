"""A file's content as sync compares and merges it, whatever its line endings, BOM and encoding."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.git_paths import Item
from airflow_agent_memory.core.notes import outline
from airflow_agent_memory.core.notes.merge import Clash, merge
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import decode, encoded_like, with_lf
from airflow_agent_memory.core.workspace.line_merge import merge_lines


@dataclass(frozen=True)
class SyncedContent:
    """One version of a file. ``FileContent()`` represents a missing file."""

    digest: str = ""
    data: bytes | None = None
    #: With LF and no BOM. None if the file is binary, or if only its digest is known.
    text: str | None = ""

    @classmethod
    def of(cls, item: Item, data: bytes | None) -> SyncedContent:
        if data is None:
            return cls()
        text = None
        if b"\0" not in data:
            with suppress(UnicodeDecodeError):
                text = with_lf(data.decode().lstrip("\ufeff"))
        if text is None and is_markdown(item):
            with suppress(InvalidInput):
                text = decode(data, "The file")
        if isinstance(item, Scope) and text is not None and not text.strip():
            return cls()
        # Editors add and remove the last line break on their own.
        significant = data if text is None else text.rstrip().encode()
        return cls(hashlib.sha256(significant).hexdigest(), data, text)

    def outline(self, item: Item) -> str:
        return outline.of(self.text or "") if is_markdown(item) else ""

    def in_style_of(self, item: Item, old: SyncedContent) -> bytes | None:
        """The bytes to write over ``old``, so that only the lines that changed differ."""
        if self.data is None or self.text is None or not is_markdown(item):
            return self.data
        return encoded_like(old.data or b"", self.text)

    def __str__(self) -> str:
        return f"(binary, {len(self.data or b''):,} bytes)" if self.text is None else self.text


def is_markdown(item: Item) -> bool:
    return isinstance(item, Scope) or item.path.lower().endswith(".md")


def combine_edit(
    item: Item,
    base: SyncedContent,
    edited: SyncedContent,
    present: SyncedContent,
    prefer: Literal["ours", "theirs"] = "ours",
) -> tuple[SyncedContent, tuple[Clash, ...]]:
    """For an edit by hand. An agent's text file merges by line, so a line that a task appended stays."""
    if isinstance(item, Scope) or base.text is None or edited.text is None or present.text is None:
        return combine(item, base, edited, present, prefer)
    merged = merge_lines(base.text, edited.text, present.text, prefer)
    return SyncedContent.of(item, merged.document.encode()), merged.clashes


def combine(
    item: Item,
    base: SyncedContent,
    ours: SyncedContent,
    theirs: SyncedContent,
    prefer: Literal["ours", "theirs"] = "ours",
) -> tuple[SyncedContent, tuple[Clash, ...]]:
    """Merge three ways. Where the sides clash, the result has the preferred one."""
    if theirs.digest in (base.digest, ours.digest):
        return ours, ()
    if ours.digest == base.digest:
        return theirs, ()
    # Notes always merge. An agent's Markdown file merges only if both sides share a base version.
    has_blocks = isinstance(item, Scope) or (
        is_markdown(item) and all(side.text for side in (base, ours, theirs))
    )
    if not has_blocks:
        return (ours if prefer == "ours" else theirs), (Clash(base.text or "", str(ours), str(theirs)),)
    merged = merge(base.text or "", str(ours), str(theirs), prefer)
    return SyncedContent.of(item, merged.document.encode()), merged.clashes
