import pytest
from airflow.sdk import task

from airflow_agent_memory.core.errors import InvalidInput
from tests.harness.model import Call
from tests.operators.in_process import new_dag, notes, result, run, save


def test_a_misspelt_option_fails_when_the_dag_is_parsed():
    with pytest.raises(InvalidInput, match="Did you mean 'write'"):
        task.memory_agent(memory={"wirte": "off"})


def test_mapped_calls_write_to_the_key_of_their_argument(api, model_connection):
    script = model_connection.script(lambda request: Call("remember", text=request.prompt.split()[-1]))

    @task.memory_agent(memory={"key": "{{ task.op_kwargs.customer }}"})
    def serve(customer):
        return f"{script.prompt} {customer.upper()}"

    with new_dag() as dag:
        serve.expand(customer=["acme", "zed"])
    run(dag)
    assert (notes(api, key="acme"), notes(api, key="zed")) == (["ACME"], ["ZED"])


def test_notes_that_reach_a_field_or_the_result_are_not_rendered(api, model_connection):
    save(api, "- Write {{ 6 * 7 }} as it is\n")
    script = model_connection.script("Yes.")

    @task.memory_agent(system_prompt="{{ macros.agent_memory.load() }}")
    def ask(agent_memory=None):
        return [{"role": "user", "content": f"{agent_memory.load()} {script.prompt}"}]

    with new_dag() as dag:
        ask()
    assert result(run(dag), "ask") == "Yes."
    assert ["{ 6 * 7 }} as it is" in message.text for message in script.requests[0].messages] == [True] * 2
