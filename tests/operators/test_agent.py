"""The operator as a DAG file declares it, and as ``dag.test()`` runs it."""

import json
import logging
from datetime import UTC, datetime, timedelta

import pytest
from airflow.providers.common.ai.operators.agent import AgentOperator as StockAgentOperator
from airflow.providers.common.ai.toolsets.logging import ToolLoggingCapability
from airflow.sdk import DAG, task
from airflow.serialization.serialized_objects import DagSerialization
from pydantic import BaseModel
from pydantic_ai import FunctionToolset
from pydantic_ai.capabilities import Thinking

from airflow_agent_memory import AgentMemory, AgentOperator
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.hooks.client import MemoryClient
from tests.harness.model import Call, Failure
from tests.operators.in_process import new_dag, notes, result, run, save

pytestmark = pytest.mark.usefixtures("model_connection")

CONNECTION = {"llm_conn_id": "pydanticai_default"}
RETRY = {"retries": 1, "retry_delay": timedelta(0)}
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
HELLO = {"role": "user", "content": "Hello"}


class Verdict(BaseModel):
    cause: str


@pytest.fixture
def no_memory_calls(monkeypatch):
    calls = []
    monkeypatch.setattr(MemoryClient, "request", lambda *arguments, **_: calls.append(arguments))
    yield
    assert calls == []


def fail_once():
    replies = iter([Failure()])
    return lambda request: next(replies, "Done.")


@pytest.mark.parametrize("declare", [AgentOperator, AgentOperator.partial])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": "Hello", "memory": {"enabeld": True}}, "Did you mean 'enabled'"),
        ({"prompt": "Hello", "memory": {"write": "always"}}, "'write' must be"),
        ({"messages": "Hello"}, "must be a list"),
        ({"messages": []}, "must end with a user message"),
        ({"messages": [HELLO, {"role": "assistant", "content": "Hi"}]}, "must end with a user message"),
        ({"messages": [{"role": "human", "content": "Hi"}]}, r"messages\[0\] has the role 'human'"),
        (
            {"messages": [HELLO, {"role": "user", "text": "Hi"}]},
            r"messages\[1\] must have a role and content",
        ),
    ],
)
def test_a_mistake_fails_when_the_dag_is_parsed(declare, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        declare(task_id="agent", **arguments)


@pytest.mark.parametrize("declare", [AgentOperator, AgentOperator.partial])
def test_a_mistake_in_default_args_fails_when_the_dag_is_parsed(declare):
    with DAG("etl", default_args={"memory": {"budjet": 9}}), pytest.raises(InvalidInput, match="'budget'"):
        declare(task_id="agent", prompt="Hello")


@pytest.mark.parametrize("arguments", [{}, {"prompt": "Hello", "messages": [HELLO]}])
def test_it_takes_exactly_one_of_prompt_and_messages(arguments):
    with pytest.raises(InvalidInput, match="either prompt or messages"):
        AgentOperator(task_id="agent", **arguments)


def test_parsing_makes_no_call_and_serializes_the_same_every_time(no_memory_calls):
    def serialized():
        with DAG("etl") as dag:
            AgentOperator(
                task_id="ours", prompt="{{ macros.agent_memory.load() }}", memory={"key": "{{ ds }}"}
            )
            StockAgentOperator.partial(
                task_id="stock", capabilities=[AgentMemory(budget=9)], **CONNECTION
            ).expand(prompt=["a"])
        return dag, json.dumps(DagSerialization.to_dict(dag))

    (_kept, first), (_, second) = serialized(), serialized()
    assert first == second
    assert "AgentMemory(budget=9)" in first


def test_without_memory_the_model_gets_what_the_stock_operator_sends(database, model, no_memory_calls):
    script = model.script("Hi")
    arguments = {"prompt": script.prompt, "system_prompt": "Be brief."}
    with new_dag(params={"on": False}) as dag:
        StockAgentOperator(task_id="stock", **arguments, **CONNECTION)
        AgentOperator(task_id="plain", **arguments)
        AgentOperator(task_id="off", memory={"enabled": "{{ params.on }}", "key": "{{ '' }}"}, **arguments)
    assert result(run(dag), "off") == "Hi"
    assert [request.body for request in script.requests] == [script.requests[0].body] * 3


def test_the_second_run_is_given_what_the_first_saved_as_plain_text(api, model):
    note = "Keep {{ 6 * 7 }} and {% raw %} as they are"
    script = model.script(Call("remember", text=note))
    with new_dag(default_args={"memory": {"enabled": True, "key": None}}) as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, message_history=[])
    run(dag)
    transcript = result(run(dag), "agent", key="message_history")
    assert note not in script.requests[0].prompt
    assert note in script.requests[2].texts("user")[0]
    assert notes(api) == [note]
    assert "<agent_memory>\\n" not in transcript


def test_messages_are_templated_and_keep_their_roles(api, model):
    save(api, "- A note\n")
    script = model.script("Hi")
    with new_dag(params={"name": "Ann"}) as dag:
        question = task(task_id="ask")(lambda: script.prompt)()
        messages = [
            {"role": "system", "content": "Serve {{ params.name }}."},
            {"role": "user", "content": "I am {{ params.name }}."},
            {"role": "assistant", "content": "Hello {{ params.name }}."},
            {"role": "user", "content": question},
        ]
        AgentOperator(task_id="agent", messages=messages, system_prompt="Be brief.", memory=True)
    dag_run = run(dag)
    block, *turns = (message for message in script.requests[0].messages if message.role != "system")
    assert script.requests[0].texts("system")[0].startswith("Be brief.\n\nServe Ann.")
    assert "A note" in block.text
    expected = [("user", "I am Ann."), ("assistant", "Hello Ann."), ("user", script.prompt)]
    assert [(turn.role, turn.text) for turn in turns] == expected
    assert result(dag_run, "agent", key="message_history") is None


def test_mapped_tasks_each_use_their_own_key(api, model):
    script = model.script(lambda request: Call("remember", text=request.texts("user")[-1].split()[-1]))
    prompt = f"{script.prompt} {{{{ task.task_id }}}}{{{{ ti.map_index }}}}"
    with new_dag(default_args={"memory": {"key": "default{{ ti.map_index }}", "session": None}}) as dag:
        AgentOperator.partial(task_id="ours", prompt=prompt).expand(memory=[{"key": "a"}, {"key": "b"}])
        AgentOperator.partial(task_id="defaults", prompt=prompt).expand(system_prompt=["x"])
        memory = AgentMemory(key="stock{{ ti.map_index }}", budget="{{ 500 }}")
        stock = StockAgentOperator.partial(
            task_id="stock", prompt=prompt, capabilities=[memory], **CONNECTION
        )
        stock.expand(system_prompt=["x", "y"])
    run(dag)
    saved = {key: notes(api, key=key) for key in ("a", "b", "default0", "stock0", "stock1")}
    assert saved == {
        "a": ["ours0"],
        "b": ["ours1"],
        "default0": ["defaults0"],
        "stock0": ["stock0"],
        "stock1": ["stock1"],
    }
    assert notes(api) == []


@pytest.mark.parametrize("native", [False, True])
def test_a_key_that_renders_to_nothing_fails_the_task_even_when_told_to_continue(database, model, native):
    script, failures = model.script(), []
    defaults = {"on_failure_callback": lambda context: failures.append(str(context["exception"]))}
    with new_dag(default_args=defaults, render_template_as_native_obj=native) as dag:
        AgentOperator(
            task_id="empty", prompt=script.prompt, memory={"key": "{{ '' }}", "on_error": "continue"}
        )
        AgentOperator(task_id="none", prompt=script.prompt, memory={"key": "{{ None }}"})
        AgentOperator.partial(task_id="mapped", prompt=script.prompt).expand(memory=[{"key": None}])
        capabilities = [AgentMemory(key="{{ None }}")]
        StockAgentOperator(task_id="stock", prompt=script.prompt, capabilities=capabilities, **CONNECTION)
    run(dag, "failed")
    assert ["'key' must be a name that is not empty" in failure for failure in failures] == [True] * 4
    assert script.requests == []


def test_as_of_hides_later_notes_from_the_prompt_and_from_recall(api, model):
    save(api, "- The early plan\n")
    then = datetime.now(UTC)
    save(api, "- The late plan\n")
    script = model.script(Call("recall", query="plan"))
    with new_dag() as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, memory={"as_of": "{{ logical_date }}"})
    run(dag, logical_date=then)
    for text in (script.requests[0].texts("user")[0], script.tool_results[0]):
        assert "The early plan" in text
        assert "The late plan" not in text


def test_structured_output_and_capabilities_in_agent_params_still_work(api, model):
    script = model.script(Call("remember", text="Disks fill up"), Call("final_result", cause="disk"))
    with new_dag() as dag:
        arguments = {"output_type": Verdict, "serialize_output": True, "memory": True}
        AgentOperator(
            task_id="agent", prompt=script.prompt, agent_params={"capabilities": [Thinking()]}, **arguments
        )
    assert result(run(dag), "agent") == {"cause": "disk"}
    assert notes(api) == ["Disks fill up"]


def test_a_retry_sees_its_own_note_and_does_not_double_it(api, model):
    script = model.script(Call("remember", text="The feed is flaky"), fail_once())
    with new_dag() as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, memory=True, **RETRY)
    run(dag)
    assert "The feed is flaky" in script.requests[2].prompt
    assert notes(api) == ["The feed is flaky"]


@pytest.mark.parametrize(
    "operator",
    [
        lambda **arguments: AgentOperator(memory=True, **arguments),
        lambda **arguments: StockAgentOperator(capabilities=[AgentMemory()], **arguments, **CONNECTION),
    ],
    ids=["ours", "stock"],
)
def test_a_durable_retry_replays_although_a_note_was_saved(api, model, operator):
    save(api, "- An old note\n")
    charges = []

    def charge() -> str:
        charges.append(1)
        return "Charged."

    script = model.script(Call("charge"), Call("remember", text="A new note"), fail_once())
    with new_dag() as dag:
        toolsets = [FunctionToolset([charge], id="billing")]
        operator(task_id="agent", prompt=script.prompt, toolsets=toolsets, durable=True, **RETRY)
    run(dag)
    assert (len(charges), len(script.requests)) == (1, 4)
    assert script.requests[3].messages == script.requests[2].messages
    assert notes(api) == ["An old note", "A new note"]


def test_a_refused_secret_stays_out_of_the_steps_of_a_durable_run(database, model):
    script = model.script(Call("remember", text=f"The token is {SECRET}"), Failure())
    with new_dag() as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, memory=True, durable=True)
    run(dag, "failed")
    with database.engine.connect() as connection:
        stored = str(connection.exec_driver_sql("SELECT value FROM task_state_store").scalars().all())
    assert "The token is ***" in stored
    assert "Refused:" in stored
    assert SECRET not in stored


def test_a_refused_secret_stays_out_of_a_debug_log(api, model, caplog):
    script = model.script(Call("remember", text=f"The token is {SECRET}"))
    with new_dag() as dag:
        # The operator's own logger took its level when Airflow was imported.
        capabilities = [ToolLoggingCapability(logger=logging.getLogger("airflow.tools"))]
        AgentOperator(task_id="agent", prompt=script.prompt, memory=True, capabilities=capabilities)
    caplog.set_level(logging.DEBUG, "airflow")
    run(dag)
    assert 'Tool args: {"text": "The token is ***"' in caplog.text
    assert SECRET not in caplog.text
    assert script.tool_results[0].startswith("Refused:")
