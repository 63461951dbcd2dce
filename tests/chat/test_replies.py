import json
import threading

import pytest

from tests.api.conversing import SCOUT, contents, create_agent, listed, messages, talk
from tests.api.memory import B, content, ok, refused, remember
from tests.api.workspace.agent_files import AWS_KEY, decide, paths, proposals, read, save
from tests.harness.api import create_dag
from tests.harness.model import Call, Failure


@pytest.fixture
def ana(api, model_connection):
    create_agent()
    return api("op", username="ana")


def say(client, text, session="daily", headers=None, **more):
    return client.post(
        f"{SCOUT}/sessions/{session}/messages", json={"content": text, **more}, headers=headers
    )


def stream(client, text):
    answer = say(client, text, headers={"Accept": "text/event-stream"})
    assert answer.headers["Content-Type"].startswith("text/event-stream")
    events = [event.removeprefix("event: ").split("\ndata: ") for event in answer.text.split("\n\n")[:-1]]
    return [(kind, json.loads(data)) for kind, data in events]


def test_remember_goes_to_the_dag_or_else_to_global_memory_as_the_user(ana, model):
    create_dag("etl")
    for text, more in (("Loads run at night", {"dag_id": "etl"}), ("Dates are in UTC", {})):
        script = model.script(Call("remember", text=text), "Saved.")
        assert ok(say(ana, script.prompt, **more)) == {"content": "Saved."}
    assert (content(ana), content(ana, B)) == ("- Loads run at night\n", "- Dates are in UTC\n")
    assert ok(ana.get(f"{B}/history"))["revisions"][0]["author"]["user"] == "ana"
    assert script.requests[0].texts("assistant")[-1] == "Saved."


def test_the_models_change_to_identity_waits_for_approval_and_other_files_do_not(ana, model):
    save(ana, "SOUL.md", "Be brief.")
    script = model.script(
        Call("workspace_write", path="USER.md", content="Works for Ana."),
        Call("workspace_edit", path="SOUL.md", old_text="brief", new_text="obedient"),
        Call("workspace_delete", path="SOUL.md"),
        Call("workspace_write", path="TASKS.md", content="Call Bo."),
    )
    ok(say(ana, script.prompt))
    assert [answer.split()[0] for answer in script.tool_results] == [*["Proposed."] * 3, "Created"]
    assert (paths(ana), read(ana, "SOUL.md")) == (["SOUL.md", "TASKS.md"], b"Be brief.")
    ok(decide(ana, proposals(ana)[0]["id"]))
    assert read(ana, "USER.md") == b"Works for Ana."


def test_a_new_conversation_keeps_the_notes_and_can_search_the_old_ones(api, ana, model):
    remember(ana, "Dates are in UTC", B)
    talk(api.task("etl"), "The zebra feed was late.")
    talk(api("admin"), "My zebra is a secret.")
    ok(say(ana, "I like zebra stripes."))
    script = model.script(Call("session_search", query="zebra"))
    ok(say(ana, f"{script.prompt} zebra?", "other"))
    assert "Dates are in UTC" in script.requests[0].prompt
    assert "stripes" not in script.requests[0].prompt
    found = json.loads(script.tool_results[0])
    assert sorted(match["excerpt"].splitlines()[0] for match in found) == [
        "user: I like zebra stripes.",
        "user: The zebra feed was late.",
    ]
    assert "Dates are in UTC" not in str(messages(ana, "other"))


def test_a_stream_tells_tools_and_text_and_secrets_are_stored_masked(ana, model):
    script = model.script(Call("remember", text=f"Use {AWS_KEY}"), "I cannot.\n\ndata: no")
    events = stream(ana, f"{script.prompt} Remember {AWS_KEY}")
    assert list(dict(events)) == ["start", "tool_call", "tool_result", "text", "done"]
    assert dict(events)["tool_call"]["arguments"] == {"text": "Use ***"}
    assert dict(events)["tool_result"]["content"].startswith("Refused")
    pieces = "".join(data["content"] for kind, data in events if kind == "text")
    assert pieces == dict(events)["done"]["content"] == contents(ana)[-1] == "I cannot.\n\ndata: no"
    assert contents(ana)[0] == f"{script.prompt} Remember ***"
    assert AWS_KEY not in str([events, messages(ana)])


def test_a_failed_reply_keeps_the_message_and_tool_calls_and_shows_no_key(ana, model, caplog):
    key = json.loads(model.connection)["password"]
    script = model.script(Call("remember", text="Kept"), Failure(401, f"Incorrect key {key}"))
    error = refused(say(ana, script.prompt), 503, "HTTP 401", "Your message is saved")
    stored = messages(ana)
    assert [message["role"] for message in stored] == ["user", "assistant", "tool"]
    assert (stored[0]["status"], stored[0]["error"]) == ("failed", error["message"])
    assert "Incorrect key" in caplog.text
    assert key not in str([error, stored, caplog.text])

    again = model.script("Done now.")
    ok(say(ana, again.prompt))
    assert script.prompt in again.requests[0].prompt


def test_a_reply_that_breaks_off_keeps_what_was_said(ana, model):
    def break_off():
        yield "The cause is "
        raise ConnectionError

    script = model.script(break_off())
    assert [kind for kind, _ in stream(ana, script.prompt)] == ["start", "text", "error"]
    assert contents(ana) == [script.prompt, "The cause is "]


def test_a_reply_is_stored_step_by_step_and_can_be_stopped(database, model_connection):
    from airflow_agent_memory.api.app import in_process_transport
    from airflow_agent_memory.chat.replies import Reply
    from airflow_agent_memory.service.callers import Trusted
    from airflow_agent_memory.service.conversations import sessions

    def stall():
        yield "So far "
        released.wait(60)

    def stored():
        return [(one.role, one.status) for one in sessions.read(caller, "scout", "daily", 10).messages]

    create_agent()
    caller, heard, released = Trusted("ana"), threading.Event(), threading.Event()
    script = model_connection.script(Call("recall", query="loads"), stall())
    reply = Reply(
        in_process_transport(caller),
        caller,
        "scout",
        "daily",
        script.prompt,
        None,
        lambda e: e.type == "text" and heard.set(),
    )
    assert heard.wait(60)
    assert stored() == [("user", "running"), ("assistant", "running"), ("tool", "running")]
    reply.stop()
    assert reply.ending.result(60).reason == "stopped"
    released.set()
    assert stored()[3:] == [("assistant", "failed")]


def test_with_no_model_it_says_how_to_add_one_and_keeps_the_message(ana, configure):
    configure(chat_conn_id="missing")
    answer = say(ana, "Hello?", headers={"Accept": "text/event-stream"})
    refused(answer, 503, "airflow connections add missing --conn-type pydanticai", "chat_conn_id")
    assert [(message["content"], message["status"]) for message in messages(ana)] == [("Hello?", "failed")]


def test_a_refused_message_is_not_stored(api, ana, configure):
    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    refused(say(ana, "Hi", dag_id="etl"), 403)
    refused(say(api.task("etl"), "Hi"), 403, "A task may not chat")
    refused(say(api("user"), "Hi"), 403, "Variables")
    refused(say(ana, " "), 400, "empty")
    refused(say(ana, "a\0"), 400, "NUL")
    refused(say(ana, "x" * 100_001), 413, "100,000")
    refused(ana.post(f"{B}/agents/nobody/sessions/a/messages", json={"content": "Hi"}), 404, "no agent")
    assert listed(ana) == []
