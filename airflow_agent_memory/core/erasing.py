"""
What takes the place of an erased text in prose, in names and in JSON.

The process that erases in a workspace database imports this, so only the standard library can be used.
"""

from __future__ import annotations

import hmac
import json
import secrets
from dataclasses import dataclass, field
from typing import Any

from airflow_agent_memory.core.phrases import Phrase

MARK = "[erased]"

_EXCERPT_MARGIN = 60
# Below these fields of our JSON, the names of fields and the numbers are a user's too.
_USER_FIELDS = {"arguments", "parameters", "rows"}
# Ids, times and fixed words. Changing one would make its record unreadable.
_OWN_FIELDS = {"action", "outcome", "expires_at", "note_id", "proposal_id", "digest", "old_digest", "try"}
# These must still agree with a column that holds the same name.
_NAME_FIELDS = {"id", "name", "path"}


@dataclass(frozen=True)
class Eraser:
    phrase: Phrase
    #: Never stored, so that nobody can test a guess against a stand-in.
    salt: str = field(default_factory=secrets.token_hex)

    def prose(self, text: str) -> str:
        return self.phrase.replace(text, MARK)

    def name(self, name: str, longest: int | None = None) -> str:
        """For keys, paths and the like. Names that differed still differ, and equal ones are still equal."""
        new = self.phrase.replace(name, self._stand_in)
        if longest is None or len(new) <= longest:
            return new
        ending = f"-{self._stand_in(name)}"
        return new[: longest - len(ending)] + ending

    def json(self, text: str, *, is_users: bool = False) -> str:
        """Erase in the strings of a JSON text. With ``is_users``, in field names and numbers too."""
        try:
            old = json.loads(text)
        except ValueError:
            return self.prose(text)
        new = self.value(old, is_users=is_users)
        # A number that is NaN differs from itself, so the two are compared as text.
        return text if json.dumps(new) == json.dumps(old) else json.dumps(new, ensure_ascii=text.isascii())

    def value(self, value: Any, *, is_users: bool = False) -> Any:
        if isinstance(value, str):
            return self.prose(value)
        if isinstance(value, list):
            return [self.value(item, is_users=is_users) for item in value]
        if isinstance(value, dict) and is_users:
            return {self.name(name): self.value(item, is_users=True) for name, item in value.items()}
        if isinstance(value, dict):
            return {name: self._field(name, item) for name, item in value.items()}
        return MARK if is_users and type(value) is int and self.phrase.is_in(str(value)) else value

    def steps(self, text: str) -> str:
        """For a JSON list of pairs: one of our actions, and its arguments."""
        old = json.loads(text)
        new = json.dumps([[action, self.value(arguments)] for action, arguments in old])
        return text if new == json.dumps(old) else new

    def excerpt(self, text: str) -> str | None:
        """The first occurrence with the words around it, on one line."""
        for start, end in self.phrase.spans(text):
            first, last = max(start - _EXCERPT_MARGIN, 0), end + _EXCERPT_MARGIN
            return "…" * (first > 0) + " ".join(text[first:last].split()) + "…" * (last < len(text))
        return None

    def _field(self, name: str, item: Any) -> Any:
        if name in _NAME_FIELDS and isinstance(item, str):
            return self.name(item)
        return item if name in _OWN_FIELDS else self.value(item, is_users=name in _USER_FIELDS)

    def _stand_in(self, found: str) -> str:
        return "erased-" + hmac.digest(self.salt.encode(), found.encode(errors="replace"), "sha256").hex()[:8]
