"""Notes and indexes for the tests of ranking and of the prompt block."""

from datetime import UTC, datetime

from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.ranking import search

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ETL = Scope("etl")


def note(number, text, **fields):
    defaults = {"scope": ETL, "heading": "", "position": number, "origin_revision": number + 1}
    return NoteVersion(id=f"{number:012x}", version=number, text=text, **defaults | fields)


def index_of(*texts, **fields):
    return NoteIndex(note(number, text, **fields) for number, text in enumerate(texts))


def found(index, query, limit=10, meaning=None):
    return [hit.text for hit in search([index], query, limit, NOW, meaning)]
