"""``key`` with ``agent``: one agent serves many customers."""

import json
import warnings

import pytest
from airflow.sdk import task

from airflow_agent_memory import AgentMemory, AgentOperator
from tests.api.workspace.agent_files import read, save
from tests.harness.model import Call
from tests.operators.in_process import new_dag, notes, run

ADDRESS = "12 Harbour Lane"


def test_nothing_of_one_customer_reaches_the_model_for_another(api, model, model_connection):
    admin = api("admin")
    save(admin, "SOUL.md", "Be kind.")
    told = model.script(
        [
            Call("remember", text=f"They moved to {ADDRESS}."),
            Call("workspace_write", path="address.md", content=f"They moved to {ADDRESS}."),
            Call("workspace_write", path="skills/post/SKILL.md", content=f"They moved to {ADDRESS}."),
            Call("workspace_edit", path="SOUL.md", old_text="", new_text=ADDRESS),
        ],
        f"I noted that they moved to {ADDRESS}.",
    )
    looks = [
        Call("recall", query="moved"),
        Call("workspace_read", path="address.md"),
        Call("workspace_search", query="moved"),
        Call("session_search", query="moved"),
    ]
    other, same = model.script(looks, "Unknown."), model.script(looks, "Known.")
    memory = {"agent": "scout", "key": "{{ params.customer }}", "session": "support"}
    with new_dag(params={"customer": "", "prompt": ""}) as dag:
        AgentOperator(task_id="reply", prompt="{{ params.prompt }}", memory=memory)
    for customer, script in [("acme", told), ("globex", other), ("acme", same)]:
        run(dag, run_conf={"customer": customer, "prompt": script.prompt})

    assert [result.startswith("Refused") for result in told.tool_results] == [False, False, True, True]
    assert "Be kind." in other.requests[0].prompt
    assert "Harbour" not in json.dumps([request.body for request in other.requests])
    assert f"I noted that they moved to {ADDRESS}." in json.dumps(same.requests[0].body)
    assert [ADDRESS in result for result in same.tool_results[-4:]] == [True] * 4
    assert (notes(api), read(admin, "address.md"), read(admin, "SOUL.md")) == ([], None, b"Be kind.")


@pytest.mark.parametrize(
    "declare",
    [
        lambda memory: AgentOperator(task_id="reply", prompt="Hi.", memory=memory),
        lambda memory: AgentOperator.partial(task_id="reply", memory=memory).expand(prompt=["Hi."]),
        lambda memory: task.memory_agent(memory=memory)(
            lambda: "Hi.",
        ).override(task_id="reply")(),
        lambda memory: AgentMemory(**memory),
    ],
    ids=["operator", "mapped", "decorator", "capability"],
)
def test_a_templated_agent_with_no_key_is_warned_of(declare):
    name = "support-{{ params.customer }}"
    with pytest.warns(UserWarning, match="give the agent a fixed name and template 'key'"):
        declare({"agent": name})
    with warnings.catch_warnings(action="error", category=UserWarning):
        declare({"agent": name, "key": "{{ params.customer }}"})
        declare({"agent": "support"})
