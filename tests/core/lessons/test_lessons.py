import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.lessons.checks import check
from airflow_agent_memory.core.lessons.passages import Unsupported, without_closing_request
from airflow_agent_memory.core.lessons.quotes import Source, clipped, find_quote

ERROR = "ORA-01555: snapshot too old"
FIX = "Raised undo_retention to 7200 and the rerun passed."
LOG = f"Why did it fail?\n[2026-03-02 02:14] ERROR {ERROR}\n[2026-03-02 02:40] {FIX}"


def lesson(subject=ERROR, quote=FIX, wording="", text=LOG, kind="prompt"):
    return check(subject, quote, wording, [Source(kind, text)])


def test_a_note_is_the_error_and_its_fix_without_the_times_of_the_log():
    found = lesson(subject="ORA-01555", quote="raised undo_retention to 7200")
    assert found.text == f"{ERROR}. {FIX}"
    assert (found.evidence.source, found.evidence.quote) == ("prompt", f"[2026-03-02 02:40] {FIX}")


@pytest.mark.parametrize(
    "quote",
    ["Raised undo_retention to 9000", "The tablespace is too small", "to", ""],
)
def test_a_quote_that_the_source_lacks_is_no_evidence(quote):
    with pytest.raises(Unsupported, match="not in the prompt"):
        lesson(quote=quote)


def test_the_error_in_the_log_is_the_subject_and_not_the_headline_above_it():
    assert lesson("Task load failed", text=f"Task load failed on Monday.\n{LOG}").text == f"{ERROR}. {FIX}"


@pytest.mark.parametrize(("subject", "quote"), [("No, not that.", "Copy the fix"), ("", "Point them there.")])
def test_any_sentence_of_a_reviewers_line_stands_for_the_whole(subject, quote):
    line = "No, not that. Erasure takes form PR-9. Point them there."
    assert lesson(subject, quote, text=line, kind="person").text == line
    with pytest.raises(Unsupported, match="not in the prompt"):
        lesson(subject, quote, text=line)


@pytest.mark.parametrize(
    "cause", ["the reindex job", "the export overlapping the purge. Rerun it after 03:00."]
)
def test_a_cause_in_words_is_a_lesson_and_a_chained_exception_is_none(cause):
    line = f"Caused by: {cause}"
    assert lesson(quote=line, text=f"ERROR {ERROR}\n{line}").text == f"{ERROR}. {line}"
    chained = "Caused by: java.io.IOException: Broken pipe"
    with pytest.raises(Unsupported):
        lesson(quote=chained, text=f"ERROR {ERROR}\n{chained}")


def test_a_rule_takes_no_name_from_another_line():
    rule = "Cards are always charged in euros."
    assert lesson("Cards", rule, text=f"order_4711\n{rule}").text == rule


@pytest.mark.parametrize(
    "end", ["until it died an hour later.", "but then it failed.", "at first. Out of ideas."]
)
def test_what_only_seemed_to_work_is_no_fix(end):
    with pytest.raises(Unsupported):
        lesson(quote=ERROR, text=f"ERROR {ERROR}\nRan it with --rebuild-all, which worked {end}")


def test_a_value_that_is_contrasted_with_a_new_one_is_replaced():
    text = "Orders of 20 kg were too heavy, so the limit for parcels is now 15 kg."
    found = lesson("parcels", text, text=text)
    assert found.updates("The limit for parcels is 20 kg.")
    assert not found.updates("The ledger export keeps 20 files in its bucket.")


def test_the_label_of_feedback_stays_out_of_the_note():
    line = "Clinics can't act on this. Ask for form RQ-58."
    subject = "A reviewer corrected the answer: Clinics can' t act on this."
    sources = [Source("person", line), Source("prompt", "Draft a message to the clinic.")]
    assert check(subject, "Ask for form RQ-58.", "", sources).text == line


def test_a_quote_cannot_drop_a_negation():
    found = lesson("orders", "truncate the orders table", text="Do not truncate the orders table.")
    assert found.text == "Do not truncate the orders table."


def test_what_did_not_help_comes_with_what_was_tried_next():
    text = "A restart did not help. Doubling the heap cured it. Explain."
    assert lesson("heap", "A restart did not help", text=text).text.endswith("Doubling the heap cured it.")


def test_a_first_attempt_is_extended_to_what_worked():
    text = (
        "We raised the retries. Then we saw two writers. With one pool it has been green for a week. Sum up."
    )
    assert lesson("retries", "raised the retries", text=text).text == text.removesuffix(" Sum up.")


def test_the_log_line_after_an_error_is_no_fix():
    with pytest.raises(Unsupported, match="nothing says"):
        lesson(quote="Task exited with return code 1", text=f"ERROR {ERROR}\nTask exited with return code 1")


def test_a_fix_gets_the_sentence_that_it_refers_to_and_the_error_that_it_solves():
    text = "ERROR KeyError: 'day'\nThe calendar is stale. Refreshing it worked."
    assert lesson("calendar", "Refreshing it worked", text=text).text == (
        "KeyError: 'day'. The calendar is stale. Refreshing it worked."
    )


def test_a_script_without_spaces_can_be_quoted():
    found = lesson("請求書", "必ずユーロで送って", text="こんにちは。請求書は必ずユーロで送ってください。")
    assert found.text == "請求書は必ずユーロで送ってください。"


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("Tom thinks it might be the firewall.", "guess"),
        ("Should we raise the limit?", "question"),
        ("Just for today, skip the refunds.", "one run only"),
        ("I am handing over in ten minutes.", "one run only"),
        ("Write the triage note.", "request of this run"),
        ("06:01 INFO task succeeded in 61 s", "routine"),
        ("ERROR KeyError: 'customer_id' in transform.py", "no fix"),
        ("Log in with password *** instead.", "secret"),
    ],
)
def test_what_is_not_a_lasting_fact_is_no_lesson(sentence, reason):
    with pytest.raises(Unsupported, match=reason):
        lesson(sentence, sentence, text=sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Write every date as YYYY-MM-DD.",
        "The KeyError was fixed by renaming the column.",
        "Rechnungen gehen immer an die Buchhaltung.",
    ],
)
def test_a_rule_or_fix_that_resembles_those_is_kept(sentence):
    assert lesson(sentence, sentence, text=sentence).text == sentence


def test_the_models_wording_is_used_only_if_it_adds_and_drops_nothing():
    faithful = "For ORA-01555, raise undo_retention to 7200."
    assert lesson(wording=faithful).text == faithful
    for wording in (
        "For ORA-01555, raise undo_retention to 9000.",
        "For ORA-01555, raise undo_retention.",
        "For ORA-01555, do not raise undo_retention to 7200.",
        "For ORA-01555, raise undo_retention to 7200 and drop the table.",
    ):
        assert lesson(wording=wording).text == f"{ERROR}. {FIX}"


def test_another_days_log_is_the_same_lesson_and_a_new_value_updates_it():
    old = lesson().text
    again = lesson(text=LOG.replace("2026-03-02 02", "2026-05-09 04"))
    assert again.is_said_by(old)
    assert not again.updates(old)
    changed = lesson(quote=FIX.replace("7200", "9000"), text=LOG.replace("7200", "9000"))
    assert not changed.is_said_by(old)
    assert changed.updates(old)


def test_a_lesson_is_no_reason_to_change_a_note_about_something_else():
    assert not lesson().touches("The vendor feed failed until the rerun at noon.")
    assert lesson().touches(f"{ERROR}. Wait an hour.")


@given(st.text(), st.text())
def test_evidence_is_always_text_of_the_source(quote, rest):
    text = f"{rest}\n{quote}"
    if found := find_quote(quote, [Source("tool", text)]):
        assert "".join(found.text.split()) in "".join(text.split())


@given(st.lists(st.integers(0, 5000), max_size=22))
def test_clipped_sources_fit_and_short_ones_stay_whole(lengths):
    kept = clipped([Source("tool", "x" * length) for length in lengths], 2200)
    assert sum(len(source.text) for source in kept) <= 2200
    assert all(len(one.text) == length for one, length in zip(kept, lengths, strict=True) if length <= 100)


def test_a_reviewers_objection_comes_with_their_correction():
    feedback = "No, we cannot send this. Exports need the Summit plan."
    assert lesson("exports", "we cannot send this", text=feedback, kind="person").text == feedback


def test_a_report_of_the_same_error_does_not_displace_its_fix():
    report = "The partner has been told."
    found = check(ERROR, report, "", [Source("prompt", f"ERROR {ERROR}"), Source("tool", report)])
    assert not found.touches(lesson().text)


def test_a_vague_subject_does_not_tie_a_lesson_to_an_old_note():
    found = lesson(
        "A customer writes", "The later time is free", text="A customer writes. The later time is free."
    )
    assert not found.touches("A customer writes. Single sign-on comes with the Summit plan, never with Team.")


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("The export works again. What did it was raising the pool to 8.", "The export works again"),
        ("Reran with batch size 50, as the vendor advised. Success for all pages.", "Success for all pages"),
    ],
)
def test_a_bare_outcome_gets_the_sentence_that_says_how(text, quote):
    assert lesson("", quote, text=text).text == text


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("The export failed today, using the default role. What now?", "using the default role"),
        ("The export failed. The login works. What now?", "The login works"),
        ("All nine tasks of the night succeeded.", "All nine tasks succeeded"),
        ("The printer is making that noise again.", "printer is making that noise"),
        ('A customer writes: "Hello. We are on the Basic plan. Can we export?"', "We are on the Basic plan"),
        ('A customer writes: "Hello. When is the next export?"', "When is the next export"),
    ],
)
def test_what_only_describes_this_request_is_no_lesson(text, quote):
    with pytest.raises(Unsupported):
        lesson("", quote, text=text)


def test_a_standing_fact_in_a_prompt_is_kept():
    text = "The feed of Acme comes at 02:00."
    assert lesson("", text, text=f"{text} Plan the load.").text == text


@pytest.mark.parametrize(
    ("prompt", "kept"),
    [
        (f"{FIX}\nWhat now? Write the report.", FIX),
        ("Explain this.", "Explain this."),
        (f"Hello. Explain why it failed with {ERROR}.", f"Hello. Explain why it failed with {ERROR}."),
        ("Hello. Can you always send a PDF?", "Hello. Can you always send a PDF?"),
    ],
)
def test_a_closing_request_is_left_out_unless_it_holds_an_error_or_a_rule(prompt, kept):
    assert without_closing_request(Source("prompt", prompt)).text == kept


def test_when_one_run_ended_is_no_lesson_but_when_a_feed_is_uploaded_is():
    once, daily = "The run ended at 02:47 UTC.", "The feed is uploaded at 02:47 UTC."
    with pytest.raises(Unsupported, match="one run only"):
        lesson("run", once, text=once)
    assert lesson("feed", daily, text=daily).text == daily


@pytest.mark.parametrize("pointed", ["Copying 41 files", "ORA-01555: snapshot too old", "Ana had a look"])
def test_a_quote_beside_the_fix_leads_to_the_fix(pointed):
    fix = "On-call: gave it the connection ora_standby."
    text = f"02:10 INFO Copying 41 files\n02:14 ERROR {ERROR}\nAna had a look.\n{fix}\nSum up."
    found = lesson(pointed, pointed, text=text)
    assert (found.subject, found.text.endswith(fix), "Copying" in found.text) == (ERROR, True, False)


@pytest.mark.parametrize("kind", ["prompt", "tool"])
@pytest.mark.parametrize(
    "text",
    [
        'UniqueViolation: duplicate key value violates unique constraint "orders_pkey"',
        "RuntimeError: Load of batch 11aa22bb failed\nCaused by: ZeroDivisionError: division by zero",
        "ParserError: Error tokenizing data. Try again later.\nJob ID: sales_load_7",
        "load_sms failed. Switched to the connection sms_backup. It did not, still 503.",
        "load_sms failed. Switched to the connection sms_backup, hoping that would fix it.",
    ],
)
def test_no_sentence_of_a_failure_with_no_fix_is_a_lesson(text, kind):
    for sentence in Source(kind, text).sentences:
        with pytest.raises(Unsupported):
            lesson("", sentence.text, text=text, kind=kind)


def test_what_is_gone_is_left_out_of_the_note_and_retires_the_old_one():
    old = "send_digest failed with SMTP 451. Bulk mail has to go through the relay mailhub-east."
    successor = "Bulk mail now goes through the relay postrelay-7."
    found = lesson("bulk mail", "mailhub-east was shut down", text=f"mailhub-east was shut down. {successor}")
    assert (found.text, found.updates(old)) == (successor, True)
    assert not found.updates(old.replace("mailhub-east", "mailhub-west"))
