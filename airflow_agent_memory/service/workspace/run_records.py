"""The files that a DAG run wrote and proposed, for its record."""

from __future__ import annotations

from dataclasses import replace

from airflow_agent_memory.store import file_proposals, files
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.files import FileVersion


def changes_of(
    connection: Connection, dag_id: str, run_id: str, with_contents: bool
) -> tuple[list[FileVersion], list[FileProposal]]:
    """Someone who may read the DAG but not use agents learns which files changed, never what they hold."""
    written = files.by_run(connection, dag_id, run_id)
    proposed = file_proposals.by_run(connection, dag_id, run_id)
    if with_contents:
        return written, proposed
    return (
        [replace(one, digest=one.digest and "hidden", summary=None, reason=None) for one in written],
        [replace(one, text="", old_text=None) for one in proposed],
    )
