"""Builds proposals of any shape. The product itself only proposes several changes as a merge."""

from airflow_agent_memory.service.notes import planning
from airflow_agent_memory.service.review import note_changes
from airflow_agent_memory.store import database, scopes


def propose_changes(caller, scope, changes):
    """Each change is an existing note's id or text (None to add one), and a ``Draft`` (None to forget it)."""
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        described = []
        for reference, draft in changes:
            copies = [] if reference is None else planning.find(connection, state, reference)
            note, _ = note_changes.plan(connection, state, copies, draft)
            described += note_changes.describe(copies, note if draft else None)
        return note_changes.propose(connection, caller, state, described, None)
