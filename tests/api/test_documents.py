import json

import pytest
import sqlalchemy as sa

from tests.api.memory import ETL, B, content, history, notes, ok, put, refused, remember, texts
from tests.harness.api import create_dag


def test_answers_have_the_shapes_of_dagus_api(admin):
    put(admin, "# Team\n\n- Be brief.\n", B)
    put(admin, "- Loads at two.\n")
    assert ok(admin.get(B, params={"remoteNode": "local"})) == {
        "globalMemory": "# Team\n\n- Be brief.\n",
        "dagMemories": ["etl"],
        "memoryDir": "memory",
    }
    assert ok(admin.get(ETL)) == {"dagName": "etl", "content": "- Loads at two.\n"}
    assert ok(admin.get(f"{B}/dags/unknown")) == {"dagName": "unknown", "content": ""}


@pytest.mark.parametrize(
    "document",
    [
        "no newline",
        "\ufeff# Title\r\n\r\n* one\r\n* one\r\n\r\n\r\n",
        "```\nopen fence",
        "\n\n",
        "| a |\n|---|\n| 1 |",
    ],
)
def test_get_returns_exactly_what_put_sent(admin, document):
    put(admin, document)
    assert content(admin) == document
    before = texts(admin)
    remember(admin, "Appended.")
    put(admin, content(admin))
    assert texts(admin) == [*before, "Appended."]


def test_changing_one_of_a_thousand_lines_leaves_the_others_intact(admin, api):
    put(api("op"), "".join(f"- Table t{n} has {n} rows.\n" for n in range(1000)))
    before = notes(admin, limit=1000)
    put(admin, content(admin).replace("Table t500 has 500 rows.", "Something else entirely."))
    after = notes(admin, limit=1000)
    assert after[:500] + after[501:] == before[:500] + before[501:]
    assert (after[500]["text"], after[500]["author"]["user"]) == ("Something else entirely.", "admin")
    assert history(admin)[0]["diff"] == "-- Table t500 has 500 rows.\n+- Something else entirely.\n"


def test_a_note_keeps_its_id_and_pin_when_it_is_moved_or_reworded(admin):
    pinned = remember(admin, "The nightly load starts at tow o'clock.", pinned=True)
    other = remember(admin, "Refunds arrive late.")
    put(admin, "- The nightly load starts at two o'clock.\n- Refunds arrive late.\n")
    put(admin, "# Feeds\n\n* Refunds arrive late.\n* The nightly load starts at two o'clock.\n")
    assert [(note["id"], note["pinned"], note["heading"]) for note in notes(admin)] == [
        (other["id"], False, "Feeds"),
        (pinned["id"], True, "Feeds"),
    ]


def test_saving_the_same_document_makes_no_revision(admin):
    assert put(admin, "- a\n") == put(admin, "- a\n")


def test_a_stale_if_match_is_refused_and_the_tasks_note_survives(admin, task):
    put(admin, "- Old.\n")
    stale = admin.get(ETL).headers["ETag"]
    remember(task, "From the task.")
    refused(admin.put(ETL, json={"content": "- New.\n"}, headers={"If-Match": stale}), 412, "Read it again")
    refused(admin.delete(ETL, headers={"If-Match": stale}), 412)
    assert texts(admin) == ["Old.", "From the task."]

    saved = admin.put(
        ETL, json={"content": "- New.\n"}, headers={"If-Match": "W/" + admin.get(ETL).headers["ETag"]}
    )
    assert saved.headers["ETag"] == admin.get(ETL).headers["ETag"] != stale


@pytest.mark.parametrize(
    "path", ["", "/dags", "/proposals", "/notes", "/history", "/search?q=a", "/dags/etl/keys"]
)
def test_every_get_has_an_etag(admin, path):
    assert admin.get(B + path).headers["ETag"].startswith('"')


def test_delete_is_idempotent_and_without_a_key_clears_the_partitions(admin):
    for key in ("acme", "globex"):
        put(admin, f"- For {key}.\n", key=key)
    put(admin, "- For all.\n")
    ok(admin.delete(ETL, params={"key": "acme"}))
    assert ok(admin.get(f"{ETL}/keys"))["keys"] == ["globex"]
    assert content(admin) == "- For all.\n"
    ok(admin.delete(ETL))
    ok(admin.delete(ETL))
    assert ok(admin.get(f"{ETL}/keys"))["keys"] == ok(admin.get(B))["dagMemories"] == []


@pytest.mark.parametrize("suffix", ["?kye=acme", "?key=", "?key=a&key=b", "?remoteNode=other", "?key=%00"])
def test_a_misspelt_key_does_not_widen_a_delete(admin, suffix):
    put(admin, "- Stays.\n")
    refused(admin.delete(ETL + suffix), 400)
    assert content(admin) == "- Stays.\n"


@pytest.mark.parametrize("path", ["?key=acme", "/dags/", "/dags"])
def test_a_missing_dag_id_does_not_clear_global_memory(admin, path):
    put(admin, "- Stays.\n", B)
    assert admin.delete(B + path).status_code in (400, 404, 405)
    assert content(admin, B) == "- Stays.\n"


def test_memory_outlives_its_dag_as_an_orphan(admin):
    create_dag("etl")
    put(admin, "- a\n- b\n")
    put(admin, "- c\n", f"{B}/dags/deleted")
    listed = ok(admin.get(f"{B}/dags"))["dags"]
    assert [(dag["dag_id"], dag["note_count"], dag["orphaned"]) for dag in listed] == [
        ("deleted", 1, True),
        ("etl", 2, False),
    ]


def test_a_persons_changes_are_in_the_audit_log_without_their_text(api, task, database):
    remember(task, "By a task.")
    note = remember(api("user", username="editor"), "Private wording.", key="acme")
    ok(api("admin").delete(f"{ETL}/notes/{note['id']}", params={"key": "acme"}))
    with database.engine.connect() as connection:
        rows = connection.execute(sa.text("SELECT event, owner, dag_id, extra FROM log ORDER BY id")).all()
    assert [(*row[:3], json.loads(row[3])) for row in rows] == [
        ("agent_memory.remember", "editor", "etl", {"revision": 2, "key": "acme"}),
        ("agent_memory.forget", "admin", "etl", {"revision": 3, "key": "acme"}),
    ]
