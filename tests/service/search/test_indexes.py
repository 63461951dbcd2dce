import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from airflow_agent_memory.core.errors import NotConfigured
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, writing
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.store import entries

ADMIN = Trusted("admin")
ETL = Scope("etl")


def found(query, scope=ETL, **options):
    return {note.text for note in retrieval.search(ADMIN, scope, query, 10, **options)}


@pytest.fixture
def builds(monkeypatch):
    """The scopes whose notes were read whole, in order."""
    scopes, note_rows_at = [], entries.note_rows_at

    def recording(connection, state, revision):
        scopes.append(state.scope)
        return note_rows_at(connection, state, revision)

    monkeypatch.setattr(entries, "note_rows_at", recording)
    return scopes


@pytest.mark.parametrize("writes_after", [0, 1, 2, 3])
def test_a_restored_database_is_searched_as_it_is_without_a_restart(database, writes_after):
    writing.remember(ADMIN, ETL, "fact kept")
    with (
        closing(sqlite3.connect(database.engine.url.database)) as live,
        closing(sqlite3.connect("")) as backup,
    ):
        live.backup(backup)
        documents.put(ADMIN, ETL, "- fact kept\n- fact lost\n")
        documents.put(ADMIN, ETL, "- fact kept\n- fact lost\n- fact gone\n")
        assert found("fact") == found("fact", as_of=clock.now()) == {"fact kept", "fact lost", "fact gone"}
        backup.backup(live)
    texts = ["fact kept", *(f"fact {n}" for n in range(writes_after))]
    for end in range(2, len(texts) + 1):
        documents.put(ADMIN, ETL, "".join(f"- {text}\n" for text in texts[:end]))
    assert found("fact") == found("fact", as_of=clock.now()) == set(texts)


def test_a_write_is_applied_without_building_the_index_again(database, builds):
    for number in range(3):
        writing.remember(ADMIN, ETL, f"fact {number}")
        assert len(found("fact")) == number + 1
    assert builds == [ETL]


def test_a_new_index_has_each_notes_pin_and_expiry_on_every_database(any_database):
    expiry = clock.now().replace(microsecond=0) + timedelta(days=1)
    writing.remember(ADMIN, ETL, "fact that expires", expires_at=expiry)
    writing.remember(ADMIN, ETL, "fact that is pinned", pinned=True)
    first, second = retrieval.load(ADMIN, ETL).notes
    assert (first.expires_at, second.expires_at) == (expiry, None)
    assert first.pinned is False
    assert second.pinned is True


def test_a_full_cache_drops_the_least_recently_used_index(database, configure, builds):
    first, second, third = scopes = [Scope(name) for name in "abc"]
    for scope in scopes:
        documents.put(ADMIN, scope, f"- fact {'long ' * 20_000}\n")
    configure(index_cache_bytes=250_000)
    for scope in (first, second, first, third, first, second):
        found("fact", scope)
    assert builds == [first, second, third, second]


def test_a_scope_is_built_by_one_thread_at_a_time(database, monkeypatch):
    moments = []
    for number in range(4):
        documents.put(ADMIN, ETL, f"- fact {number}\n")
        moments.append(clock.now())
    note_rows_at, overlaps, two_inside = entries.note_rows_at, [], threading.Barrier(2)

    def waiting_for_another(*arguments):
        try:
            overlaps.append(two_inside.wait(0.3))
        except threading.BrokenBarrierError:
            overlaps.append(None)
        return note_rows_at(*arguments)

    monkeypatch.setattr(entries, "note_rows_at", waiting_for_another)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda moment: found("fact", as_of=moment), moments * 2))
    assert results == [{f"fact {number}"} for number in range(4)] * 2
    assert overlaps == [None] * 4


def test_the_language_setting_picks_the_stemmer(database, configure):
    writing.remember(ADMIN, ETL, "Rechnungen kommen montags")
    assert found("Rechnung") == set()
    configure(language="German")
    assert found("Rechnung") == {"Rechnungen kommen montags"}
    assert len(retrieval.search_everywhere(ADMIN, "Rechnung", 5)) == 1
    configure(language="klingon")
    with pytest.raises(NotConfigured, match=r"language.*german"):
        found("Rechnung")
