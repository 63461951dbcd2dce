"""The base classes of the formats that are promised to users: API answers and export records."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    TypeAdapter,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from airflow_agent_memory.core.scope import Scope

Internal = TypeVar("Internal")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def _opaque(internal: Any, serialization: core_schema.SerSchema | None = None) -> CoreSchema:
    """Validates a type without listing it in the OpenAPI document."""
    validate = _adapter(internal).validate_python
    return core_schema.no_info_plain_validator_function(validate, serialization=serialization)


UnserializedScope = Annotated[Scope, GetPydanticSchema(lambda kind, _: _opaque(kind)), Field(exclude=True)]


@dataclass(frozen=True)
class InScope:
    """A result that a route returns as it is. Code uses ``scope``, and the JSON has its names instead."""

    # pydantic skips an `init=False` field that has no default. This keeps it required in the schema.
    __pydantic_config__ = ConfigDict(json_schema_serialization_defaults_required=True)

    scope: UnserializedScope
    dag_id: str | None = field(init=False, default=None)
    key: str | None = field(init=False, default=None)
    shared: str | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        vars(self).update(self.scope.names)


class Shape(BaseModel):
    """
    Converts from and to internal dataclasses by field name. A ``scope`` is flattened to its names.

    A field that the dataclass lacks is an error in both directions, even if it has a default here. So
    renaming an internal field fails instead of changing the format. Defaults apply only to JSON input.
    """

    @classmethod
    def of(cls, internal: object) -> Self:
        return cls.model_validate(internal)

    def to(self, kind: type[Internal]) -> Internal:
        values = self.model_dump()
        if "scope" in getattr(kind, "__dataclass_fields__", ()):
            scope = Scope.from_names(values)
            values = {name: values[name] for name in values.keys() - scope.names} | {"scope": scope}
        internal: Internal = _adapter(kind).validate_python(values, extra="forbid")
        return internal

    @model_validator(mode="before")
    @classmethod
    def _read_dataclass(cls, value: Any) -> Any:
        if not is_dataclass(value):
            return value
        names = value.scope.names if hasattr(value, "scope") else {}
        try:
            return {name: names[name] if name in names else getattr(value, name) for name in cls.model_fields}
        except AttributeError as error:
            # On a ValueError, pydantic tries the next member of a union.
            raise ValueError(str(error)) from None


@dataclass(frozen=True)
class ShownAs:
    """``Annotated`` metadata that serializes an internal type as a ``Shape``, or as a union of them."""

    shape: Any

    def __get_pydantic_core_schema__(self, internal: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        # pydantic's PlainSerializer fails on a type that occurs twice in one answer.
        serializer = core_schema.plain_serializer_function_ser_schema(
            _adapter(self.shape).validate_python, return_schema=handler.generate_schema(self.shape)
        )
        return _opaque(internal, serializer)


class ScopeShape(Shape):
    dag_id: str | None
    key: str | None
    shared: str | None
