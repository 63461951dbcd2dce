"""The quote that a lesson stands on."""

import pytest

from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    forget,
    history,
    ok,
    pending,
    refused,
    remember,
    stored_anywhere,
    texts,
)


def said(quote, source="tool"):
    return {"source": source, "quote": quote}


def test_a_quote_is_in_history_review_and_the_run_record_and_survives_approval(any_database, admin, task):
    remember(task, "Owner is A.", evidence=said("A owns it"))
    remember(task, "Owner is B.", replaces="Owner is A.", evidence=said("B took over", "person"))
    proposal = forget(task, "Owner is B.", review=True, evidence=said("It was retired", "prompt"))
    assert pending(admin)[0]["evidence"] == said("It was retired", "prompt")
    ok(admin.post(f"{B}/proposals/{proposal['id']}/approve"))

    quotes = ["A owns it", "B took over", "It was retired"]
    assert [one["evidence"]["quote"] for one in reversed(history(admin))] == quotes
    [attempt] = ok(admin.get(f"{ETL}/runs/run_1"))["tries"]
    assert [one["evidence"]["quote"] for one in attempt["wrote"]] == quotes


@pytest.mark.parametrize(
    ("evidence", "status"),
    [
        (said(f"Use {AWS_KEY}"), 400),
        (said("x" * 1001), 413),
        (said(" "), 400),
        (said("a\0"), 400),
        (said("So I think", "model"), 400),
    ],
)
def test_a_bad_quote_is_refused(admin, task, evidence, status):
    remember(task, "Stays.")
    refused(task.post(f"{ETL}/notes", json={"text": "New.", "evidence": evidence}), status)
    refused(task.post(f"{ETL}/forget", json={"note": "Stays.", "evidence": evidence}), status)
    assert texts(admin) == ["Stays."]


def test_purge_erases_a_notes_own_quotes_and_its_text_in_others(any_database, admin, task):
    text = "Dana lives at 12 Quince Lane."
    note = remember(task, text, evidence=said("her home is on Quince Lane"))
    remember(task, "Ship by post.", evidence=said(f"Log: {text} Post works."))
    remember(task, "Ask first.", B, evidence=said(text.upper()))
    remember(task, "Held.", hold="run", evidence=said(text))
    remember(task, "Dana left Quince Lane.", replaces=note["id"], hold="run")
    ok(admin.delete(f"{ETL}/notes/{note['id']}", params={"purge": True}))
    assert stored_anywhere(any_database, "Quince") == stored_anywhere(any_database, "QUINCE") == []
    assert history(admin)[1]["evidence"]["quote"].endswith("Post works.")


@pytest.mark.parametrize("how", [{"review": True}, {"hold": "run"}])
def test_purging_a_text_that_only_waits_erases_its_quote(database, admin, task, how):
    waiting = remember(task, "Dana is on Quince Lane.", evidence=said("Quince Lane, she said"), **how)
    ok(admin.delete(f"{ETL}/notes/{waiting['id']}", params={"purge": True}))
    assert stored_anywhere(database, "Quince") == []
