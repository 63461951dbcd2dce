"""Code written against release 0.1.0 keeps working: its interface may only gain things."""

import json
import re

import pytest

from airflow_agent_memory import AgentMemory, AgentMemoryError, AgentOperator
from tests.released import interface
from tests.released.compatibility import breaks, routes
from tests.released.stored import RELEASE, lost

_KEY_OF_FILE_PROPOSAL = r"(files_proposed|proposals).*\.key: may now be string$"


def released(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def test_routes_have_only_gained(api):
    found = breaks(routes(released("openapi")), routes(interface.openapi(api)))
    # A proposal about a file always had the key null. It is a string only for an agent's key.
    assert [one for one in found if not re.search(_KEY_OF_FILE_PROPOSAL, one)] == []


@pytest.mark.parametrize("part", ["commands", "tools", "python"])
def test_signatures_have_only_gained(part):
    assert breaks(released(part), getattr(interface, part)()) == []


def test_settings_keep_their_types_and_defaults():
    assert list(lost(released("settings"), interface.settings())) == []


@pytest.mark.parametrize(
    "options",
    [
        {"enabled": False},
        {"enabled": "true", "write": "direct", "budget": "500", "on_error": "fail"},
        {"write": "review", "budget": 500, "key": "acme", "on_error": "continue"},
        {"write": "off", "key": 7, "as_of": "2026-01-31T09:00:00+00:00"},
        {"agent": "scout", "session": "daily"},
        {"key": "{{ params.customer }}", "as_of": None},
    ],
)
def test_memory_options_are_still_accepted(options):
    for build in (
        lambda memory: AgentOperator(task_id="a", prompt="?", memory=memory),
        lambda m: AgentMemory(**m),
    ):
        build(options)
        with pytest.raises(AgentMemoryError, match="no_such_option"):
            build(options | {"no_such_option": 1})


GONE = object()
NEW_NOTE, WRITTEN = "components/schemas/NewNote", "components/schemas/Written"
REMEMBER = "AgentMemoryHook.remember"


def breaks_after(part, path, value):
    """What the comparison finds once one value of a released description is changed."""
    old, new = released(part), released(part)
    *parents, last = (name.replace("|", "/") for name in path.split("/"))
    target = new
    for name in parents:
        target = target[name]
    if value is GONE:
        del target[last]
    else:
        target[last] = value
    return breaks(routes(old), routes(new)) if part == "openapi" else breaks(old, new)


@pytest.mark.parametrize(
    ("part", "path", "value", "message"),
    [
        ("openapi", "paths/|memory|notes/post", GONE, "POST /memory/notes is gone"),
        ("openapi", "paths/|memory|notes/post/responses/201", GONE, "201 application/json is gone"),
        ("openapi", "paths/|memory|search/get/parameters", [], "query q is gone"),
        ("openapi", f"{NEW_NOTE}/properties/pinned", GONE, "pinned is gone"),
        ("openapi", f"{NEW_NOTE}/required", ["text", "why"], "why is now required"),
        ("openapi", f"{NEW_NOTE}/properties/replaces", {"type": "string"}, "is no longer null"),
        ("openapi", f"{NEW_NOTE}/properties/text/maxLength", 10, "maxLength is stricter"),
        ("openapi", f"{NEW_NOTE}/properties/text/enum", ["a"], "no longer has"),
        ("openapi", f"{NEW_NOTE}/properties/review/default", True, "default was False"),
        ("openapi", f"{WRITTEN}/properties/text", GONE, "text is gone"),
        ("openapi", f"{WRITTEN}/required", [], "may now be absent"),
        (
            "openapi",
            f"{WRITTEN}/properties/id/anyOf",
            [{"type": "string"}, {"type": "null"}],
            "may now be null",
        ),
        ("commands", "agent-memory sync pull", GONE, "pull is gone"),
        ("commands", "agent-memory show/takes/properties/-d", GONE, "-d is gone"),
        ("commands", "agent-memory search/takes/properties/--limit/default", 5, "default was 10"),
        ("commands", "agent-memory show/takes/properties/--key/default", "a", "new default"),
        ("tools", "remember/takes/properties/scope/enum", ["dag"], "no longer has 'global'"),
        ("python", f"{REMEMBER}/takes/properties/scope/position", GONE, "position was 1"),
        ("python", f"{REMEMBER}/gives/properties/similar", GONE, "similar is gone"),
        ("python", "AgentMemoryHook.recall/gives/items/properties/id/type", "int", "is no longer str"),
    ],
)
def test_a_breaking_change_is_found(part, path, value, message):
    assert message in "\n".join(breaks_after(part, path, value))


@pytest.mark.parametrize(
    ("part", "path", "value"),
    [
        ("openapi", f"{NEW_NOTE}/properties/why", {"type": "string"}),
        ("openapi", f"{NEW_NOTE}/properties/text/anyOf", [{"type": "string"}, {"type": "null"}]),
        ("openapi", f"{WRITTEN}/properties/why", {"type": "string"}),
        ("commands", "agent-memory new", {"takes": {}}),
        ("tools", "remember/takes/properties/scope/enum", ["dag", "global", "team"]),
        ("tools", "remember/takes/properties/text/description", "Reworded."),
        ("python", f"{REMEMBER}/takes/required", []),
    ],
)
def test_an_addition_is_allowed(part, path, value):
    assert breaks_after(part, path, value) == []


def test_a_component_may_be_renamed():
    document = released("openapi")
    renamed = json.loads(json.dumps(document).replace("NewNote", "NoteBody"))
    assert renamed != document
    assert breaks(routes(document), routes(renamed)) == []
