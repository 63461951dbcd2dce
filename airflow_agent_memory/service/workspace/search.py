"""Searching an agent's files."""

from __future__ import annotations

from airflow_agent_memory.core.search import passages
from airflow_agent_memory.core.search.passages import Passage
from airflow_agent_memory.core.workspace.file_text import text_of
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.workspace.files import record_reads
from airflow_agent_memory.store import database, files


def search(caller: Caller, name: str, query: str, limit: int = 10) -> list[Passage]:
    """Passages of text files, best first. A binary file is found by its path alone."""
    agent = agents.use(caller, name)
    with database.reading() as connection:
        current = {file.path: file for file in files.all_current(connection, agent)}
        texts = files.contents(connection, agent, [file for file in current.values() if file.is_text])
    every_passage = [
        passage for path in current for passage in passages.split(path, text_of(texts.pop(path, b"")) or "")
    ]
    found = passages.rank(every_passage, query, limit)
    record_reads(caller, agent, "search", [(passage.path, current[passage.path].id) for passage in found])
    return found
