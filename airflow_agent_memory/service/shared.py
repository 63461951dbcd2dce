"""Shared memories: which exist, which DAGs each admits, and creating and deleting them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NotRequired, TypedDict, Unpack

from airflow.configuration import conf

from airflow_agent_memory.core.admission import check_pattern
from airflow_agent_memory.core.errors import Conflict, Forbidden, InvalidInput, LimitExceeded
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import audit, screening
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.store import airflow_tables, database, proposals, scopes, shared
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.shared import SharedAccess, TaskWrites

_MAX_PATTERNS = 1000

_MANAGE = "manage shared memories"
_PATTERNS_IN_AUDIT = 100


@dataclass(frozen=True)
class SharedMemory:
    """A shared memory's access settings and totals. ``write`` says whether tasks' changes are proposals."""

    name: str
    admitted_dags: list[str]
    team: str | None
    write: TaskWrites
    note_count: int
    size: int
    updated_at: datetime | None
    pending_proposals: int


class AccessFields(TypedDict):
    admitted_dags: NotRequired[Collection[str]]
    team: NotRequired[str | None]
    write: NotRequired[TaskWrites]


def admitting(dag_id: str) -> list[Scope]:
    """The shared memories that a DAG's tasks may use, by name. It checks nobody's permission."""
    with database.reading() as connection:
        return _admitting_in(connection, dag_id)


def _admitting_in(connection: Connection, dag_id: str) -> list[Scope]:
    """Like :func:`admitting`, for code that holds a connection."""
    every = shared.every(connection)
    team = airflow_tables.dag_teams(connection, [dag_id]).get(dag_id) if every else None
    return [access.scope for access in every if access.admits(dag_id, team)]


def readable_beside(caller: Caller, scope: Scope) -> list[Scope]:
    """For a DAG's scope, the shared memories that admit the DAG and that the caller may read."""
    return [one for one in admitting(scope.dag_id) if caller.may("GET", one)] if scope.dag_id else []


def admitted_dags(caller: Caller, name: str) -> list[str]:
    """The DAGs that it admits now, among those that a file defines and the caller may read."""
    access = _access(caller, "GET", name)
    with database.reading() as connection:
        teams = airflow_tables.dag_teams(connection, airflow_tables.active_dags(connection))
    return sorted(caller.readable_dags([one for one, team in teams.items() if access.admits(one, team)]))


def list_all(caller: Caller) -> list[SharedMemory]:
    """Those that the caller may read, by name."""
    caller.require_person("list shared memories")
    with database.reading() as connection:
        every = shared.every(connection)
    readable = {team for team in {access.team for access in every} if caller.may_for_team("GET", team)}
    return _described([access for access in every if access.team in readable])


def get(caller: Caller, name: str) -> SharedMemory:
    return _described([_access(caller, "GET", name)])[0]


def teams_open_to(caller: Caller) -> list[str | None]:
    """The teams that the caller may create a shared memory for. None stands for no team."""
    return [team for team in (None, *_teams()) if caller.may_for_team("POST", team)]


def require_manager(caller: Caller, name: str) -> SharedAccess | None:
    """Check that the caller may change a shared memory's access, or create one if it does not exist."""
    caller.require_person(_MANAGE)
    scope = Scope(shared=name)
    with database.reading() as connection:
        access = shared.get(connection, name)
    if access is not None:
        caller.require("PUT", scope)
    elif not any(caller.may_for_team("POST", team) for team in (None, *_teams())):
        raise Forbidden("You may not create a shared memory. Ask an admin for the right to add Variables.")
    return access


def set_access(
    caller: Caller, name: str, *, only_new: bool = False, **fields: Unpack[AccessFields]
) -> SharedMemory:
    """Create a shared memory, or change the given settings of one. A new one admits no DAG by default."""
    old = require_manager(caller, name)
    if old and only_new:
        raise Conflict(f"There is a shared memory {name!r} already. Choose another name.")
    base = old or SharedAccess(name)
    new = replace(
        base,
        admitted_dags=tuple(sorted(set(fields.get("admitted_dags", base.admitted_dags)))),
        team=fields.get("team", base.team),
        write=fields.get("write", base.write),
    )
    check(new)
    if old is None or new.team != old.team:
        _require_team(caller, new.team)
    with database.writing() as connection:
        _lock(connection, new.scope, old)
        if new != old:
            store(connection, caller, new, is_new=old is None)
    return _described([new])[0]


def delete(caller: Caller, name: str, *, with_notes: bool = False) -> None:
    """Erase a shared memory with its history and proposals, so that a later one of that name starts empty."""
    access = _access(caller, "DELETE", name)
    with database.writing() as connection:
        state = _lock(connection, access.scope, access)
        if state.note_count and not with_notes:
            raise Conflict(
                f"The shared memory {name!r} has {state.note_count:,} note(s), and deleting it cannot be "
                "undone. Clear it first, or pass with_notes=true."
            )
        shared.delete(connection, state)
        audit.record(connection, caller, "delete_shared", access.scope, notes=state.note_count)


def rename_dag(caller: Caller, old_dag_id: str, new_dag_id: str) -> bool:
    """Admit the new id in place of the old, where the caller may change access. Returns whether any did."""
    with database.reading() as connection:
        naming = [access for access in shared.every(connection) if old_dag_id in access.admitted_dags]
    allowed = [access for access in naming if caller.may_for_team("PUT", access.team)]
    for old in allowed:
        new = replace(old, admitted_dags=tuple(sorted({*old.admitted_dags} - {old_dag_id} | {new_dag_id})))
        with database.writing() as connection:
            _lock(connection, old.scope, old)
            store(connection, caller, new, is_new=False)
    return bool(allowed)


def check(access: SharedAccess) -> None:
    screening.screen(str(access.scope.shared), "The shared memory's name")
    if len(access.admitted_dags) > _MAX_PATTERNS:
        raise LimitExceeded(
            f"A shared memory lists at most {_MAX_PATTERNS:,} DAGs. Use a glob, such as sales_*, for many."
        )
    for pattern in access.admitted_dags:
        check_pattern(pattern)
        screening.screen(pattern, "An admitted DAG's id")


def store(connection: Connection, caller: Caller, access: SharedAccess, *, is_new: bool) -> None:
    """Save checked settings. Lock the scope first. Does not check the caller's permission."""
    shared.put(connection, access)
    details = {"dags": access.admitted_dags[:_PATTERNS_IN_AUDIT], "team": access.team, "write": access.write}
    audit.record(connection, caller, "create_shared" if is_new else "share", access.scope, **details)


def ensure(connection: Connection, caller: Caller, scope: Scope) -> None:
    """If a locked scope is a shared memory that does not exist, create it. It then admits no DAG."""
    if scope.shared is not None and shared.get(connection, scope.shared) is None:
        check(access := SharedAccess(scope.shared))
        store(connection, caller, access, is_new=True)


def _access(caller: Caller, method: Method, name: str) -> SharedAccess:
    caller.require_person(_MANAGE)
    caller.require(method, Scope(shared=name))
    with database.reading() as connection:
        if (access := shared.get(connection, name)) is None:
            raise shared.missing(name)
    return access


def _lock(connection: Connection, scope: Scope, seen: SharedAccess | None) -> ScopeState:
    """The caller's permission was checked against ``seen``, so nobody may have changed that since."""
    state = scopes.lock(connection, scope)
    if shared.get(connection, str(scope.shared)) != seen:
        raise Conflict(f"Someone changed the access to {scope} just now, so nothing was done. Try again.")
    return state


def _described(some: Collection[SharedAccess]) -> list[SharedMemory]:
    with database.reading() as connection:
        waiting = proposals.pending_counts(connection)
        batches = database.batches(access.scope for access in some)
        states = [state for batch in batches for state in scopes.get_chain(connection, batch)]
    return [
        SharedMemory(
            name=access.name,
            admitted_dags=list(access.admitted_dags),
            team=access.team,
            write=access.write,
            note_count=state.note_count,
            size=state.size,
            updated_at=state.updated_at,
            pending_proposals=waiting.get(access.scope, 0),
        )
        for access, state in zip(some, states, strict=True)
    ]


def _teams() -> list[str]:
    if not conf.getboolean("core", "multi_team"):
        return []
    with database.reading() as connection:
        return shared.teams(connection)


def _require_team(caller: Caller, team: str | None) -> None:
    if team is not None and not conf.getboolean("core", "multi_team"):
        raise InvalidInput("A team protects nothing while [core] multi_team is off. Leave the team out.")
    if team is not None and team not in _teams():
        raise InvalidInput(
            f"Airflow has no team {team[:60]!r}. `airflow teams list` shows those that it has."
        )
    if not caller.may_for_team("POST", team):
        whose = "no team" if team is None else f"team {team!r}"
        raise Forbidden(
            f"You may not give a shared memory to {whose}. "
            f"That takes the right to add a Variable with {whose}."
        )
