"""Runs of a named agent, under ``dag.test()``."""

from datetime import timedelta

import pytest
from airflow.sdk import task
from airflow.sdk.log import mask_secret
from pydantic import BaseModel
from pydantic_ai import FunctionToolset

from airflow_agent_memory import AgentMemory, AgentMemoryHook, AgentOperator
from tests.api.conversing import begin, contents, finish, listed, messages, said, talk
from tests.harness.model import Call, Failure
from tests.operators.in_process import new_dag, result, run, save

DAILY = {"agent": "scout", "session": "daily"}
RETRY = {"retries": 1, "retry_delay": timedelta(0)}
KNOWN_ONLY_HERE = "vellum" + "Orchid7741"


class Verdict(BaseModel):
    is_late: bool


def dump() -> str:
    """Read the table."""
    return f"a\0b {KNOWN_ONLY_HERE} " + "row " * 700_000


def test_a_session_name_that_no_url_can_hold_fails_when_the_dag_is_parsed():
    with pytest.raises(ValueError, match="slash"):
        AgentOperator(task_id="agent", prompt="Hi", memory={"agent": "scout", "session": "a/b"})


def test_a_session_comes_before_messages_and_stays_out_of_xcom(api, model_connection):
    first, second = model_connection.script("Zebras are late."), model_connection.script("Still late.")
    examples = [{"role": "user", "content": "Example?"}, {"role": "assistant", "content": "Example."}]
    with new_dag() as dag:
        AgentOperator(task_id="first", prompt=first.prompt, memory=DAILY) >> AgentOperator(
            task_id="second",
            messages=[*examples, {"role": "user", "content": second.prompt}],
            message_history=[
                {"kind": "request", "parts": [{"part_kind": "system-prompt", "content": "Hush."}]}
            ],
            memory=DAILY,
        )
    save(api, "- A note\n")
    dag_run = run(dag)
    sent = second.requests[0].messages
    assert [message.text for message in sent[-5:]] == [
        *(first.prompt, "Zebras are late.", "Example?", "Example.", second.prompt)
    ]
    assert "Hush." in [message.text for message in sent[:-5] if message.role == "system"]
    assert "A note" in sent[-6].text
    assert "Zebras" not in result(dag_run, "second", "message_history")
    assert contents(api("admin")) == [first.prompt, "Zebras are late.", second.prompt, "Still late."]


def test_a_failed_read_only_run_is_recorded_masked_and_bounded(api, model_connection):
    mask_secret(KNOWN_ONLY_HERE)
    script = model_connection.script(Call("dump"), Failure())
    with new_dag() as dag:
        AgentOperator(
            task_id="agent",
            prompt=f"{script.prompt} {KNOWN_ONLY_HERE}",
            toolsets=[FunctionToolset([dump])],
            memory={"agent": "scout", "write": "off"},
        )
    dag_run = run(dag, "failed")
    assert listed(api("admin")) == [(f"agent@{dag_run.run_id}", "etl")]
    request, _, table = messages(api("admin"), f"agent@{dag_run.run_id}")
    assert (request["content"], request["status"]) == (f"{script.prompt} ***", "failed")
    assert request["error"] == "The model's provider answered HTTP 400."
    assert table["content"].startswith("a\ufffdb *** row")
    assert len(table["content"]) == 20_000


def test_a_durable_retry_replays_its_history_and_leaves_one_turn(api, model_connection):
    def fail_once_while_another_turn_ends(request):
        if len(script.requests) > 2:
            return Call("final_result", is_late=True)
        finish(other, unfinished, said("user", "Meanwhile."))
        return Failure()

    script = model_connection.script(Call("remember", text="A new note"), fail_once_while_another_turn_ends)
    with new_dag(default_args=RETRY) as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, memory=DAILY, durable=True, output_type=Verdict)
    other = api.task("etl", run_id="other")
    talk(other, "Earlier.")
    unfinished = begin(other, "Meanwhile.")
    run(dag)
    assert len(script.requests) == 3
    assert script.requests[2].messages == script.requests[1].messages
    assert "Earlier." in script.requests[2].prompt
    stored = messages(api("admin"))[3:]
    assert [message["role"] for message in stored] == ["user", "assistant", "tool", "assistant", "tool"]
    assert (stored[0]["status"], stored[0]["author"]["try_number"]) == ("done", 2)
    assert stored[3]["tool_calls"][0]["arguments"] == {"is_late": True}


def test_a_task_that_runs_an_agent_twice_has_two_turns_which_the_hook_reads(api, model_connection):
    scripts = [model_connection.script("Zebras."), model_connection.script("Yaks.")]

    @task(**RETRY)
    def converse(ti):
        from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook

        agent = PydanticAIHook().create_agent(instructions="", capabilities=[AgentMemory(**DAILY)])
        for script in scripts:
            agent.run_sync(script.prompt)
        assert ti.try_number == 2
        hook = AgentMemoryHook(agent="scout")
        seen = {
            "listed": [[session.name, session.message_count] for session in hook.session_list()],
            "answers": [message.content for message in hook.session_read("daily")][1::2],
            "found": [match.session for match in hook.session_search("yak")],
        }
        hook.session_delete("daily")
        return seen

    with new_dag() as dag:
        converse()
    seen = result(run(dag), "converse")
    assert seen == {"listed": [["daily", 4]], "answers": ["Zebras.", "Yaks."], "found": ["daily"]}
    assert listed(api("admin")) == []
