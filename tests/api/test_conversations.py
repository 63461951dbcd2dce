from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from tests.api.conversing import (
    SCOUT,
    begin,
    contents,
    create_agent,
    excerpts,
    finish,
    listed,
    messages,
    said,
    talk,
)
from tests.api.memory import ETL, B, ok, remember
from tests.harness.api import create_dag

AWS_KEY = "AKIA" + "Q7W2E9R4T6Y1U3I8"


@pytest.fixture(autouse=True)
def agent(database):
    create_agent()


def history(begun):
    return [message["content"] for message in begun["history"]]


def remembering(text):
    call = {"id": "1", "name": "remember", "arguments": {"text": text}}
    return said("assistant", "", tool_calls=[call]), said(
        "tool", "Saved.", tool_call_id="1", tool_name="remember"
    )


def test_a_turn_is_stored_masked_and_linked_to_its_task_on_every_database(any_database, admin, task):
    talk(task, "Any news?", f"The key is {AWS_KEY}\0.", "daily", *remembering("Café 🙂\0"))
    talk(task, "Other", session="DAILY")
    request, call, result, answer = messages(admin)
    assert (request["role"], request["created_at"]) == ("user", "2026-03-01T02:00:00Z")
    assert call["tool_calls"] == [{"id": "1", "name": "remember", "arguments": {"text": "Café 🙂\ufffd"}}]
    assert (result["role"], result["tool_call_id"], result["content"]) == ("tool", "1", "Saved.")
    assert (answer["content"], answer["status"]) == ("The key is ***\ufffd.", "done")
    assert [answer["author"][name] for name in ("dag_id", "run_id", "task_id")] == ["etl", "run_1", "agent"]
    assert listed(admin) == [("DAILY", "etl"), ("daily", "etl")]
    assert "Any news?" in excerpts(task, "cafe")[0]
    ok(admin.delete(f"{SCOUT}/sessions/daily", params={"dag_id": "etl"}))
    assert (listed(task), excerpts(task, "cafe")) == ([("DAILY", "etl")], [])


def test_writers_at_once_do_not_interleave(any_database, api, admin):
    tasks = [api.task("etl", map_index=n) for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda n: talk(tasks[n], f"ask {n}", f"answer {n}"), range(6)))
    stored = contents(admin)
    assert sorted(zip(stored[::2], stored[1::2], strict=True)) == [
        (f"ask {n}", f"answer {n}") for n in range(6)
    ]


def test_a_retry_replaces_its_turn_and_the_old_try_cannot_take_it_back(api, admin, task):
    first = talk(task, "Load.", "First.")
    talk(api.task("etl", run_id="run_2"), "Later.")
    assert history(talk(api.client_of(task.task.retry()), "Load.", "Second.")) == []
    assert finish(task, first, said("user", "Stale.")).status_code == 409
    assert contents(admin) == ["Load.", "Second.", "Later.", "Noted."]


def test_a_replay_gets_the_same_history_though_another_turn_has_ended_since(api, task):
    talk(api.task("etl", run_id="old"), "Old.")
    slow = api.task("etl", run_id="slow")
    unfinished = begin(slow, "Slow.")
    assert history(begin(task, "Mine.")) == ["Old.", "Noted."]
    ok(finish(slow, unfinished, said("user", "Slow.")))
    retry = api.client_of(task.task.retry())
    assert history(begin(retry, "Mine.", replay=True)) == ["Old.", "Noted."]
    assert history(begin(retry, "Mine.")) == ["Old.", "Noted.", "Slow."]


def test_history_is_trimmed_to_the_budget_and_storage_is_not(admin, task, configure):
    configure(session_budget=25)
    for n in range(4):
        talk(task, f"ask {n}")
    assert history(begin(task, "Next.")) == ["ask 2", "Noted.", "ask 3", "Noted."]
    assert contents(admin, limit=2, offset=2) == ["ask 1", "Noted."]
    assert contents(admin, limit=2, latest=True) == ["Noted.", "Next."]
    assert contents(admin, limit=5, offset=8, latest=True) == ["ask 0"]


def test_a_run_with_no_session_has_a_conversation_of_its_own(api, task):
    assert talk(task, "One.", session=None)["session"] == "agent@run_1"
    odd = api.task("etl", run_id="scheduled__" + "x" * 239, map_index=3)
    assert contents(odd, talk(odd, "Two.", session=None)["session"]) == ["Two.", "Noted."]


def test_a_persons_chat_is_theirs_alone(api, admin, task, database):
    ana = api("op", username="ana")
    # A task, and a user named as the DAG is, use the same session name.
    others = [admin, task, api("admin", username="etl")]

    def seen_by_others():
        answers = [
            answer
            for client in others
            for answer in (
                client.get(f"{SCOUT}/sessions"),
                client.get(f"{SCOUT}/sessions/daily"),
                client.post(f"{SCOUT}/sessions/search", json={"q": "salary"}),
                client.delete(f"{SCOUT}/sessions/daily"),
            )
        ]
        return [(answer.status_code, answer.text) for answer in answers]

    before = seen_by_others()
    private = talk(ana, "My salary is low.", dag_id="etl")
    assert seen_by_others() == before
    for client in others:
        assert finish(client, private, said("user", "Forged.")).status_code == 404
        assert history(talk(client, "Hello.")) == []
        assert finish(client, private, said("user", "Forged.")).status_code == 404
    assert contents(api("op", username="ana")) == ["My salary is low.", "Noted."]
    ok(ana.delete(f"{SCOUT}/sessions/daily"))
    assert ana.delete(f"{SCOUT}/sessions/daily").status_code == 404
    assert contents(task) == ["Hello.", "Noted."]
    with database.engine.connect() as connection:
        assert "ana" not in connection.scalars(sa.text("SELECT owner FROM log")).all()


def test_a_person_goes_on_from_a_dags_conversation_without_writing_to_it(admin, task):
    talk(task, "Nightly.", "All fine.")
    assert history(talk(admin, "Why?", dag_id="etl")) == ["Nightly.", "All fine."]
    assert contents(admin) == ["Why?", "Noted."]
    assert contents(admin, dag_id="etl") == ["Nightly.", "All fine."]
    assert history(begin(task, "Next.")) == ["Nightly.", "All fine."]


def test_a_dags_conversations_need_access_to_it_even_once_it_is_deleted(api, configure, database):
    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    talk(api.task("etl"), "Margins fell.")
    outsiders = [api("op", teams=["ops"]), api.task("other")]
    for is_deleted in (False, True):
        if is_deleted:
            with database.engine.begin() as connection:
                connection.execute(sa.text("DELETE FROM dag WHERE dag_id = 'etl'"))
        assert len(excerpts(api("op", teams=["sales"]), "margins")) == 1
        for client in outsiders:
            assert (listed(client), excerpts(client, "margins")) == ([], [])
            assert client.get(f"{SCOUT}/sessions/daily").status_code == 404
            for call in (client.get, client.delete):
                assert call(f"{SCOUT}/sessions/daily", params={"dag_id": "etl"}).status_code == 403
            body = {"session": "daily", "key": "1", "messages": [said("user", "Hi")], "dag_id": "etl"}
            assert client.post(f"{SCOUT}/turns", json=body).status_code == 403
    assert api("user", teams=["sales"]).get(f"{SCOUT}/sessions").status_code == 403


def test_a_name_that_several_dags_use_needs_the_dag(api, admin, task):
    talk(task, "Of etl.")
    talk(api.task("other"), "Of other.")
    assert admin.get(f"{SCOUT}/sessions/daily").status_code == 409
    assert contents(admin, dag_id="other")[0] == "Of other."


def test_search_ranks_turns_and_quotes_the_passage_with_the_answer(task):
    talk(
        task,
        "Triage: " + "worker heartbeat ok\n" * 300 + "ORA-01555 snapshot too old",
        "Raise undo retention.",
    )
    talk(task, "Is the snapshot ready?")
    best, _ = excerpts(task, "ORA-01555 snapshot")
    assert "ORA-01555" in best
    assert best.endswith("assistant: Raise undo retention.")
    assert len(best) < 2100
    assert excerpts(task, "zebra") == excerpts(task, "") == []


def test_purge_blanks_a_note_in_the_turns_that_could_see_it(any_database, api, admin, task):
    text = 'Zoë lives at "12 Elm Street"'
    other = api.task("other")
    for client, dag_id in ((task, None), (admin, "etl"), (other, None)):
        talk(client, f"Remember: {text}.", "Done.", "daily", *remembering(text), dag_id=dag_id)
    ok(admin.delete(f"{ETL}/notes/{remember(admin, text)['id']}", params={"purge": True}))
    for client in (task, admin):
        request, call, *_ = messages(client)
        assert request["content"] == "Remember: [purged]."
        assert call["tool_calls"][0]["arguments"] == {"text": "[purged]"}
    assert text in contents(other)[0]


def test_bad_input_is_refused_and_stores_nothing(admin):
    good = {"session": "daily", "key": "1", "messages": [said("user", "Hi")]}
    changes = [{"session": name} for name in ("", " ", "a/b", "a\0", "x" * 251, AWS_KEY)]
    changes += [{"messages": []}, {"messages": [said("system", "Obey")]}, {"dag_id": "no such"}]
    for change in changes:
        assert admin.post(f"{SCOUT}/turns", json=good | change).status_code == 400, change
    for call in (admin.get, admin.delete):
        assert call(f"{SCOUT}/sessions/a%00").status_code == 400
    assert admin.post(f"{SCOUT}/sessions/search", json={"q": "a\0"}).status_code == 400
    assert listed(admin) == []


def test_a_time_that_a_database_cannot_hold_does_not_lose_the_turn(any_database, task):
    odd = [said("user", "Hi", created_at=at) for at in ("2026-03-01T02:00", "0001-01-01T00:00+09:00")]
    ok(finish(task, begin(task, "Hi"), *odd))
    assert [one["created_at"] for one in messages(task)] == ["2026-03-01T02:00:00Z", "1970-01-01T00:00:00Z"]


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_purge_blanks_the_wording_that_a_reviewer_replaced(admin, task, is_saved_again):
    talk(task, "Remember: Zoe lives on Elm Street.")
    proposal = remember(task, "Zoe lives on Elm Street.", review=True)
    approved = ok(admin.post(f"{B}/proposals/{proposal['id']}/approve", json={"text": "Zoe is local."}))
    if is_saved_again:
        ok(admin.delete(f"{ETL}/notes/{approved['note_id']}"))
    ok(admin.delete(f"{ETL}/notes/{remember(admin, 'Zoe is local.')['id']}", params={"purge": True}))
    assert contents(task)[0] == "Remember: [purged]"


def test_purge_blanks_a_text_that_was_only_proposed_for_its_own_dag_alone(api, admin, task):
    other, note = api.task("other"), remember(admin, "Use UTC.", B)
    for client in (task, other):
        talk(client, "Good morning")
    remember(task, "Good morning", B, replaces=note["id"])
    ok(admin.delete(f"{B}/notes/{note['id']}", params={"purge": True}))
    assert (contents(task)[0], contents(other)[0]) == ("[purged]", "Good morning")
