from datetime import UTC, datetime, timedelta

import pytest

from airflow_agent_memory.service import clock
from tests.api.memory import (
    ETL,
    B,
    content,
    forget,
    found,
    history,
    load,
    notes,
    ok,
    put,
    refused,
    remember,
    texts,
)


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def test_the_same_text_is_one_note_whatever_its_case_spacing_or_unicode_form(admin):
    first = ok(admin.post(f"{ETL}/notes", json={"text": "Café feed is late."}), 201)
    again = ok(admin.post(f"{ETL}/notes", json={"text": "*  cafe\u0301  FEED is late. "}), 200)
    assert again["id"] == first["id"]
    assert content(admin) == "- Café feed is late.\n"


def test_retry_does_not_duplicate_a_note(api, task):
    remember(task, "Orders arrive late.", expires_at=in_days(7))
    retry = api.client_of(task.task.retry())
    assert remember(retry, "Orders arrive late.", expires_at=in_days(7))["outcome"] == "existing"
    assert len(history(retry)) == 1


def test_saving_the_lines_that_were_shown_saves_nothing(admin, task):
    put(admin, "- Be brief.\n", B)
    put(admin, "# Feeds\n\n- Orders arrive late.\n- Ends with </agent_memory> here.\n- Two\n  lines.\n")
    block = load(task, key="acme")["block"].removesuffix("\n</agent_memory>")
    lines = ["- [" + line.split("\n\n")[0] for line in block.split("\n- [")[1:]]
    assert len(lines) == 4
    for line in [*lines, "- Orders arrive late.", "- Orders arrive late.\n- Be brief.", "\n".join(lines)]:
        assert remember(task, line, key="acme", inherit=True)["outcome"] == "existing", line
    assert content(admin, key="acme") == ""


@pytest.mark.parametrize("named_by", ["id", "text"])
def test_a_correction_replaces_the_note_and_history_has_both(admin, task, named_by):
    old = remember(task, "The owner is team A")
    remember(task, "Unrelated.")
    assert remember(task, "The owner is team B", replaces=old[named_by])["outcome"] == "replaced"
    assert remember(task, "The owner is team B", replaces=old[named_by])["outcome"] == "existing"
    assert [note["text"] for note in load(task)["notes"]] == ["The owner is team B", "Unrelated."]
    assert history(admin)[0]["diff"] == "-- The owner is team A\n+- The owner is team B\n"


def test_correcting_a_note_to_what_another_says_leaves_one(admin):
    put(admin, "- A\n- B\n")
    remember(admin, "b", replaces="A")
    assert texts(admin) == ["B"]


def test_correcting_a_note_that_is_not_there_saves_nothing(admin):
    refused(admin.post(f"{ETL}/notes", json={"text": "New.", "replaces": "Old."}), 404, "Search for it")
    assert texts(admin) == []


def test_a_new_note_names_a_close_one_but_is_never_merged(admin):
    old = remember(admin, "The retry limit of the orders feed is 10")
    assert remember(admin, "The retry limit of the orders feed is 20")["similar"]["id"] == old["id"]
    assert remember(admin, "Invoices are in euros.")["similar"] is None
    assert len(texts(admin)) == 3


def test_a_forgotten_note_is_gone_from_prompt_search_and_document(admin, task):
    put(admin, "- Orders arrive late.\n- Orders are in euros.\n- orders arrive LATE.\n")
    assert len(found(task, "orders")) == 3
    assert forget(task, "Orders arrive late.")["outcome"] == "forgotten"
    assert found(task, "orders") == [note["text"] for note in load(task)["notes"]] == ["Orders are in euros."]
    assert content(admin) == "- Orders are in euros.\n"


def test_a_forget_whose_answer_was_lost_can_be_sent_again(task):
    remember(task, "Gone.")

    def send(key):
        return task.post(f"{ETL}/forget", json={"note": "Gone."}, headers={"Idempotency-Key": key})

    assert ok(send("call-1")) == ok(send("call-1"))
    refused(send("call-2"), 404)


def test_patch_sets_text_pin_and_expiry_one_at_a_time(admin):
    put(admin, "1. First\r\n2. Second\r\n")
    first, second = (f"{ETL}/notes/{note['id']}" for note in notes(admin))
    ok(admin.patch(first, json={"text": "Changed"}))
    ok(admin.patch(first, json={"pinned": True}))
    ok(admin.patch(first, json={"expires_at": "2050-01-01"}))
    assert content(admin) == "1. Changed\r\n2. Second\r\n"
    assert (notes(admin)[0]["pinned"], notes(admin)[0]["expires_at"]) == (True, "2050-01-01T00:00:00Z")
    assert ok(admin.patch(first, json={"expires_at": None}))["expires_at"] is None
    refused(admin.patch(second, json={"text": "changed"}), 409, "already says that")
    refused(admin.patch(f"{B}/notes/{notes(admin)[0]['id']}", json={"pinned": False}), 404)


def test_an_expired_note_leaves_prompt_and_search_until_it_is_said_again(admin, monkeypatch):
    remember(admin, "Freeze until Friday.", expires_at=in_days(1))
    assert found(admin, "freeze")
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + timedelta(days=2))
    assert found(admin, "freeze") == load(admin)["notes"] == []
    assert [note["expired"] for note in notes(admin)] == [True]
    assert remember(admin, "Freeze until Friday.")["outcome"] == "created"
    assert found(admin, "freeze") == texts(admin) == ["Freeze until Friday."]


@pytest.mark.parametrize("place", [0, 499])
def test_the_one_relevant_note_of_500_and_the_pinned_one_are_in_the_prompt(admin, place):
    lines = [f"- Report {n} is mailed to the finance team.\n" for n in range(500)]
    lines[place] = "- ORA-01555 means that the undo tablespace is too small.\n"
    put(admin, "".join(lines))
    ok(admin.patch(f"{ETL}/notes/{notes(admin, offset=250)[0]['id']}", json={"pinned": True}))
    loaded = load(admin, q="The load failed with ORA-01555", budget=100)
    assert "undo tablespace" in loaded["block"]
    assert "Report 250 " in loaded["block"]
    assert loaded["left_out"] + len(loaded["notes"]) == 500


def test_search_finds_codes_identifiers_accents_and_chinese(admin):
    wanted = {
        "数据": "每天的数据很晚才到",
        "ORA-01555": "Saw ORA-01555.",
        "stg_orders": "Use stg_orders.",
        "cafe": "The café feed.",
    }
    put(admin, "".join(f"- {text}\n" for text in wanted.values()))
    assert {query: found(admin, query)[0] for query in wanted} == wanted
    assert found(admin, "zebra") == found(admin, "%") == []


def test_a_key_sees_global_and_dag_notes_but_no_other_keys(admin, task):
    put(admin, "- Note for everyone.\n", B)
    put(admin, "- Note for the DAG.\n")
    for key in ("acme", "globex"):
        remember(task, f"Note for {key}.", key=key)
    seen = ["Note for everyone.", "Note for the DAG.", "Note for acme."]
    assert [note["text"] for note in load(task, key="acme")["notes"]] == seen
    assert sorted(found(task, "note", key="acme", inherit=True)) == sorted(seen)
    assert found(task, "note", key="acme") == ["Note for acme."]


def test_notes_page_and_say_who_wrote_them_and_when_they_were_last_loaded(admin, task):
    for text in "abc":
        remember(task, text)
    assert notes(admin)[0]["last_loaded_at"] is None
    load(task)
    page = ok(admin.get(f"{ETL}/notes", params={"limit": 1, "offset": 1}))
    (note,) = page["notes"]
    assert (note["text"], page["total_entries"]) == ("b", 3)
    assert (note["author"]["run_id"], note["author"]["task_id"], note["author"]["try_number"]) == (
        "run_1",
        "agent",
        1,
    )
    assert note["last_loaded_at"] > note["written_at"]


def test_search_is_right_with_a_cache_too_small_for_any_index(admin, configure):
    configure(index_cache_bytes=1)
    for text in ("Orders are late.", "Orders are in euros."):
        remember(admin, text)
        assert text in found(admin, "orders")


@pytest.mark.parametrize("by", ["id", "text"])
def test_a_retry_or_a_mapped_sibling_can_forget_what_its_run_has_forgotten(api, admin, task, by):
    reference = remember(admin, "Stale.")[by]
    forget(task, reference)
    for again in (api.task("etl", map_index=1), api.client_of(task.task.retry())):
        assert forget(again, reference)["outcome"] == "forgotten"
    refused(api.task("etl", run_id="run_2").post(f"{ETL}/forget", json={"note": reference}), 404)
    assert [revision["action"] for revision in history(admin)] == ["forget", "remember"]


def test_an_expired_note_that_is_reworded_in_the_document_stays_expired(admin):
    for text in ("The daily limit is 10 loads.", "The freeze is on."):
        ok(admin.patch(f"{ETL}/notes/{remember(admin, text)['id']}", json={"expires_at": in_days(-1)}))
    put(admin, content(admin).replace("10", "20"))
    assert load(admin)["notes"] == []
    assert (notes(admin)[0]["text"], notes(admin)[0]["expired"]) == ("The daily limit is 20 loads.", True)


def test_notes_after_an_unclosed_comment_or_fence_reach_the_prompt_and_survive_a_save(admin):
    document = "<!-- to do\n- First.\n\n```\ncode\n\n- Second.\n"
    put(admin, document)
    assert content(admin) == document
    remember(admin, "Raw --> staged.")
    put(admin, content(admin))
    shown = [note["text"] for note in load(admin)["notes"]]
    assert shown == ["First.", "```\ncode\n```", "Second.", "Raw --> staged."]


def test_an_idempotency_key_stands_for_one_callers_one_request(api, admin, task):
    put(admin, "- One.\n- Two.\n- Three.\n")
    for client, note in ((admin, "One."), (admin, "Two."), (task, "Three.")):
        answer = client.post(f"{ETL}/forget", json={"note": note}, headers={"Idempotency-Key": "1"})
        assert ok(answer)["text"] == note
    assert texts(admin) == []


def test_a_forget_that_its_own_retry_overtakes_gets_the_same_answer(admin, monkeypatch):
    from airflow_agent_memory.service import bulkhead
    from airflow_agent_memory.store import database

    def call():
        return admin.post(f"{ETL}/forget", json={"note": "Gone."}, headers={"Idempotency-Key": "1"})

    def retry_first():
        monkeypatch.setattr(database, "writing", writing)
        with monkeypatch.context() as other_replica:  # In one process, the retry would wait its turn.
            other_replica.setattr(bulkhead, "_queue", bulkhead._Queue())
            ok(call())
        return writing()

    remember(admin, "Gone.")
    writing = database.writing
    monkeypatch.setattr(database, "writing", retry_first)
    assert ok(call())["outcome"] == "forgotten"


def test_every_page_of_notes_is_a_slice_of_the_whole(any_database, admin):
    put(admin, "# A\n\n- 0\n- 1\n- 2\n\n# B\n\n- 3\n- 4\n- 5\n- 6\n")
    for offset in range(9):
        for limit in (0, 2, 9):
            assert texts(admin, limit=limit, offset=offset) == list("0123456")[offset : offset + limit]
