"""``learn`` on a plain pydantic-ai agent."""

import logging
import threading

import pytest
from pydantic_ai.exceptions import ModelHTTPError, UsageLimitExceeded
from pydantic_ai.usage import UsageLimits

from tests.api.memory import AWS_KEY, ETL, B, history, ok, pending, stored_anywhere
from tests.harness.learner import ERROR, FIX, LESSON, LOG, NOTE
from tests.harness.model import Call, Failure
from tests.operators.in_process import notes, proposals, save

QUESTION = f"Why this?\n{ERROR}"


def read_ticket(query: str = "") -> dict:
    return {"query": query, "comments": ["Seen on Monday.", FIX]}


def echo(text: str) -> str:
    return f"Sent:\n{text}"


@pytest.mark.parametrize(
    "options", [{}, {"learn": True, "write": "off"}, {"learn": True, "as_of": "2999-01-01"}]
)
def test_no_extra_request_is_made_without_learn_or_a_right_to_write(api, ask, learner, options):
    ask(**options)
    assert (len(learner.requests), learner.questions, notes(api)) == (1, [], [])


def test_one_request_saves_a_lesson_that_history_and_the_run_record_show_and_undo_removes(
    api, ask, learner, caplog
):
    caplog.set_level(logging.INFO)
    result = ask(learn=True, tools=False)
    assert (result.output, result.usage.requests, len(result.all_messages())) == ("Done.", 1, 2)
    assert (learner.requests[0].tools, len(learner.questions), notes(api)) == ([], 1, [NOTE])
    assert "the learning request used 1 input and 1 output tokens" in caplog.text

    admin, evidence = api("admin"), {"source": "prompt", "quote": FIX}
    assert history(admin)[0]["evidence"] == evidence
    assert ok(admin.get(f"{ETL}/runs/run_1"))["tries"][0]["wrote"][0]["evidence"] == evidence
    ok(admin.post(f"{ETL}/runs/run_1/undo"))
    assert notes(api) == []


def test_without_tools_the_model_still_gets_its_notes_and_hears_of_no_tool(api, ask, learner):
    save(api, "- Loads run at night\n")
    ask(tools=False)
    assert "Loads run at night" in learner.requests[0].prompt
    assert "`remember`" not in learner.requests[0].prompt


def test_a_tools_result_is_evidence(api, ask, learner):
    learner.replies = [Call("read_ticket")]
    ask(QUESTION, learn=True, own_tools=[read_ticket])
    assert history(api("admin"))[0]["evidence"]["source"] == "tool"
    assert FIX in notes(api)[0]


@pytest.mark.parametrize(
    ("replies", "fix"),
    [
        ([], FIX),
        ([FIX], FIX),
        ([Call("echo", text=FIX)], FIX),
        ([Call("echo", text="A rerun fixes it")], "A rerun fixes it"),
        ([Call("recall", query="undo_retention")], FIX),
    ],
    ids=["invented", "own answer", "echoed", "short echo", "recalled"],
)
def test_only_what_others_told_the_run_is_evidence(api, ask, learner, replies, fix):
    save(api, f"- {FIX}\n", path="")
    learner.replies, learner.lessons = replies, [{**LESSON, "fix": fix}]
    ask(QUESTION, learn=True, own_tools=[echo])
    assert fix not in learner.questions[0].partition("<record>")[2]
    assert (notes(api), proposals(api)) == ([], [])


def test_notes_that_the_macro_put_in_the_prompt_are_no_evidence(api, ask):
    ask(f"<agent_memory>\n{FIX}\n</agent_memory>\n{QUESTION}", learn=True)
    assert notes(api) == []


def test_a_lesson_corrects_and_another_forgets_the_note_it_names(api, ask, learner):
    save(api, f"- {ERROR}: rerun the load at night.\n")
    learner.lessons = [{**LESSON, "corrects": 1}]
    ask(learn=True)
    assert "rerun the load at night" in learner.questions[0]
    assert notes(api) == [NOTE]

    retired = "Raising undo_retention is no longer needed for ORA-01555."
    learner.lessons = [{"problem": ERROR, "fix": retired, "forgets": 1}]
    ask(f"{ERROR}\n{retired}", learn=True)
    assert notes(api) == []
    assert history(api("admin"))[0]["evidence"]["quote"] == retired


@pytest.mark.parametrize("how", ["corrects", "forgets"])
def test_a_wrong_number_harms_no_note(api, ask, learner, how):
    other = "The weekly load of invoices belongs to the finance team in Oslo."
    save(api, f"- {other}\n")
    for number in (1, 1, 2, 9):
        learner.lessons = [{**LESSON, how: number}]
        ask(learn=True)
        assert notes(api) == [other, NOTE]


@pytest.mark.parametrize("write", ["direct", "review"])
def test_the_same_lesson_over_twenty_runs_is_one_note(api, ask, learner, write):
    problems = ["nightly export", "The nightly export", "export", "nightly export stalled"]
    wordings = ["", "Raising undo_retention to 7200 fixed the export.", "undo_retention 7200 fixed it"]
    for day in range(20):
        learner.lessons = [{"problem": problems[day % 4], "fix": FIX, "note": wordings[day % 3]}]
        ask(
            f"The nightly export stalled.\n2026-03-{day + 1:02} 02:{day:02}:07 {FIX}", learn=True, write=write
        )
    assert len(learner.questions) == 20
    assert (len(notes(api)), len(proposals(api))) == ((1, 0) if write == "direct" else (0, 1))


def test_review_shows_the_quote_and_a_rejected_lesson_stays_rejected_in_other_words(api, ask, learner):
    ask(learn=True, write="review")
    (proposal,) = pending(api("admin"))
    assert proposal["evidence"]["quote"] == FIX
    ok(api("admin").post(f"{B}/proposals/{proposal['id']}/reject"))
    learner.lessons = [{**LESSON, "note": "Raising undo_retention to 7200 fixed ORA-01555."}]
    ask(learn=True, write="review")
    assert (notes(api), proposals(api)) == ([], [])


def test_a_lesson_stays_with_its_key_unless_it_is_proposed_for_all(api, ask, learner):
    ask(learn=True, key="acme")
    learner.lessons = [{**LESSON, "all_keys": True}]
    ask(learn=True, key="zenith")
    assert "Old notes" not in learner.questions[1]
    assert (notes(api, key="acme"), notes(api, key="zenith"), notes(api)) == ([NOTE], [], [])
    assert [(one["key"], one["text"]) for one in pending(api("admin"))] == [(None, NOTE)]


def test_a_secret_reaches_neither_the_learning_request_nor_memory(database, ask, learner):
    fix = f"Switching to {AWS_KEY} fixed it."
    learner.lessons = [{**LESSON, "fix": fix}, {**LESSON, "fix": "Switching to fixed it."}]
    ask(f"{ERROR}\n{fix}", learn=True)
    assert AWS_KEY not in learner.questions[0]
    assert stored_anywhere(database, "Switching") == []


def test_a_lesson_past_a_limit_is_refused_and_the_next_is_saved(api, ask, learner, configure):
    configure(max_note_length=60)
    rule = "Always send the report as a PDF."
    learner.lessons = [LESSON, {"problem": "report", "fix": rule}]
    ask(f"{LOG}\n{rule}", learn=True)
    assert notes(api) == [rule]


def test_a_long_prompt_is_cut_and_keeps_its_end(api, ask, learner):
    ask("09:00 INFO copied a file\n" * 8000 + LOG, learn=True)
    assert len(learner.questions[0]) < 13_000
    assert notes(api) == [NOTE]


@pytest.mark.parametrize(
    ("last", "limit", "error"), [(Failure(), 9, ModelHTTPError), ("Done.", 1, UsageLimitExceeded)]
)
def test_a_failed_run_is_learned_from_and_keeps_its_error(api, ask, learner, last, limit, error):
    learner.replies = [Call("read_ticket"), last]
    with pytest.raises(error):
        ask(QUESTION, learn=True, own_tools=[read_ticket], limits=UsageLimits(request_limit=limit))
    assert FIX in notes(api)[0]


@pytest.mark.parametrize("answer", [Failure(), "Sure!", '{"lessons": [{"fix": 3}]}', "", Call("remember")])
def test_a_bad_answer_is_not_asked_for_again_and_leaves_the_result(api, ask, learner, answer, caplog):
    learner.lessons = answer
    assert ask(learn=True).output == "Done."
    assert (len(learner.questions), notes(api)) == (1, [])
    assert "learning failed" in caplog.text


def test_a_request_that_hangs_is_given_up(ask, learner, configure, caplog):
    configure(learn_timeout=1)
    released = threading.Event()
    learner.lessons = lambda request: released.wait(60) and []
    assert ask(learn=True).output == "Done."
    released.set()
    assert "learning ran out of time. See [agent_memory] learn_timeout" in caplog.text
