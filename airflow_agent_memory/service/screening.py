"""Validation of incoming text: size, characters and secrets. Run it before taking a lock."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded
from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.notes.note import MAX_QUOTE_LENGTH, Evidence
from airflow_agent_memory.core.secrets.check import mask_secrets, refuse_secrets
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service.notes import quoting

_BYTES_PER_LINE = 20
_LEAST_LINE_LIMIT = 100_000
_MAX_BLOCK_LENGTH = 500_000


def screen(text: str, what: str) -> None:
    check_text(text, what)
    refuse_secrets(text, allowed=settings.secret_allow_patterns(), what=what)


def mask(text: str) -> str:
    return mask_secrets(text, allowed=settings.secret_allow_patterns())


def screen_note(text: str) -> str:
    """Validate a note, and return it without a bullet or id copied from the prompt block."""
    most = settings.max_note_length()
    # Do not scan a huge text at all. The margin allows for what unquoting removes.
    note = quoting.unquoted(text) if len(text) <= 2 * most + 100 else text
    if len(note) > 2 * most or len(markdown.clean_note_text(note)) > most:
        raise LimitExceeded(
            f"The note has {len(text):,} characters, and the limit is {most:,}. Shorten it, split it into "
            f"several notes, or raise {settings.max_note_length}."
        )
    screen(note, "The note")
    if not markdown.clean_note_text(note):
        raise InvalidInput("The note is empty. Give it some text.")
    return note


def screen_evidence(evidence: Evidence | None) -> None:
    if evidence is None:
        return
    if len(evidence.quote) > MAX_QUOTE_LENGTH:
        raise LimitExceeded(
            f"The quote has {len(evidence.quote):,} characters, and the limit is {MAX_QUOTE_LENGTH:,}. "
            "Quote only the words that the note stands on."
        )
    screen(evidence.quote, "The quote")
    if not evidence.quote.strip():
        raise InvalidInput("The quote is empty. Give the words that the note stands on, or no evidence.")


def screen_document(content: str, what: str = "The content") -> None:
    most = settings.max_scope_bytes()
    if len(content) > most or len(content.encode(errors="replace")) > most:
        raise LimitExceeded(
            f"{what} is larger than the limit of {most:,} bytes for one scope. Shorten it, split it over "
            f"keys, or raise {settings.max_scope_bytes}."
        )
    # Splitting takes seconds for each million lines, and counting them takes none.
    most_lines = max(most // _BYTES_PER_LINE, _LEAST_LINE_LIMIT)
    if max(content.count("\n"), content.count("\r")) > most_lines:
        raise LimitExceeded(
            f"{what} has more than the limit of {most_lines:,} lines for one scope. Remove some, split it "
            f"over keys, or raise {settings.max_scope_bytes}."
        )
    screen(content, what)


def check_blocks(blocks: Sequence[markdown.Block], what: str) -> None:
    """Refuse a document that would cost far more to store or index than its size suggests."""
    most = settings.max_scope_notes()
    if sum(not block.is_note for block in blocks) > most + 100:
        raise LimitExceeded(
            f"{what} has more than {most + 100:,} headings, rules and comments. Remove some, split it over "
            f"keys, or raise {settings.max_scope_notes}."
        )
    # Each block is stored with the headings above it.
    if sum(len(block.heading.encode()) for block in blocks) > settings.max_scope_bytes() + settings.MB:
        raise LimitExceeded(
            f"{what} has very long headings above very many notes. Shorten the headings, split it over "
            f"keys, or raise {settings.max_scope_bytes}."
        )
    longest = max(settings.max_note_length(), _MAX_BLOCK_LENGTH)
    if too_long := next((block for block in blocks if len(block.text) > longest), None):
        raise LimitExceeded(
            f"{what} has a paragraph or list item of {len(too_long.text):,} characters, and the limit is "
            f"{longest:,}. Break it up with blank lines, or put the text in an agent's workspace."
        )
