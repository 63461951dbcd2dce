from contextlib import suppress
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.options import MemoryOptions, check_declared, without_unset

NAMES = ["enabled", "write", "budget", "key", "as_of", "agent", "session", "on_error"]


@pytest.mark.parametrize("memory", [True, {}, {"enabled": True}, "True", {"as_of": "None"}, {"as_of": " "}])
def test_the_short_forms_mean_the_defaults(memory):
    assert MemoryOptions.parse(memory) == MemoryOptions(True, "direct", 2000, None, None, None, None, "fail")


@pytest.mark.parametrize("memory", [None, False, "False", {"enabled": "false"}, {"enabled": "0", "key": ""}])
def test_memory_that_is_off_needs_no_other_value(memory):
    assert not MemoryOptions.parse(memory).enabled


def test_rendered_text_becomes_the_value_that_it_spells():
    options = MemoryOptions.parse({"budget": "500", "key": 42, "as_of": "2026-01-31 09:00:00+00:00"})
    assert options == MemoryOptions(budget=500, key="42", as_of=datetime(2026, 1, 31, 9, tzinfo=UTC))


@pytest.mark.parametrize("as_of", ["2026-01-31", date(2026, 1, 31)])
def test_as_of_implies_read_only_and_leaves_a_missing_zone_to_the_server(as_of):
    options = MemoryOptions.parse({"as_of": as_of, "write": "direct"})
    assert options.read_only
    assert options.as_of.isoformat() == "2026-01-31T00:00:00"


@pytest.mark.parametrize("read", [MemoryOptions.parse, check_declared])
@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ({"budgte": 5}, "'budgte' is not a memory option. Did you mean 'budget'"),
        ({"onError": "fail"}, "Did you mean 'on_error'"),
        ({"zzz": 1, "enabled": False}, "The options are enabled, write, budget"),
        ({"write": "yes"}, "'write' must be 'direct' or 'on_success' or 'review' or 'off', not 'yes'"),
        ({"write": False}, "'write' must be"),
        ({"enabled": "maybe"}, "True or False"),
        *(({"budget": budget}, "whole number") for budget in (0, -1, 1.5, True, "lots", "9" * 5000)),
        *(({"key": key}, "not empty") for key in ("", "  ", "None", None)),
        ({"key": ["a"]}, "text or a whole number"),
        ({"key": "a\nb"}, "control character"),
        ({"as_of": "yesterday"}, "ISO 8601"),
        ({"on_error": "ignore"}, "'fail' or 'continue'"),
        ({"agent": "a", "as_of": "2026-01-01"}, "'agent' and 'as_of' cannot be combined"),
        ({"session": "s"}, "'session' needs 'agent'"),
        (["enabled"], "True, False or a dict"),
    ],
)
def test_a_wrong_option_is_refused_by_name(read, memory, message):
    with pytest.raises(InvalidInput, match=message):
        read(memory)


def test_templates_wait_until_they_are_rendered_but_their_names_do_not():
    check_declared(dict.fromkeys(NAMES, "{{ x }}"))
    with pytest.raises(InvalidInput, match="'session' needs 'agent'"):
        check_declared({"session": "{{ x }}"})
    with pytest.raises(InvalidInput, match="Did you mean 'key'"):
        check_declared({"keys": "{{ x }}"})


def test_an_option_written_as_none_is_unset_unless_it_is_misspelt():
    assert without_unset({"key": None, "kye": None, "budget": 5}) == {"kye": None, "budget": 5}


@given(st.dictionaries(st.sampled_from(NAMES), st.none() | st.integers() | st.floats() | st.text()))
def test_what_can_be_read_can_also_be_declared(memory):
    options = None
    with suppress(InvalidInput):
        options = MemoryOptions.parse(memory)
    if options and options.enabled:
        check_declared(memory)
        assert options.budget > 0
        assert (options.key is None) == ("key" not in memory)
