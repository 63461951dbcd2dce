"""Saving a fix. It is an ordinary note or proposal, so review, history and undo cover it."""

from __future__ import annotations

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service import audit, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.failures import finding, listing
from airflow_agent_memory.service.notes import writing
from airflow_agent_memory.service.notes.planning import Written
from airflow_agent_memory.service.review import policy
from airflow_agent_memory.store import database, failures, fixes
from airflow_agent_memory.store.failures import FailureKind


def homes(dag_id: str) -> list[Scope]:
    """The memories in which a DAG's failures find their fixes, its own first."""
    return [Scope(dag_id), *shared.admitting(dag_id), GLOBAL]


def save(
    caller: Caller,
    dag_id: str,
    failure_id: str,
    text: str,
    *,
    scope: str = "dag",
    replaces: str | None = None,
    review: bool = False,
) -> Written:
    """
    Save a note and tie it to the kind. Of several fixes, the newest that is still a note is shown.

    :param scope: ``dag``, ``global`` or ``shared:NAME``.
    :param replaces: The id of a note in that scope, which this one corrects.
    """
    kind = listing.require_kind(caller, dag_id, failure_id)
    named = {name_of(home): home for home in homes(dag_id)}
    if scope not in named:
        raise InvalidInput(
            f"The tasks of DAG {dag_id!r} would not find a fix in {scope[:120]!r}. Give as scope 'dag', "
            "'global', or 'shared:NAME' for a shared memory that admits the DAG."
        )
    return tie(caller, kind, named[scope], text, replaces, review)


def name_of(home: Scope) -> str:
    return home.owner if home.kind == "shared" else home.kind


def tie(
    caller: Caller, kind: FailureKind, home: Scope, text: str, replaces: str | None, review: bool
) -> Written:
    review = review or policy.needs_review(caller, home)
    written = writing.remember(caller, home, text, replaces=replaces, review=review)
    if review and written.outcome == "existing":
        with database.reading() as connection:
            if written.id in fixes.targets(connection, kind.id):
                return written
        # Tying a note decides what alerts say, so it needs review too, and only a change can be proposed.
        written = writing.remember(caller, home, f"For the task {kind.task_id}: {written.text}", review=True)
    with database.writing() as connection:
        if (current := failures.get(connection, kind.id, lock=True)) is None:
            return written
        fixes.tie(connection, kind.id, written.id)
        # A value that differs from the last makes a check that is under way discard its result.
        unchecked = min(current.checked_revision, 0) - 1
        failures.update(connection, kind.id, checked_revision=unchecked)
        audit.record(connection, caller, "fix", Scope(kind.dag_id), failure=kind.id, note=written.id)
        same_error = failures.with_signature(connection, kind.signature, [kind.dag_id], limit=20)
    finding.refresh(same_error)
    return written
