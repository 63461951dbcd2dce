"""Agents and their files in an export."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_agent_memory.service.archive.records import Exporting, Record

RECORDS: tuple[type[Record], ...] = ()


def export(out: Exporting) -> Iterator[Record]:
    yield from ()
