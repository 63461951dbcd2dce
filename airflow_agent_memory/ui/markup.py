"""Renders untrusted text as HTML: no raw tags, no images, and only http, https and mailto links."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher, unified_diff
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

#: A longer text would be slow to parse, and is shown as it is.
_MOST_RENDERED = 20_000
_MOST_COMPARED_WORDS = 2000
_WORD = re.compile(r"[^\W\d_]+")
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


def _image_as_text(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    return html.escape(f"![{tokens[at].content}]({tokens[at].attrs['src']})")


def _link(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    address = html.escape(str(tokens[at].attrs["href"]))
    return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer nofollow">'


def _cell(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    # Its alignment would be an inline style, which the content security policy forbids.
    return f"<{tokens[at].tag}>"


_markdown = _Markdown("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
for _name, _rule in {"image": _image_as_text, "link_open": _link, "th_open": _cell, "td_open": _cell}.items():
    _markdown.add_render_rule(_name, _rule)


def markdown(text: str) -> Markup:
    rendered = _markdown.render(text) if len(text) <= _MOST_RENDERED else None
    # Markdown drops some words that a model still reads, such as a link's title or a row's surplus cells.
    if rendered is None or Counter(_WORD.findall(text)) - Counter(_WORD.findall(rendered)):
        return Markup("<pre>{}</pre>").format(text)
    return Markup(rendered.replace("<li>[ ] ", "<li>☐ ").replace("<li>[x] ", "<li>☑ "))


def line_diff(new: str, old: str) -> list[str]:
    """The lines that differ, each after "+" or "-", with a few around them."""
    return list(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]


def marked_words(text: str, other: str) -> Markup:
    """``text``, with the words marked that ``other`` does not have."""
    words, other_words = (re.findall(r"\w+|\s+|.", one, re.DOTALL) for one in (text, other))
    if max(len(words), len(other_words)) > _MOST_COMPARED_WORDS:
        return escape(text)
    return Markup().join(
        Markup("{}" if change == "equal" else "<mark>{}</mark>").format("".join(words[start:end]))
        for change, start, end, _, _ in SequenceMatcher(None, words, other_words).get_opcodes()
        if start < end
    )
