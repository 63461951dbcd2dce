"""The base class of the formats that are promised to users: API answers and export records."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from typing import Any, Self, TypeVar

from pydantic import BaseModel, TypeAdapter, model_validator

Internal = TypeVar("Internal")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Shape(BaseModel):
    """
    Converts from and to internal dataclasses by field name.

    A field that the dataclass lacks is an error in both directions, even if it has a default here. So
    renaming an internal field fails instead of changing the format. Defaults apply only to JSON input.
    """

    @classmethod
    def of(cls, internal: object) -> Self:
        return cls.model_validate(internal)

    def to(self, kind: type[Internal]) -> Internal:
        internal: Internal = _adapter(kind).validate_python(self.model_dump(), extra="forbid")
        return internal

    @model_validator(mode="before")
    @classmethod
    def _read_dataclass(cls, value: Any) -> Any:
        if not is_dataclass(value):
            return value
        try:
            return {name: getattr(value, name) for name in cls.model_fields}
        except AttributeError as error:
            # On a ValueError, pydantic tries the next member of a union.
            raise ValueError(str(error)) from None
