import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import Environment
from jinja2.nativetypes import NativeEnvironment

from airflow_agent_memory.core.templates import escape_templates, unescape_templates

PIECES = ["{", "}", "%", "#", "{{", "}}", "{% raw %}", "{% endraw %}", "{#", "-", " ", "6 * 7", "x", "\u200b"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.mark.parametrize("environment", [Environment(), NativeEnvironment()])
@given(st.lists(TEXTS, max_size=3))
def test_escaped_texts_stay_as_they_are_when_joined_and_rendered(environment, texts):
    joined = "Notes: " + "".join(map(escape_templates, texts))
    assert environment.from_string(joined).render() == joined


@given(TEXTS.map(lambda text: text.replace("\u200b", "")))
def test_escaping_adds_only_invisible_characters_and_can_be_undone(text):
    escaped = escape_templates(text)
    assert escaped.replace("\u200b", "") == unescape_templates(escaped) == text
    assert escape_templates(escaped) == escaped


def test_text_with_no_tag_is_left_alone():
    text = '{"a": {"b": 1}} ${HOME} 100%}'
    assert escape_templates(text) == text
