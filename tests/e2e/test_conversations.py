import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dev.dag_run import DagRun
from tests.harness.model import Call

B = "/api/v1/settings/agent/memory"
ANALYST = f"{B}/agents/analyst"
REVIEW = "/hitl-review/sessions"


@pytest.fixture(scope="module")
def op(airflow):
    airflow.client().put(f"{ANALYST}/files/SOUL.md", content="You are terse.").raise_for_status()
    return airflow.client("op")


def say(client, session, content, **more):
    url = f"{ANALYST}/sessions/{session}/messages"
    return client.post(url, json={"content": content, **more}, timeout=120)


def messages(client, session, **params):
    return client.get(f"{ANALYST}/sessions/{session}", params=params).raise_for_status().json()["messages"]


def test_what_a_scheduled_run_learns_is_in_chat_and_what_chat_is_told_reaches_the_next_run(
    airflow, model, op
):
    model.script(
        [
            Call("remember", text="The zebra feed was late"),
            Call("workspace_write", path="TASKS.md", content="Chase the supplier"),
        ],
        "The yak table is stale.",
        when="Review the night.",
    )
    airflow.wait_for_dag("talk_nightly")
    op.patch("/api/v2/dags/talk_nightly", json={"is_paused": False}).raise_for_status()
    runs = "/api/v2/dags/talk_nightly/dagRuns"
    [scheduled] = airflow.wait_for(lambda: op.get(runs).json()["dag_runs"], "the scheduled run")
    night = DagRun(airflow, "talk_nightly", scheduled["dag_run_id"]).wait()
    assert messages(op, "log", dag_id="talk_nightly")[0]["author"]["run_id"] == night.run_id

    morning = model.script(
        [Call("workspace_read", path="TASKS.md"), Call("session_search", query="yak")],
        Call("remember", text="Skip the zebra feed on Fridays"),
        "I will.",
    )
    answer = say(op, "morning", f"{morning.prompt} Between us: walrus.", dag_id="talk_nightly")
    assert answer.json() == {"content": "I will."}
    assert "You are terse." in morning.requests[0].prompt
    assert "The zebra feed was late" in morning.requests[0].prompt
    assert "Chase the supplier" in morning.tool_results[0]
    assert "The yak table is stale." in morning.tool_results[1]

    after = model.script(Call("session_search", query="walrus"))
    run = airflow.run("talk_nightly", {"prompt": after.prompt})
    assert "Skip the zebra feed on Fridays" in after.requests[0].prompt
    assert "The yak table is stale." in after.requests[0].texts("assistant")
    assert after.tool_results[-1] == "No conversation matches."
    assert airflow.client("admin").get(f"{ANALYST}/sessions/morning").status_code == 404

    op.post(f"{run.path}/clear", json={"dry_run": False}).raise_for_status()
    run.wait()
    requests = [one for one in messages(op, "log", dag_id="talk_nightly") if one["role"] == "user"]
    assert [(one["content"], one["author"]["try_number"]) for one in requests] == [
        ("Review the night.", 1),
        (after.prompt, 2),
    ]


def test_a_run_that_waits_for_approval_or_review_is_one_turn(airflow, model, op):
    from airflow.providers.common.ai.utils.hitl_review import XCOM_AGENT_OUTPUT_PREFIX

    script = model.script(Call("refund"), "It is refunded.")
    draft, feedback = model.script("A draft.", when="Draft it."), model.script("A better one.")
    run = airflow.trigger("talk_resumed", {"prompt": script.prompt})
    # Airflow fails a task that is approved before its scheduler has heard that the task's process ended.
    heard = f"TaskInstance Finished: dag_id={run.dag_id}, task_id=approved, run_id={run.run_id}"
    airflow.wait_for(lambda: heard in (airflow.home / "scheduler.log").read_text(), "the pause")
    assert [one["status"] for one in messages(op, "log", dag_id="talk_resumed")] == ["running"] * 2
    approval = {"chosen_options": ["Approve"], "params_input": {}}
    admin = airflow.client()
    admin.patch(f"{run.path}/taskInstances/approved/-1/hitlDetails", json=approval).raise_for_status()

    task = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": "reviewed"}
    for number, action, body in ((1, "feedback", {"feedback": feedback.prompt}), (2, "approve", None)):
        # Wait for the task's last write. common.ai's review routes write on the event loop, so on SQLite one
        # that meets a write of the task blocks the loop that must commit that write, and fails with a 500.
        output = f"{run.path}/taskInstances/reviewed/xcomEntries/{XCOM_AGENT_OUTPUT_PREFIX}{number}"
        airflow.wait_for(lambda output=output: admin.get(output).is_success, f"output {number}")
        admin.post(f"{REVIEW}/{action}", params=task, json=body).raise_for_status()
    run.wait()

    stored = messages(op, "log", dag_id="talk_resumed")
    assert [one["content"] for one in stored] == [
        *(script.prompt, "", "Refunded.", "It is refunded."),
        *("Draft it.", "A draft.", feedback.prompt, "A better one."),
    ]
    assert len({(one["turn"], one["status"]) for one in stored}) == 2
    first = draft.requests[0].messages
    assert "Refunded." in draft.tool_results
    assert feedback.requests[0].messages[: len(first)] == first


def test_a_reply_streams_as_it_is_written_and_is_finished_after_the_client_leaves(airflow, model, op):
    def slowly():
        yield "First. "
        client_left.wait(120)
        yield "Second."

    client_left = threading.Event()
    script = model.script(slowly())
    headers = {"Accept": "text/event-stream", "Accept-Encoding": "gzip"}
    url = f"{ANALYST}/sessions/dropped/messages"
    with op.stream("POST", url, json={"content": script.prompt}, headers=headers, timeout=60) as answer:
        assert 'data: {"content": "First. "}' in answer.iter_lines()
    assert [one["content"] for one in messages(op, "dropped")] == [script.prompt]
    client_left.set()
    airflow.wait_for(lambda: messages(op, "dropped")[-1]["status"] == "done", "the reply")
    assert messages(op, "dropped")[-1]["content"] == "First. Second."


def test_slow_replies_are_bounded_and_leave_the_server_free(airflow, model, op):
    from airflow_agent_memory.chat.replies import MAX_REPLIES

    released = threading.Event()
    script = model.script(lambda _: released.wait(300) and "At last.")
    with ThreadPoolExecutor(MAX_REPLIES) as threads:
        try:
            answers = [threads.submit(say, op, f"slow{n}", script.prompt) for n in range(MAX_REPLIES)]
            airflow.wait_for(lambda: len(script.requests) == MAX_REPLIES, "every request")
            assert op.get("/api/v2/dags").is_success
            assert "limit of 32 replies" in say(op, "one-more", script.prompt).text
        finally:
            released.set()
    assert {answer.result().json()["content"] for answer in answers} == {"At last."}


def test_the_command_line_finds_a_connection_in_the_database(airflow, model, op):
    connection = json.loads(model.connection)
    body = {**connection, "connection_id": "chat_model", "extra": json.dumps(connection["extra"])}
    op.post("/api/v2/connections", json=body).raise_for_status()
    script = model.script("Hello from the terminal.")
    env = {"AIRFLOW__AGENT_MEMORY__CHAT_CONN_ID": "chat_model"}
    result = airflow.cli("agent-memory", "chat", "analyst", input=script.prompt, env=env)
    assert result.stdout == "Hello from the terminal.\n"
