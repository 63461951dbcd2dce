"""Who may erase, what counts as the text, and what the receipt says was left."""

import pytest

from tests.api.conversing import SCOUT
from tests.api.memory import ETL, B, content, ok, put, refused, remember, texts
from tests.api.workspace import agent_files as files
from tests.service.erasure.traces import NAME, erase, holding, left
from tests.sync.repositories import Memory


def test_only_an_admin_may_erase_or_list_the_places(api, admin, task):
    remember(admin, f"{NAME} pays late.")
    for caller in (api("op"), api("user"), api("viewer"), task):
        for dry_run in (True, False):
            refused(caller.post(f"{B}/erase", json={"text": NAME, "dry_run": dry_run}), 403)
    assert texts(admin) == [f"{NAME} pays late."]


def test_what_names_nothing_or_too_much_is_refused(admin):
    for body in ({}, {"text": "Ann", "key": "ann"}, {"text": " a "}, {"text": "erased"}, {"key": ""}):
        refused(admin.post(f"{B}/erase", json=body), 400)


def test_a_name_that_is_a_stop_word_goes_and_the_verb_and_longer_words_stay(admin):
    put(admin, "1. Ask Will, who will tell William.\n2. Mail will@example.com.\n")
    erase(admin, text="Will")
    assert content(admin) == "1. Ask [erased], who will tell William.\n2. Mail [erased]@example.com.\n"


def test_a_name_that_is_wrapped_over_two_lines_is_erased(admin):
    put(admin, "- Ask Ann\n  Lee first.\n\n> So said Ann\n> Lee on Monday.\n\nAnn > Lee stays.\n")
    erase(admin, text="Ann Lee")
    assert content(admin) == "- Ask [erased] first.\n\n> So said [erased] on Monday.\n\nAnn > Lee stays.\n"


def test_a_name_in_the_query_of_a_url_is_erased(admin):
    remember(admin, "See https://crm.example.com/s?q=Ann+Lee first.")
    erase(admin, text="Ann Lee")
    assert texts(admin) == ["See https://crm.example.com/s?q=[erased] first."]


def test_erasing_a_key_leaves_a_longer_key_and_says_so(admin):
    for key in ("acme", "acme-eu"):
        remember(admin, "Pays late.", key=key)
    remember(admin, "Bill acme before acme-eu.")
    assert "The key 'acme-eu'" in left(erase(admin, key="acme"))
    assert ok(admin.get(f"{ETL}/keys"))["keys"] == ["acme-eu"]
    assert texts(admin) == ["Bill [erased] before acme-eu."]


def test_a_short_key_goes_from_the_audit_log_but_not_from_texts(database, admin):
    remember(admin, "Pays late.", key="zq")
    remember(admin, "Region zq is slow.")
    assert "Texts that mention the key" in left(erase(admin, key="zq"))
    assert holding(database, "zq") == {("entry", "raw"), ("entry", "text")}


def test_the_receipt_names_a_binary_file_as_it_is_called_afterwards(admin):
    ok(admin.put(SCOUT, json={"admitted_dags": None}))
    files.save(admin, f"{NAME}.png", b"\x89PNG\0\xff" * 9, params={"key": NAME})
    receipt = erase(admin, text=NAME)
    [key] = (one["key"] for one in ok(admin.get(f"{SCOUT}/keys"))["keys"])
    assert f"The binary file of agent 'scout', key '{key}', {key}.png" in left(receipt)
    assert NAME not in str(receipt)


def test_a_database_keeps_its_rows_and_loses_the_text_in_its_index_and_free_pages(database, admin, tmp_path):
    script = f"""
        CREATE TABLE people (name UNIQUE); INSERT INTO people VALUES ('{NAME}'), ('{NAME.upper()}'), ('Lee');
        CREATE VIRTUAL TABLE mail USING fts5(body); INSERT INTO mail VALUES ('Dear {NAME}, hello');
        PRAGMA secure_delete = OFF; CREATE TABLE gone (name); INSERT INTO gone VALUES ('{NAME}');
        DELETE FROM gone;
    """
    files.save(admin, "databases/trends.db", files.sqlite_file(tmp_path / "a.db", script))
    erase(admin, text=NAME)
    assert holding(database) == set()
    assert files.rows(admin, "SELECT count(DISTINCT name) FROM people") == [[3]]
    assert files.rows(admin, "SELECT body FROM mail('hello')") == [["Dear [erased], hello"]]


@pytest.mark.parametrize("subject", ["text", "key"])
def test_a_pull_does_not_bring_it_back_and_a_publish_takes_it_out_of_git(api, database, reviewer, subject):
    memory = Memory(api)
    memory.put(f"- {NAME} pays late.\n")
    memory.put("- Orders in bulk.\n", key=NAME)
    memory.sync("publish")
    erase(memory.admin, **{subject: NAME})
    memory.sync("pull")
    assert (memory.get(), memory.get(key=NAME)) == ("- [erased] pays late.\n", "")
    assert holding(database) == set()
    memory.sync("publish")
    assert NAME not in str({path: reviewer.read(path) for path in reviewer.files()})
    assert erase(memory.admin, **{subject: NAME})["counts"] == {"sync record": 1}
    assert holding(database) == set()
