import json

import httpx
import pytest

from airflow_agent_memory import AgentMemoryError, AgentMemoryHook
from airflow_agent_memory.hooks.client import MemoryClient
from airflow_agent_memory.testing import temporary_memory
from dags_examples import langgraph_agent
from tests.harness.model import Call
from tests.operators.in_process import result, run


def test_a_langgraph_agent_uses_memory_and_goes_on_after_a_refusal(model, monkeypatch):
    connection = {"conn_type": "langchain", "host": model.url, "password": "unused-by-a-local-model"}
    extra = {"model": "openai:stand-in"}
    monkeypatch.setenv("AIRFLOW_CONN_LANGCHAIN_DEFAULT", json.dumps({**connection, "extra": extra}))
    script = model.script(
        [Call("remember", text="password=Xk29sLq0vTz81mWp"), Call("remember", text="Refunds come late.")],
        Call("forget", note="No such note"),
        Call("recall", query="refunds"),
        Call("forget", note="The feed is a CSV."),
        "Noted.",
    )
    with temporary_memory("langgraph_agent", ["The feed is a CSV."]) as memory:
        dag_run = run(langgraph_agent.dag, run_conf={"request": script.prompt})
        assert result(dag_run, "assist") == "Noted."
        assert memory.get_memory() == "- Refunds come late.\n"

    secret, saved, missing, found, forgotten = script.tool_results
    assert [answer.split()[0] for answer in (secret, saved, missing, forgotten)] == [
        "Refused:",
        "Saved",
        "Refused:",
        "Forgot",
    ]
    assert [match["text"] for match in json.loads(found)] == ["Refunds come late."]
    first = script.requests[0]
    assert "The feed is a CSV." in first.prompt
    assert first.tools == ["remember", "forget", "recall"]
    schema = first.body["tools"][0]["function"]["parameters"]
    assert list(schema["properties"]) == ["text", "scope", "replaces", "expires_in_days"]
    assert schema["required"] == ["text"]


def test_tools_keep_to_the_hooks_key_and_to_write():
    with temporary_memory():
        hook = AgentMemoryHook(key="acme")
        remember, _, recall = hook.as_tools()
        assert "no note was replaced" in remember("They pay in euros.", "", "nothing", 0)
        assert remember("Anything", scope="everywhere").startswith("Refused: scope must be")
        assert "They pay in euros." in recall("euros")
        assert hook.as_tools(write="review")[0]("They pay late.").startswith("Proposed.")
        (only_recall,) = AgentMemoryHook(key="globex").as_tools(write="off")
        assert only_recall("euros") == "No note matches."
        with pytest.raises(AgentMemoryError, match="write must be"):
            hook.as_tools(write="on_success")


def test_with_a_users_rights_too_a_keys_change_to_wider_memory_is_a_proposal():
    with temporary_memory("etl", ["Of the DAG."], shared={"sales": ["Of the team."]}) as memory:
        memory.remember("Of all.", "global")
        hook = AgentMemoryHook("a_user", "etl", "acme", shared="sales")
        remember, forget, _ = hook.as_tools()
        answers = [remember("Acme pays late.", "global")]
        for note in ("Of the DAG.", "Of the team.", "Of all."):
            answers += [remember("Acme pays early.", replaces=note), forget(note)]
        assert [answer.split()[0] for answer in answers] == ["Proposed."] * 7
        own = [remember("Euros."), remember("Dollars.", replaces="Euros."), forget("Dollars.")]
        assert [answer.split()[0] for answer in own] == ["Saved", "Corrected.", "Forgot"]
        assert hook.forget("Of the DAG.").outcome == "forgotten"  # The code that has the hook is no model.


def test_an_outage_is_raised_and_not_hidden_from_the_task(configure):
    configure(retry_seconds=0)
    client = MemoryClient.in_process(httpx.MockTransport(lambda request: httpx.Response(503)))
    remember, *_ = AgentMemoryHook(dag_id="etl", client=client).as_tools()
    with pytest.raises(AgentMemoryError, match="cannot be reached"):
        remember("A fact")
