"""Import of one Markdown file, which is not remembered as the source of its notes."""

from __future__ import annotations

from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, reading
from airflow_agent_memory.service.upkeep import steps
from airflow_agent_memory.service.upkeep.transactions import Transactions
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


def import_text(
    caller: Trusted, scope: Scope, text: str, name: str, replace: bool, dry_run: bool
) -> dict[str, int]:
    """Add the file's new notes to the scope, or with ``replace`` make it the whole scope. Returns counts."""
    caller.require("PUT", scope)
    if replace and not dry_run:
        revision = documents.put(caller, scope, text, what=name)
        return {"notes": reading.page(caller, scope, limit=0).total_entries, "revision": revision}
    parsed = documents.parse(text, name)

    def plan(connection: Connection, state: ScopeState) -> tuple[EntryChanges, None]:
        return (documents.change_to if replace else documents.extension)(connection, state, parsed), None

    if dry_run:
        change = steps.preview(scope, plan).change
    else:
        change = steps.commit(caller, scope, "import", plan, Transactions()).change
    added, removed = ({one.note_id for one in side if one.is_note} for side in (change.added, change.removed))
    return {"notes_added": len(added - removed)} | (
        {"notes_removed": len(removed - added)} if replace else {}
    )
