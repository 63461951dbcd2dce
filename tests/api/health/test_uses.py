"""An API server collects the uses of notes, and writes them apart from the requests."""

import threading
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from airflow_agent_memory.api.app import create_app
from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.service.health import uses
from airflow_agent_memory.store import last_reads
from tests.api.health.checkup import EARLY, KEPT, OTHER, save
from tests.api.memory import load, notes


def used(client):
    return [note["text"] for note in notes(client) if note["last_used_at"]]


@contextmanager
def no_background_thread(*_, **__):
    yield


@pytest.fixture
def collecting(admin, monkeypatch):
    """A server whose uses are written only when the test says so."""
    monkeypatch.setattr(uses, "repeating", no_background_thread)
    with uses.writing_in_background():
        yield


def test_a_running_server_writes_uses_by_itself(admin, task, monkeypatch):
    save(admin, EARLY, OTHER)
    write, writers, has_written = uses._write, [], threading.Event()

    def recording(note_ids):
        write(note_ids)
        writers.append(threading.current_thread().name)
        has_written.set()

    monkeypatch.setattr(uses, "_write", recording)
    monkeypatch.setattr(uses, "_EVERY_SECONDS", 0.01)
    with TestClient(create_app()):
        load(task, q="Acme")
        assert has_written.wait(60)
        assert (used(admin), writers) == ([EARLY], ["agent-memory-uses"])


def test_load_times_are_stored_at_once_and_uses_at_the_latest_when_the_server_stops(
    any_database, api, admin, monkeypatch
):
    save(admin, EARLY, KEPT, OTHER)
    monkeypatch.setattr(uses, "repeating", no_background_thread)
    with uses.writing_in_background():
        load(api.task("etl"), q="Acme")
        load(admin, q="Globex")
        assert [bool(note["last_loaded_at"]) for note in notes(admin)] == [True] * 3
        assert used(admin) == []
    assert used(admin) == [EARLY, OTHER]


def test_uses_outlast_a_failed_write_up_to_a_limit(collecting, admin, monkeypatch):
    def refuse(*_):
        raise Unavailable("Locked.")

    save(admin, EARLY, KEPT, OTHER)
    monkeypatch.setattr(uses, "_MOST_UNWRITTEN", 2)
    with monkeypatch.context() as outage:
        outage.setattr(last_reads.uses, "mark", refuse)
        for query in ("Acme", "logs", "Globex"):
            load(admin, q=query)
            with pytest.raises(Unavailable):
                uses._write_collected()
    uses._write_collected()
    assert used(admin) == [EARLY, KEPT]
