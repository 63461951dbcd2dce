"""Memory's tools do not make a run fail."""

import pytest
from pydantic_ai.usage import UsageLimits

from tests.harness.model import Call
from tests.operators.in_process import notes

FOUR = UsageLimits(request_limit=4)
STUCK = {
    "repeated": lambda step: Call("remember", text="A fact"),
    "refused": lambda step: Call("forget", note=f"No such note {step}"),
    "malformed": lambda step: Call("remember", wrong=step),
    "searching": lambda step: Call("recall", query="fix"),
}


def while_offered(call, step):
    return lambda request: call(step) if call(step).function["name"] in request.tools else "Done."


@pytest.mark.parametrize(
    "limits", [FOUR, UsageLimits(tool_calls_limit=2), None], ids=["four", "calls", "none"]
)
@pytest.mark.parametrize("kind", STUCK)
def test_a_model_that_is_stuck_on_a_tool_answers_in_time(ask, learner, kind, limits):
    learner.replies = [while_offered(STUCK[kind], step) for step in range(60)]
    assert ask(limits=limits).output == "Done."
    assert len(learner.requests) <= 5


@pytest.mark.parametrize("kind", STUCK)
def test_there_is_room_to_call_the_withdrawn_tool_once_more(ask, learner, kind):
    learner.replies = [STUCK[kind](step) for step in range(3)]
    result = ask(limits=FOUR)
    assert result.output == "Done."
    assert [bool(request.tools) for request in learner.requests] == [True, True, False, False]
    assert b"Answer my request" not in result.all_messages_json()


def test_arguments_that_are_not_json_count_as_refused(ask, learner):
    call = Call("remember")
    call.function["arguments"] = '{"text": "A fa'
    learner.replies = [while_offered(lambda step: call, 0)] * 9
    assert ask(limits=FOUR, learn=True).output == "Done."
    assert len(learner.questions) == 1


def test_the_last_request_is_kept_for_the_answer_and_keeps_the_tasks_own_tools(api, ask, learner):
    def own() -> str:
        return "Fine."

    learner.replies = [while_offered(lambda step: Call("remember", text=f"Fact {step}"), n) for n in range(9)]
    assert ask(limits=FOUR, own_tools=[own]).output == "Done."
    assert (len(notes(api)), learner.requests[-1].tools) == (3, ["own"])


def test_a_tool_that_is_put_to_use_again_and_again_stays(api, ask, learner):
    for step in range(5):
        learner.replies += [Call("remember", text=f"Table t{step} is big"), Call("recall", query="table")]
        learner.replies += [Call("forget", note="Nothing"), Call("forget", note=f"Table t{step} is big")]
    ask()
    assert sorted(learner.requests[-1].tools) == ["forget", "recall", "remember"]
    assert (len(learner.requests), notes(api)) == (21, [])


def test_only_the_stuck_tool_is_withdrawn(api, ask, learner):
    learner.replies = [Call("forget", note="Nothing")] * 3 + [Call("remember", text="A fact")]
    ask()
    assert (sorted(learner.requests[-1].tools), notes(api)) == (["recall", "remember"], ["A fact"])


@pytest.mark.parametrize("write", ["direct", "review"])
@pytest.mark.parametrize(
    "needless",
    [
        {"replaces": "0123456789ab"},
        {"replaces": "none"},
        {"replaces": " "},
        {"replaces": None, "scope": None, "expires_in_days": 0},
    ],
)
def test_arguments_that_name_nothing_do_not_lose_the_fact(ask, learner, needless, write):
    learner.replies = [Call("remember", text="A fact", **needless)]
    ask(write=write)
    assert learner.requests[-1].texts("tool")[0].startswith("Saved" if write == "direct" else "Proposed")
