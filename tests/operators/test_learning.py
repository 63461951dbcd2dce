"""``learn``, ``on_success`` and human review, under ``dag.test()``."""

import json
import threading
from datetime import timedelta

import pytest
from airflow.providers.common.ai.operators.agent import AgentOperator as StockAgentOperator
from airflow.providers.common.ai.utils.hitl_review import XCOM_AGENT_OUTPUT_PREFIX, XCOM_HUMAN_ACTION
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance
from pydantic import BaseModel
from pydantic_ai import FunctionToolset

from airflow_agent_memory import AgentMemory, AgentOperator
from airflow_agent_memory.hooks.task import current_task
from tests.api.memory import history, pending
from tests.harness.learner import FIX, LESSON, LOG, NOTE, Learner
from tests.harness.model import Call, Failure
from tests.operators.in_process import new_dag, notes, proposals, result, run

RETRY = {"retries": 1, "retry_delay": timedelta(0)}
FEEDBACK = "Updates always link to the status page."
CORRECTION = {"problem": "Updates", "fix": FEEDBACK}


class Verdict(BaseModel):
    cause: str


@pytest.fixture
def learner(monkeypatch):
    with Learner() as learner:
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", learner.connection)
        yield learner


@pytest.fixture
def other(monkeypatch):
    with Learner() as other:
        monkeypatch.setenv("AIRFLOW_CONN_OTHER", other.connection)
        yield other


@pytest.fixture
def review(api, learner, monkeypatch):
    """Runs a task whose drafts get these answers, put in XCom as the review plugin puts them."""
    push = RuntimeTaskInstance.xcom_push

    def play(*answers, expected="failed", **arguments):
        def push_and_answer(instance, key, value):
            push(instance, key, value)
            if key.startswith(XCOM_AGENT_OUTPUT_PREFIX):
                draft = int(key.removeprefix(XCOM_AGENT_OUTPUT_PREFIX))
                action = {"action": answers[draft - 1], "iteration": draft}
                if action["action"] not in ("approve", "reject"):
                    action |= {"action": "changes_requested", "feedback": answers[draft - 1]}
                push(instance, XCOM_HUMAN_ACTION, action)

        monkeypatch.setattr(RuntimeTaskInstance, "xcom_push", push_and_answer)
        memory = {"learn": True, "write": "on_success"}
        run_one(expected, memory=memory, enable_hitl_review=True, hitl_poll_interval=0.01, **arguments)

    return play


def run_one(expected="success", **arguments):
    with new_dag() as dag:
        AgentOperator(task_id="agent", **{"prompt": LOG, "memory": {"learn": True}, **arguments})
    return result(run(dag, expected), "agent")


def fail_once(then="Done."):
    replies = iter([Failure()])
    return lambda request: next(replies, then)


def test_mapped_tasks_with_structured_output_and_the_capability_each_learn_for_their_key(api, learner):
    learner.replies = [Call("final_result", cause="undo")]
    arguments = {"prompt": LOG, "output_type": Verdict, "serialize_output": True}
    with new_dag() as dag:
        options = [{"key": key, "learn": True} for key in "ab"]
        AgentOperator.partial(task_id="ours", **arguments).expand(memory=options)
        capabilities = [AgentMemory(key="c", learn="{{ True }}")]
        StockAgentOperator(
            task_id="stock", capabilities=capabilities, llm_conn_id="pydanticai_default", **arguments
        )
    assert result(run(dag), "stock") == {"cause": "undo"}
    assert [notes(api, key=key) for key in "abc"] == [[NOTE]] * 3
    assert len(learner.questions) == 3


@pytest.mark.parametrize("write", ["direct", "on_success"])
def test_a_durable_retry_replays_and_learns_one_note_from_a_replayed_result(api, learner, write):
    reads = []

    def read_log() -> str:
        reads.append(1)
        return LOG

    learner.replies = [Call("read_log"), Call("remember", text="Logs are long"), fail_once()]
    toolsets, memory = [FunctionToolset([read_log], id="logs")], {"learn": True, "write": write}
    assert run_one(prompt="Why?", toolsets=toolsets, memory=memory, durable=True, **RETRY) == "Done."
    assert (len(reads), len(learner.requests)) == (1, 4)
    assert [FIX in question.partition("<record>")[2] for question in learner.questions] == [True, True]
    assert notes(api) == ["Logs are long", NOTE]


def test_a_durable_retry_near_its_request_limit_withdraws_tools_at_the_same_step(database, learner):
    charges = []

    def charge() -> str:
        charges.append(1)
        return "Charged."

    again = Call("remember", text="A fact")
    learner.replies = [again, again, Call("charge"), again, again, fail_once()]
    toolsets, limits = [FunctionToolset([charge], id="billing")], {"request_limit": 6}
    assert run_one(memory=True, toolsets=toolsets, usage_limits=limits, durable=True, **RETRY) == "Done."
    assert (len(charges), len(learner.requests), learner.requests[-1].tools) == (1, 7, ["charge"])


def test_learn_conn_id_names_the_model_that_learns(api, learner, other):
    run_one(memory={"learn": True, "learn_conn_id": "other"})
    assert (learner.questions, other.requests, notes(api)) == ([], [], [NOTE])


def test_a_missing_learn_conn_id_does_not_fail_the_task(api, learner):
    assert run_one(memory={"learn": True, "learn_conn_id": "missing"}) == "Done."
    assert notes(api) == []


@pytest.mark.parametrize("durable", [False, True])
def test_learning_falls_back_as_the_task_does(api, learner, other, monkeypatch, durable):
    connection = json.loads(learner.connection)
    connection["extra"]["fallback_conn_ids"] = ["other"]
    monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", json.dumps(connection))
    learner.replies, learner.lessons = [Failure()], Failure()
    assert run_one(durable=durable) == "Done."
    assert (len(learner.questions), len(other.questions), notes(api)) == (1, 1, [NOTE])


def test_a_request_that_hangs_ends_before_the_execution_timeout(database, learner, monkeypatch):
    monkeypatch.setattr("airflow_agent_memory.agent.learning.learner._SPARE_SECONDS", 52)
    released = threading.Event()
    learner.lessons = lambda request: released.wait(90) and []
    assert run_one(execution_timeout=timedelta(seconds=60)) == "Done."
    released.set()


def test_on_success_drops_the_notes_and_lessons_of_a_task_that_fails(api, learner):
    learner.replies = [Call("remember", text="A guess"), Failure()]
    run_one("failed", memory={"learn": True, "write": "on_success"})
    assert "when this task succeeds" in learner.requests[-1].texts("tool")[0]
    assert (notes(api), proposals(api)) == ([], [])


@pytest.mark.parametrize(
    ("verdict", "state", "kept"), [("reject", "failed", []), ("approve", "success", ["A guess", NOTE])]
)
def test_feedback_is_kept_whatever_the_verdict_and_the_rest_only_on_approval(
    api, learner, review, verdict, state, kept
):
    learner.replies, learner.lessons = [Call("remember", text="A guess")], [LESSON, CORRECTION]
    review(FEEDBACK, verdict, expected=state)
    assert (notes(api), proposals(api)) == ([FEEDBACK, *kept], [])
    assert history(api("admin"))[-1]["evidence"] == {"source": "person", "quote": FEEDBACK}


@pytest.mark.parametrize("answer", [Failure(), []], ids=["failed", "no lesson"])
def test_feedback_that_gives_no_lesson_is_proposed_as_it_is(api, learner, review, answer):
    learner.lessons = answer
    review(FEEDBACK, "Be {{ brief }}.", "reject")
    assert [(one["text"], one["evidence"]["source"]) for one in pending(api("admin"))] == [
        (FEEDBACK, "person"),
        ("Be {{ brief }}.", "person"),
    ]
    assert notes(api) == []


def test_feedback_on_the_last_iteration_is_proposed(api, review):
    review(FEEDBACK, max_hitl_iterations=1)
    assert (notes(api), proposals(api)) == ([], [FEEDBACK])


def test_a_kill_makes_no_learning_request_drops_what_was_held_and_keeps_the_feedback(api, learner, review):
    released = threading.Event()

    def kill(request):
        current_task().context["task"].on_kill()
        released.wait(60)
        return "Too late."

    learner.replies = [Call("remember", text="A guess"), "A draft.", kill]
    review(FEEDBACK)
    released.set()
    assert (len(learner.questions), notes(api), proposals(api)) == (1, [], [FEEDBACK])
