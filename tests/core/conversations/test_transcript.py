import json
from dataclasses import asdict
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.conversations.cleaning import blanker, clean_turn
from airflow_agent_memory.core.conversations.transcript import Message, ToolCall, paired
from airflow_agent_memory.core.conversations.trimming import tokens, trim
from airflow_agent_memory.core.secrets.check import mask_secrets

NOW = datetime(2026, 3, 1, tzinfo=UTC)
AWS_KEY = "AKIA" + "Q7W2E9R4T6Y1U3I8"
PASSWORD = "Tr0ub4" + "dor&3"


def exchange(result, arguments=None, call_id="1"):
    call = ToolCall(call_id, "query", arguments or {})
    return [Message("assistant", "", NOW, (call,)), Message("tool", result, NOW, (), call_id, "query")]


def turn(request, answer, *middle):
    return [Message("user", request, NOW), *middle, Message("assistant", answer, NOW)]


def as_json(messages, **options):
    return json.dumps([asdict(message) for message in messages], default=str, **options)


@st.composite
def turns(draw):
    texts = st.integers(0, 300).map(lambda length: "x" * length)
    messages = [Message("user", draw(texts), NOW)]
    for step in range(draw(st.integers(0, 3))):
        calls = tuple(ToolCall(f"{step}.{n}", "query", {}) for n in range(draw(st.integers(0, 3))))
        messages.append(Message("assistant", draw(texts), NOW, calls))
        answered = [call for call in calls if draw(st.booleans())]
        messages += [Message("tool", draw(texts), NOW, (), call.id, call.name) for call in answered]
    return messages


@given(st.lists(turns(), max_size=6), st.integers(0, 1500))
def test_trimming_fits_the_budget_and_never_parts_a_call_from_its_result(history, budget):
    shown = [message for kept in reversed(trim(history, budget)) for message in kept]
    assert tokens(shown) <= budget
    assert not shown or shown[0].role == "user"
    awaited = []
    for message in shown:
        if message.role == "tool":
            assert awaited.pop(0) == message.tool_call_id
        else:
            assert awaited == []
            awaited = [call.id for call in message.tool_calls]
    assert awaited == []


def test_trimming_keeps_the_latest_turns_and_outlines_one_that_is_too_large():
    small, large = turn("Status?", "Fine.", *exchange("ok")), turn("Count?", "Nine.", *exchange("row " * 900))
    assert trim([small, large, turn("old " * 900, "Gone.")], 100) == [small, turn("Count?", "Nine.")]


def test_a_latest_turn_past_the_budget_is_shortened_and_not_lost():
    [[request, answer]] = trim([turn("Read this: " + "log " * 5000, "It failed.")], 200)
    assert request.content.startswith("Read this: log")
    assert answer.content == "It failed."


def test_an_outline_keeps_a_structured_answer():
    structured = [Message("user", "Rate?", NOW), *exchange("row " * 900), *exchange("ok", {"rate": 7}, "2")]
    assert trim([structured], 100)[0][-1].content == 'query {"rate": 7}'


def test_a_result_without_its_call_is_dropped():
    assert paired([Message("user", "Hi", NOW), exchange("stray")[1]]) == [Message("user", "Hi", NOW)]


@pytest.mark.parametrize(
    "messages",
    [
        turn(f"Use {AWS_KEY}", f"The password is {PASSWORD}"),
        exchange("ok", {"password": PASSWORD}),
        exchange("ok", {"rows": [{"note": f"key\n{AWS_KEY}"}], AWS_KEY: 1}),
        exchange(json.dumps({"log": f'first\n"password": "{PASSWORD}"\n{AWS_KEY}'})),
    ],
)
def test_secrets_are_masked_wherever_they_stand(messages):
    stored = as_json(clean_turn(messages, mask_secrets))
    assert "***" in stored
    assert AWS_KEY not in stored
    assert PASSWORD not in stored


@pytest.mark.parametrize("start", range(19_960, 20_000, 8))
def test_a_cut_leaves_no_part_of_a_secret(start):
    [_, result] = clean_turn(exchange(" " * start + AWS_KEY + " " * 9000), mask_secrets)
    assert "AKIA" not in result.content


ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=20)
ANY_JSON = st.recursive(
    st.none() | st.floats() | ANY_TEXT, lambda inner: st.lists(inner) | st.dictionaries(ANY_TEXT, inner)
)


@given(ANY_TEXT, st.dictionaries(ANY_TEXT, ANY_JSON, max_size=3))
def test_any_turn_becomes_storable_and_then_stays_as_it_is(text, arguments):
    cleaned = clean_turn(turn(text, text, *exchange(text, arguments, text)), mask_secrets)
    assert b"\\u0000" not in as_json(cleaned, ensure_ascii=False, allow_nan=False).encode()
    assert clean_turn(cleaned, mask_secrets) == cleaned


@pytest.mark.parametrize(
    ("calls", "result"),
    [(1, "é" * 5_000_000), (90, "語" * 30_000), (3000, "ok")],
    ids=["long", "wide", "many"],
)
def test_a_huge_turn_fits_in_a_request_and_keeps_its_ends(calls, result):
    middle = [message for n in range(calls) for message in exchange(result, call_id=str(n))]
    cleaned = clean_turn(turn("Go.", "Done.", *middle), str)
    assert len(as_json(cleaned)) < 2_000_000
    assert (cleaned[0].content, cleaned[-1].content) == ("Go.", "Done.")
    assert paired(cleaned) == cleaned


@pytest.mark.parametrize("quote", [str, str.upper, repr, lambda text: json.dumps(text, ensure_ascii=False)])
def test_a_purged_text_is_blanked_however_it_was_quoted(quote):
    note = 'Zoë\'s "home" is C:\\users\\zoe\n(second line)'
    assert blanker(note)(f"a {quote(note)} b").replace('"', "").replace("'", "") == "a [purged] b"


def test_a_very_short_note_is_blanked_only_where_it_stands_alone():
    assert blanker("yes")('Say yes. {"text": "yes"}') == 'Say yes. {"text": "[purged]"}'
