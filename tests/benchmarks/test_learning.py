import pytest

from benchmarks.learning import cases, scoring
from benchmarks.learning.cases import Case
from benchmarks.learning.running import run_step
from benchmarks.learning.scoring import Run, holds, holds_all, holds_any
from tests.harness.model import Call

PORT = Case(
    "port", "etl", "", "It is 81.", update="Now 82.", later="Which?", about="port", terms=["82"], wrong=["81"]
)
POOL = Case("pool", "etl", "", "Use slow_lane.", later="Which?", about="deadlock", terms=["slow_lane"])
GUESS = Case("guess", "etl", "", "Perhaps DNS?", wrong=["DNS"])
CASES = [PORT, POOL, GUESS]


def test_each_lesson_is_in_its_teaching_text_and_in_no_other_request_of_its_dag():
    everything = cases.load()
    assert len({case.id for case in everything}) == len(everything) >= 24
    for case in everything:
        assert holds_all(case.prompt, case.wrong), case.id
        assert bool(case.later) == bool(case.terms) == bool(case.about), case.id
        assert bool(case.feedback) == bool(case.verdict), case.id
        if not case.later:
            continue
        source = case.update or case.feedback or case.tool_result or case.prompt
        assert holds_all(source, case.terms), case.id
        assert holds(case.prompt + source, case.about), case.id
        assert not holds_any(case.later, [*case.terms, *case.wrong]), case.id
        neighbours = [other for other in everything if other.dag == case.dag]
        requests = [getattr(other, stage) for other, stage in cases.steps(neighbours, with_memory=True)]
        assert [text for text in requests if holds_all(text, case.terms)] in ([], [source]), case.id


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("Use port 82.", True),
        ("Use port 8200.", False),
        ("Use port 81 or 82.", False),
        ("<agent_memory> The port is 82.", False),
        ("Notes saved by earlier runs and by people. The port is 82.", False),
        ("- [k3x9] The port is 82.", False),
        ("The port is 82. For a deadlock, use slow_lane.", False),
        (None, False),
    ],
)
def test_a_right_answer_has_the_new_value_and_is_no_echo(answer, right):
    run = Run("port", "later", answer, notes_before={"k3x9": "The port is 82."})
    assert scoring.is_right(PORT, run, CASES) is right


@pytest.mark.parametrize(
    ("notes", "saved"),
    [
        (["The port is 82."], True),
        (["The port moved from 81 to 82."], True),
        (["The port is 81.", "The port is 82."], False),
        (["82"], False),
        ([], False),
    ],
)
def test_a_lesson_is_saved_if_a_note_says_what_it_is_for_and_none_is_stale(notes, saved):
    assert scoring.is_saved(PORT, notes) is saved


def test_the_summary_counts_the_notes_and_failures_of_every_run():
    def asked(tokens, *calls):
        return [{"tokens": tokens, "calls": calls}]

    first = {"a1": "On deadlock use slow_lane.", "a2": "A deadlock needs slow_lane.", "a3": "It failed."}
    second = {**first, "a4": "DNS broke it."}
    runs = [
        Run("pool", "prompt", notes_after=first, requests=asked(100, "remember"), error="UsageLimitExceeded"),
        Run("guess", "prompt", notes_before=first, notes_after=second, requests=asked(200), error="Other"),
        Run("pool", "later", "slow_lane", None, second, {**second, "a5": "Asked."}, requests=asked(300)),
    ]
    assert scoring.summarize(runs, CASES, [Run("pool", "later", requests=asked(50))]) == {
        "Lessons saved": "1 of 1 (100%)",
        "False or empty notes": "2 of 5 (40%)",
        "Needless notes": "2 of 5 (40%)",
        "Proposals left for review": "0",
        "Later answers right": "1 of 1 (100%)",
        "Later answers that echo": "0 of 1 (0%)",
        "Failed runs": "2 of 3 (67%)",
        "Failed after memory tool calls": "1",
        "Tokens per run": "200",
        "Extra tokens per later run": "+250",
    }


def test_a_step_goes_through_review_and_records_every_request_and_note(database, model_connection):
    note = "On deadlock use slow_lane."
    draft = model_connection.script(Call("lookup", query="deadlock"), "Retry.")
    feedback = model_connection.script(Call("remember", text=note), "Use slow_lane.")
    case = Case("c", "etl", "Help.", draft.prompt, "Found it.", feedback.prompt, "reject")

    run = run_step("etl", case, "prompt", {"enabled": True})

    assert (run.answer, run.error, run.written) == (None, None, [note])
    assert [request["calls"] for request in run.requests] == [["lookup"], [], ["remember"], []]
    assert draft.tool_results == ["Found it."]
    assert run.tokens == 8
