"""The option ``shared``, as DAG authors use it."""

from datetime import timedelta

import pytest
from airflow.sdk import task

from airflow_agent_memory import AgentMemoryHook, AgentOperator
from airflow_agent_memory.core.errors import InvalidInput
from tests.api.memory import pending, remember, texts
from tests.api.test_shared import NEW, NOTE, S, share
from tests.harness.model import Call, Failure
from tests.operators.in_process import new_dag, result, run


@pytest.fixture
def admin(api, model_connection):
    client = api("admin")
    share(client, "etl", write="direct")
    remember(client, NOTE, S)
    return client


def test_the_model_reads_searches_and_writes_only_the_shared_memories_of_its_task(admin, model):
    share(admin, "etl", scope=f"{S}_2", write="direct")
    script = model.script(
        Call("recall", query="closes"),
        Call("remember", text=NEW, scope="shared:warehouse", replaces=NOTE),
        Call("remember", text="Elsewhere.", scope="shared:warehouse_2"),
        "Done.",
    )
    with new_dag(params={"name": "warehouse"}) as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, memory={"shared": ["{{ params.name }}"]})
    run(dag)
    first = script.requests[0]
    assert NOTE in first.prompt
    assert 'scope="shared:warehouse"' in first.prompt
    [tool] = (one["function"] for one in first.body["tools"] if one["function"]["name"] == "remember")
    choices = tool["parameters"]["properties"]["scope"]["anyOf"][0]["enum"]
    assert choices == ["dag", "all_keys", "global", "shared:warehouse"]
    assert NOTE in script.tool_results[0]
    assert script.tool_results[2].startswith("Refused: 'shared:warehouse_2' is not among")
    assert (texts(admin, S), texts(admin, f"{S}_2")) == ([NEW], [])


def test_a_task_that_is_not_admitted_fails_before_the_model_is_called(admin, model):
    script, errors = model.script("Done."), []
    with new_dag("other") as dag:
        AgentOperator(
            task_id="agent",
            prompt=script.prompt,
            memory={"shared": "warehouse", "on_error": "continue"},
            on_failure_callback=lambda context: errors.append(str(context["exception"])),
        )
    run(dag, "failed")
    assert script.requests == []
    assert "the shared memory 'warehouse'. It does not admit DAG 'other'" in errors[0]


def test_a_durable_retry_gets_the_first_trys_block(admin, model):
    def change_the_note_and_fail_once(request):
        if len(script.requests) > 2:
            return "Done."
        remember(admin, NEW, S, replaces=NOTE)
        return Failure()

    script = model.script(Call("recall", query="anything"), change_the_note_and_fail_once)
    with new_dag(default_args={"retries": 1, "retry_delay": timedelta(0)}) as dag:
        AgentOperator(task_id="agent", prompt=script.prompt, memory={"shared": ["warehouse"]}, durable=True)
    run(dag)
    assert (len(script.requests), texts(admin, S)) == (3, [NEW])
    assert script.requests[2].messages == script.requests[1].messages


def test_the_hook_and_the_macro_use_it_and_a_key_only_proposes(admin):
    with new_dag() as dag:

        @task
        def use(block):
            hook = AgentMemoryHook(shared=["warehouse"])
            keyed = AgentMemoryHook(key="acme", shared="warehouse")
            return [
                NOTE in block,
                [note.shared for note in hook.recall("closes")],
                hook.get_memory("shared:warehouse"),
                keyed.remember("Acme is in Oslo.", "shared:warehouse").outcome,
                hook.forget(NOTE).outcome,
            ]

        use("{{ macros.agent_memory.load(shared=['warehouse']) }}")
    assert result(run(dag), "use") == [True, ["warehouse"], f"- {NOTE}\n", "proposed", "forgotten"]
    assert (texts(admin, S), [one["shared"] for one in pending(admin)]) == ([], ["warehouse"])


@pytest.mark.parametrize("value", ["", ["a/b"], [1], {"a": "b"}, True, [*map(str, range(21))]])
def test_a_wrong_value_fails_when_the_dag_is_parsed(value):
    with pytest.raises(InvalidInput, match="shared"):
        AgentOperator(task_id="agent", prompt="Hello.", memory={"shared": value})
