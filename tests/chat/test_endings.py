"""How a reply ends, with each provider's own client."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from time import sleep

import pytest

from tests.api.conversing import SCOUT, contents, create_agent, messages
from tests.api.memory import ok, refused
from tests.chat.providers import DECLINING, anthropic, bedrock, google, openai_chat, openai_responses, serving
from tests.chat.test_replies import say, stream

PART = "The cause is"
FORMS = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "google": google,
    "bedrock": bedrock,
}
REPLIES = [
    ("openai-chat", None, PART, {}),
    ("openai-chat", "length", PART, {"finish": "length"}),
    ("openai-chat", "length", None, {"finish": "length"}),
    ("openai-chat", "content_filter", PART, {"finish": "content_filter"}),
    ("openai-chat", "content_filter", None, {"finish": "content_filter"}),
    ("openai-chat", "refused", None, {"refusal": DECLINING}),
    ("openai-responses", None, PART, {}),
    ("openai-responses", "length", PART, {"incomplete": "max_output_tokens"}),
    ("openai-responses", "length", None, {"incomplete": "max_output_tokens"}),
    ("openai-responses", "content_filter", PART, {"incomplete": "content_filter"}),
    ("openai-responses", "refused", None, {"refusal": DECLINING}),
    ("anthropic", None, PART, {}),
    ("anthropic", "length", PART, {"stop": "max_tokens"}),
    ("anthropic", "length", PART, {"stop": "model_context_window_exceeded"}),
    ("anthropic", "refused", PART, {"stop": "refusal"}),
    ("anthropic", "refused", None, {"stop": "refusal"}),
    ("google", None, PART, {}),
    ("google", "length", PART, {"finish": "MAX_TOKENS"}),
    ("google", "content_filter", PART, {"finish": "RECITATION"}),
    ("google", "content_filter", None, {"finish": "SAFETY"}),
    ("google", "refused", None, {"block": "PROHIBITED_CONTENT"}),
    ("bedrock", None, PART, {}),
    ("bedrock", "length", PART, {"stop": "max_tokens"}),
    ("bedrock", "content_filter", PART, {"stop": "content_filtered"}),
    ("bedrock", "content_filter", PART, {"stop": "guardrail_intervened"}),
]


@pytest.fixture
def ana(api):
    create_agent()
    return api("op", username="ana")


@pytest.fixture
def provider(monkeypatch):
    def use(name="openai-chat", reply=None, fault=None):
        fields = {"conn_type": "pydanticai", "host": server.url, "password": "unused"}
        connection = {**fields, "extra": {"model": f"{name}:stand-in"}}
        if name == "bedrock":
            connection["conn_type"] = "pydanticai_bedrock"
            connection["extra"] |= {"base_url": server.url, "region_name": "us-east-1"}
            connection["extra"] |= {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
            monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", json.dumps(connection))
        server.reply, server.fault = reply or FORMS[name](PART), fault
        return server

    with serving() as server:
        yield use


def wait_until(check):
    assert any(check() or sleep(0.05) for _ in range(1200))


@pytest.mark.parametrize("name", FORMS)
def test_a_refusal_and_a_cut_off_reply_are_told_apart_in_events_answers_and_storage(ana, provider, name):
    for _, reason, text, options in (case for case in REPLIES if case[0] == name):
        provider(name, FORMS[name](text, **options))
        kind, last = stream(ana, "Why?")[-1]
        assert (kind, last.get("reason"), last.get("content")) == ("done" if text else "error", reason, text)
        assert (DECLINING in last.get("message", "")) == ("refusal" in options)
        assert "connection" not in last.get("message", "")
        stored = messages(ana)[-1]
        assert (stored["reason"], stored["error"]) == (reason, last.get("message"))

        answer = say(ana, "Why?")
        assert answer.headers.get("X-Agent-Memory-Reason") == (None if text else last.pop("reason"))
        assert (answer.status_code, answer.json()) == (200 if text else 503, last)
        assert "Retry-After" not in answer.headers


@pytest.mark.parametrize("name", FORMS)
def test_a_stream_that_breaks_off_is_a_lost_connection_and_keeps_its_text(ana, provider, name):
    # Some servers that imitate OpenAI's chat API never send a last event, so that cannot count as a fault.
    for fault in ["drops"] if name == "openai-chat" else ["drops", "ends early"]:
        provider(name, fault=fault)
        kind, last = stream(ana, "Why?")[-1]
        assert (kind, last["code"], last["reason"]) == ("error", "unavailable", "connection_lost"), fault
        stored = messages(ana)[-1]
        assert (stored["content"], stored["status"], stored["reason"]) == (PART, "failed", "connection_lost")


def test_a_declined_request_is_not_sent_with_the_next(ana, provider):
    provider(reply=openai_chat(None, refusal=DECLINING))
    say(ana, "The declined one.")
    server = provider()
    ok(say(ana, "Another."))
    assert "The declined one." not in str(server.requests[-1])


def test_stop_ends_the_request_to_the_model_and_frees_the_slot(api, ana, provider, monkeypatch):
    monkeypatch.setattr("airflow_agent_memory.chat.replies.MAX_REPLIES", 1)
    server, stop = provider(fault="hangs"), f"{SCOUT}/sessions/daily/stop"
    with ThreadPoolExecutor(1) as thread:
        events = thread.submit(stream, api("op", username="ana"), "Why?")
        wait_until(lambda: server.requests)
        refused(say(ana, "Me too.", "other"), 503, "limit of 1")
        assert ok(api("admin").post(stop)) == {"stopped": 0}
        assert ok(ana.post(stop)) == {"stopped": 1}
        assert events.result(60)[-1][1]["reason"] == "stopped"
    assert server.abandoned.wait(60)
    assert (messages(ana)[-1]["reason"], ok(ana.post(stop))) == ("stopped", {"stopped": 0})
    provider()
    ok(say(ana, "Me too.", "other"))
    assert contents(ana, "other") == ["Me too.", PART]


def test_a_server_that_shuts_down_ends_its_replies_and_says_so(ana, provider):
    from airflow_agent_memory.chat.replies import ending_replies_on_exit

    server = provider(fault="hangs")
    with ThreadPoolExecutor(1) as thread, ending_replies_on_exit():
        answer = thread.submit(say, ana, "Why?")
        wait_until(lambda: server.requests)
    assert answer.result().headers["X-Agent-Memory-Reason"] == messages(ana)[-1]["reason"] == "server_stopped"


def test_a_reply_whose_process_died_is_shown_as_ended_once_its_lease_is_out(any_database, monkeypatch):
    from airflow_agent_memory.service import clock
    from airflow_agent_memory.service.callers import Trusted
    from airflow_agent_memory.service.conversations import replies, sessions

    def after(seconds):
        monkeypatch.setattr(clock, "now", lambda: start + timedelta(seconds=seconds))
        return [(one.status, one.reason) for one in sessions.read(caller, "scout", "daily", 9).messages]

    create_agent()
    caller, start = Trusted("ana"), clock.now()
    replies.ReplyTurn(caller, "scout", "daily", "1", "Why?", None).end("failed", "not_started", "No model.")
    turn = replies.ReplyTurn(caller, "scout", "daily", "2", "Why?", None)
    after(25)
    turn.keep_alive()
    assert not turn.must_stop()
    assert (replies.stop(caller, "scout", "daily"), turn.must_stop()) == (1, True)
    assert after(50) == [("running", None)]
    assert after(60) == [("failed", "server_stopped")]


def test_with_no_model_a_message_that_is_sent_again_is_stored_once(ana, configure):
    configure(chat_conn_id="missing")
    for text in ("First.", "Second.", "Second.", "Second."):
        assert say(ana, text).headers["X-Agent-Memory-Reason"] == "not_started"
    assert contents(ana) == ["First.", "Second."]
