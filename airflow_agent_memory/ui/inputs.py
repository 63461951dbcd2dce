"""Reads and validates a request's form fields and query parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from flask import request

from airflow_agent_memory.api.parameters import MAX_NUMBER
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text, with_lf
from airflow_agent_memory.service import clock

T = TypeVar("T")


def text(name: str, default: str | None = None) -> str:
    """A field of the form, or else of the query. Browsers send every line ending as CRLF."""
    if name in request.form:
        value = with_lf(request.form[name])
    elif name in request.args:
        value = request.args[name]
    elif default is not None:
        return default
    else:
        raise InvalidInput(f"The request lacks {name!r}. Reload the page and try again.")
    check_text(value, "The text")
    return value


def number(name: str, default: int | None = None, least: int = 0) -> int:
    value = text(name, None if default is None else "").strip() or str(default)
    if not (value.isascii() and value.isdecimal() and len(value) < 10 and int(value) >= least):
        raise InvalidInput(f"The {name} must be a whole number from {least} to 999,999,999.")
    return int(value)


def time(name: str, what: str) -> datetime | None:
    """A date or a time, in the zone in which the page shows times. None if the field is empty."""
    return clock.parse(text(name, "") or None, what, text("zone", "") or None)


def before() -> str:
    """The text that an edit began from, or after a conflict, the one that the user agreed to replace."""
    return text("replace", text("before"))


def scope() -> Scope:
    names = request.args.to_dict()
    if "dag_id" in names:  # A pasted id may have spaces around it. In a key they count.
        names["dag_id"] = names["dag_id"].strip()
    return Scope.from_names(names)


@dataclass(frozen=True)
class Pager:
    size: int
    number: int
    total: int = 0

    @classmethod
    def asked(cls, size: int = 25) -> Pager:
        return cls(size, min(number("page", 1, least=1), MAX_NUMBER // size))

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    def of(self, total: int) -> Pager:
        pager = replace(self, total=total)
        if pager.number > pager.last:
            raise PastLastPage(pager.last)
        return pager

    def cut(self, items: Sequence[T]) -> tuple[Sequence[T], Pager]:
        return items[self.offset : self.offset + self.size], self.of(len(items))


class PastLastPage(Exception):
    """The requested page does not exist, for example after its only row was removed."""

    def __init__(self, last: int) -> None:
        self.last = last
