"""What Anthropic's real client sends for a chat. Its API is the strictest about a replayed conversation."""

import json
import re

import pytest

from dev.model_server import Failure, ModelServer
from tests.api.conversing import SCOUT, create_agent, said, talk


@pytest.fixture
def ana(api):
    create_agent()
    return api("op", username="ana")


@pytest.fixture
def next_request(ana, monkeypatch):
    requests = []

    def respond(request):
        requests.append(request.body)
        return Failure()

    def say():
        ana.post(f"{SCOUT}/sessions/daily/messages", json={"content": "And now?"})
        return requests[0]

    with ModelServer(respond) as server:
        fields = {"conn_type": "pydanticai", "host": server.url, "password": "unused"}
        connection = {**fields, "extra": {"model": "anthropic:claude-stand-in"}}
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", json.dumps(connection))
        yield say


def test_chat_asks_to_cache_the_tools_the_instructions_and_the_conversation(next_request):
    body = next_request()
    for blocks in (body["tools"], body["system"], body["messages"][-1]["content"]):
        assert any("cache_control" in block for block in blocks)


def test_empty_results_and_another_providers_call_ids_are_replayed_in_a_valid_form(ana, next_request):
    call = {"id": "functions.notify:0", "name": "notify", "arguments": {}}
    calling = said("assistant", "\n", tool_calls=[call])
    result = said("tool", "", tool_call_id=call["id"], tool_name="notify")
    for request in ("Tell Bo.", "Tell Cy."):
        talk(ana, request, "Told.", "daily", calling, result)

    blocks = [block for message in next_request()["messages"] for block in message["content"]]
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    results = [block for block in blocks if block["type"] == "tool_result"]
    assert len(set(ids)) == 2
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", call_id) for call_id in ids)
    assert [result["tool_use_id"] for result in results] == ids
    texts = [*blocks, *(block for result in results for block in result["content"])]
    assert all(block["text"].strip() for block in texts if block["type"] == "text")
