"""Text that stays text when Airflow renders it as a Jinja template."""

from __future__ import annotations

import re

# A zero-width space. Unlike `{% raw %}`, it survives any number of renderings, and cutting the text.
_MARK = "\u200b"
# A brace at the very end could start a tag together with the text that is joined to it.
_TAG_START = re.compile(r"\{(?=[{%#]|\Z)")
_MARKED = re.compile(rf"\{{{_MARK}(?=[{{%#]|\Z)")


def escape_templates(text: str) -> str:
    """
    Put a zero-width space inside each ``{{``, ``{%`` and ``{#``, so that Jinja sees no tag there.

    Use it on untrusted text in a prompt that Airflow renders, such as what a ``@task.llm`` function returns.
    """
    return _TAG_START.sub("{" + _MARK, text)


def unescape_templates(text: str) -> str:
    return _MARKED.sub("{", text)
