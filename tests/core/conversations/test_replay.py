import re
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.conversations.replay import replayable
from airflow_agent_memory.core.conversations.transcript import Message, ToolCall

NOW = datetime(2026, 3, 1, tzinfo=UTC)
TEXTS = st.sampled_from(["", " \n", "Text"])
IDS = st.sampled_from(["", "call_0", "functions.query:0", "x" * 200])
CALLS = st.builds(ToolCall, IDS, st.sampled_from(["query", "", "***", "a b" * 60]), st.just({}))
MESSAGES = st.builds(
    Message,
    st.sampled_from(["user", "assistant", "tool"]),
    TEXTS,
    st.just(NOW),
    st.lists(CALLS, max_size=3).map(tuple),
    IDS,
)


@given(st.lists(MESSAGES, max_size=12))
def test_any_stored_history_is_replayed_within_every_providers_rules(history):
    seen, awaited = set(), []
    for message in replayable(history):
        assert message.content.strip() or (message.content == "" and message.tool_calls)
        if message.role == "tool":
            assert awaited.pop(0) == (message.tool_call_id, message.tool_name)
            continue
        assert awaited == []
        for call in message.tool_calls:
            assert re.fullmatch(r"[a-zA-Z0-9]{9}", call.id)
            assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", call.name)
            assert call.id not in seen
            seen.add(call.id)
            awaited.append((call.id, call.name))
    assert awaited == []


def test_calls_that_share_an_id_keep_their_own_results():
    calls = tuple(ToolCall("0", "count", {"table": table}) for table in ("orders", "refunds"))
    results = [Message("tool", count, NOW, (), "0", "count") for count in ("90", "4")]
    _, *replayed = replayable([Message("assistant", "", NOW, calls), *results])
    assert [result.content for result in replayed] == ["90", "4"]
