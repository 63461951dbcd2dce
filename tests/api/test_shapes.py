"""Renaming an internal field must never change an API answer or the export."""

from dataclasses import dataclass, fields, make_dataclass
from typing import Annotated, get_args, get_origin, get_type_hints

import pytest
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.shapes import ScopeShape, Shape, ShownAs

INTERNAL = ("airflow_agent_memory.store", "airflow_agent_memory.core")


def reachable(annotation):
    if get_origin(annotation) is Annotated:
        for mark in annotation.__metadata__:
            if isinstance(mark, ShownAs):
                yield from reachable(mark.shape)
                return
            if getattr(mark, "exclude", False):
                return
    for argument in get_args(annotation):
        yield from reachable(argument)
    if isinstance(annotation, type) and annotation.__module__.startswith("airflow_agent_memory"):
        yield from annotation.__mro__
        if issubclass(annotation, Shape):
            hints = [field.annotation for field in annotation.model_fields.values()]
        else:
            hints = get_type_hints(annotation, include_extras=True).values()
        for hint in hints:
            yield from reachable(hint)


def test_no_answer_contains_a_store_or_core_type():
    from airflow_agent_memory.api.app import create_app
    from airflow_agent_memory.service.answers import ToolCallAnswer

    routes = [route for route in create_app().routes if isinstance(route, APIRoute)]
    models = [route.response_model for route in routes]
    models += [response.get("model") for route in routes for response in route.responses.values()]
    found = {kind for model in models for kind in reachable(model)}
    assert ToolCallAnswer in found
    assert [kind for kind in found if kind.__module__.startswith(INTERNAL)] == []
    schemas = create_app().openapi()["components"]["schemas"]
    assert "scope" not in schemas["Written"]["properties"]
    assert not {"Scope", "Author", "Proposal"} & schemas.keys()


def test_export_records_contain_only_types_of_the_format():
    from airflow_agent_memory.service.upkeep.archive import format

    found = set(reachable(format.Record)) - set(ScopeShape.__mro__)
    assert format.ExportedToolCall in found
    assert {kind.__module__ for kind in found} == {format.__name__}


class Promised(Shape):
    repeats: int = 0


@dataclass
class Renamed:
    times: int = 0


def test_a_renamed_field_fails_in_both_directions_despite_defaults():
    with pytest.raises(ValidationError, match="repeats"):
        Promised.of(Renamed(3))
    with pytest.raises(ValidationError, match="repeats"):
        Promised(repeats=3).to(Renamed)


@dataclass
class Scoped:
    scope: Scope


@pytest.mark.parametrize("scope", [Scope(), Scope("etl"), Scope("etl", "eu")])
def test_a_scope_is_flattened_to_its_names_and_read_back(scope):
    flat = ScopeShape.of(Scoped(scope))
    assert flat.model_dump() == {"dag_id": scope.dag_id, "key": scope.key, "shared": scope.shared}
    assert flat.to(Scoped) == Scoped(scope)


def test_the_list_of_notes_shows_only_promised_fields_and_fails_without_one():
    from airflow_agent_memory.service.answers import ListedNote, NoteAuthor, Notes

    def listed(author_fields):
        author = make_dataclass("Author", author_fields)(*[None] * len(author_fields))
        values = {field.name: None for field in fields(ListedNote)} | {"author": author, "internal": 1}
        page = Notes([make_dataclass("Note", values)(**values)], 1)
        return TypeAdapter(Notes).dump_json(page, warnings=False)

    names = [field.name for field in fields(NoteAuthor)]
    assert b"internal" not in listed([*names, "internal"])
    with pytest.raises(ValueError, match="user"):
        listed(["renamed", *names[1:]])
