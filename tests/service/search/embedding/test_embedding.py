import subprocess
import sys
import time

import pytest
import sqlalchemy as sa
from starlette.testclient import TestClient

from airflow_agent_memory.api.app import create_app
from airflow_agent_memory.core.errors import NotConfigured, Unavailable
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, writing
from airflow_agent_memory.service.search import indexes, retrieval, texts
from airflow_agent_memory.service.search.embedding import indexing
from airflow_agent_memory.service.search.embedding.model import embed_query
from airflow_agent_memory.service.upkeep.purge import purge
from airflow_agent_memory.store import scopes
from airflow_agent_memory.store.database import reading
from tests.api.conversing import SCOUT, create_agent, excerpts, talk
from tests.api.memory import ok
from tests.service.search.embedding.conftest import MINILM

ADMIN = Trusted("admin")
ETL = Scope("etl")


def remember(text):
    return writing.remember(ADMIN, ETL, text)


def found(query):
    return [note.text for note in retrieval.search(ADMIN, ETL, query, 10)]


def reindex():
    return indexing.reindex(lambda done, total: None)


def stored_vectors(database):
    with database.engine.connect() as connection:
        return connection.scalar(sa.text("SELECT count(*) FROM agent_memory_vector"))


def test_a_note_is_found_by_words_at_once_and_by_meaning_once_embedded(any_database, provider):
    remember("The car is red")
    remember("The disk is full")
    assert provider.texts == []
    assert (found("car"), found("automobile")) == (["The car is red"], [])

    assert (reindex(), reindex()) == (2, 0)
    assert (found("automobile"), found("bill")) == (["The car is red"], [])
    assert [note.text for note in retrieval.search_everywhere(ADMIN, "storage", 5)] == ["The disk is full"]
    assert [note.text for note in retrieval.load(ADMIN, ETL, "automobile", 17).notes] == ["The car is red"]
    assert provider.keys == {"Bearer stand-in"}

    remember("The invoice is late")
    assert reindex() == 1
    assert found("bill") == ["The invoice is late"]


def test_purge_leaves_no_vector_of_any_version(any_database, provider):
    note = remember("The car is red")
    reindex()
    writing.edit(ADMIN, ETL, note.id, text="The car is blue")
    reindex()
    assert (stored_vectors(any_database), found("automobile")) == (2, ["The car is blue"])

    purge(ADMIN, ETL, note.id)
    assert (stored_vectors(any_database), found("automobile")) == (0, [])


def test_a_note_purged_while_it_is_embedded_leaves_no_vector(database, provider):
    note = remember("The car is red")
    provider.before_answering = lambda: purge(ADMIN, ETL, note.id)
    reindex()
    assert (provider.texts, stored_vectors(database)) == (["The car is red"], 0)


def test_a_vector_stored_ahead_of_a_servers_index_is_not_missed(database, provider):
    remember("The car is red")
    with reading() as connection:
        earlier = scopes.get(connection, ETL)
    remember("The disk is full")
    reindex()
    with indexes.borrowed([(earlier, None)], embed_query("car").model_key) as [index]:
        assert len(index) == 1
    assert found("storage") == ["The disk is full"]


def test_pinning_a_note_does_not_embed_it_again(database, provider):
    note = remember("The car is red")
    reindex()
    writing.edit(ADMIN, ETL, note.id, pinned=True)
    reindex()
    assert provider.texts == ["The car is red"]
    assert found("automobile") == ["The car is red"]


def test_a_changed_model_embeds_every_note_again_with_progress(database, provider, configure):
    documents.put(ADMIN, ETL, "- The car is red\n" + "".join(f"- Fact {n}\n" for n in range(127)))
    reindex()
    assert found("automobile") == ["The car is red"]

    configure(embedding_model="openai:larger")
    assert found("automobile") == []
    progress = []
    indexing.reindex(lambda *step: progress.append(step))
    assert progress == [(64, 128), (128, 128)]
    assert (stored_vectors(database), found("automobile")) == (128, ["The car is red"])


def test_the_threshold_is_a_setting(database, provider, configure):
    remember("The car has a disk")
    reindex()
    assert found("automobile") == ["The car has a disk"]
    configure(embedding_threshold=0.9)
    assert found("automobile") == []


def test_search_falls_back_to_words_and_warns_when_the_provider_fails(database, provider, caplog):
    remember("The car is red")
    provider.is_down = True
    assert found("red car") == found("car") == ["The car is red"]
    assert provider.texts == ["red car", "test"]
    assert "by words only" in caplog.text
    with pytest.raises(Unavailable, match="embedding_conn_id"):
        reindex()


def test_a_text_that_the_provider_refuses_is_skipped_and_the_others_are_embedded(database, provider, caplog):
    provider.most_characters = 100
    long = f"The invoice is {'very ' * 50}late"
    documents.put(ADMIN, ETL, f"- The car is red\n- {long}\n- Other\n- The disk is full\n")
    assert (reindex(), reindex()) == (4, 0)
    assert "characters was refused" in caplog.text
    assert (found("invoice"), found("bill"), found(long)) == ([long], [], [long])
    assert (found("automobile"), found("storage")) == (["The car is red"], ["The disk is full"])


def test_files_and_conversations_are_found_by_meaning(api, provider):
    create_agent()
    admin = api("admin")
    ok(admin.put(f"{SCOUT}/files/notes.md", content="# One\nThe car is red.\n# Two\nThe disk is full.\n"))
    talk(admin, "The invoice is late")
    talk(admin, "The car is blue")
    passages = ok(admin.post(f"{SCOUT}/search", json={"q": "storage"}))["passages"]
    assert [passage["text"] for passage in passages] == ["# Two\nThe disk is full.\n"]
    assert excerpts(admin, "bill") == ["user: The invoice is late\nassistant: Noted."]


def test_one_search_embeds_a_bounded_number_of_texts_and_the_next_goes_on(database, provider, monkeypatch):
    monkeypatch.setattr(texts, "_EMBEDDING_SECONDS", 600)
    candidates = ["An old car", *(f"Passage {n}" for n in range(300))]
    assert texts.rank(candidates, "automobile", 5) == []
    assert len(provider.texts) == 1 + 256
    assert texts.rank(candidates, "automobile", 5) == [0]
    assert len(provider.texts) == 2 + len(candidates)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"embedding_threshold": "high"}, "embedding_threshold to a number"),
        ({"embedding_conn_id": "absent"}, "`absent` isn't defined"),
        ({"embedding_model": ""}, "embedding_model to a name"),
        ({"embedding_conn_id": "", "embedding_model": "/no/such/folder"}, "has no onnx/model.onnx"),
    ],
)
def test_a_wrong_setting_is_named_and_search_still_works(
    database, provider, configure, caplog, options, cause
):
    configure(**options)
    remember("The car is red")
    assert found("car") == ["The car is red"]
    assert cause in caplog.text


def test_reindex_with_no_model_names_the_setting(database):
    with pytest.raises(NotConfigured, match="embedding_model"):
        reindex()


def test_new_notes_are_embedded_in_the_background(database, provider):
    with TestClient(create_app()):
        remember("The car is red")
        deadline = time.monotonic() + 30
        while not found("automobile") and time.monotonic() < deadline:
            time.sleep(0.1)
    assert found("automobile") == ["The car is red"]


def test_a_real_model_from_the_hub_or_a_folder_finds_a_paraphrase(database, configure, minilm_folder):
    configure(embedding_model=MINILM)
    wanted = "The fiscal calendar starts in February."
    documents.put(
        ADMIN, ETL, f"- {wanted}\n- Spot nodes are reclaimed.\n- 订单表每天同步\n- {'long ' * 3000}\n"
    )
    command = [sys.executable, "-m", "airflow", "agent-memory", "reindex", "--output", "json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "100%  4 of 4 notes" in result.stderr
    assert '"embedded": "4"' in result.stdout

    for source in (MINILM, minilm_folder):
        configure(embedding_model=source)
        assert found("When does the financial year begin?") == [wanted]
        assert found("sourdough recipe") == found("熊猫") == []
