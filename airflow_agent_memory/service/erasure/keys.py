"""Deletes all that a key holds, in every DAG's memory and in every agent."""

from __future__ import annotations

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agent_keys
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.erasure.receipt import Findings
from airflow_agent_memory.store import database, scopes
from airflow_agent_memory.store.agents import describe
from airflow_agent_memory.store.erasure import notes
from airflow_agent_memory.store.scopes import ScopeState


def erase(caller: Caller, findings: Findings, key: str) -> None:
    with database.reading() as connection:
        held = notes.held_for_key(connection, key)
        states = {
            state: notes.count_proposals(connection, state) for state in notes.with_key(connection, key)
        }
    for held_id, dag_id in held.items():
        findings.add("held change", str(Scope(dag_id, key)), held_id)
    if held and not findings.dry_run:  # First, since a task that succeeds would bring the key back.
        with database.writing() as connection:
            notes.drop_held(connection, key)
    for state, proposals in states.items():
        holds = (
            f"{state.note_count:,} note(s), {state.revision_count:,} revision(s), {proposals:,} proposal(s)"
        )
        findings.add("key", str(state.scope), None, holds)
        while not findings.dry_run and _shrink(state):
            pass
    for one in agent_keys.erase(caller, key, dry_run=findings.dry_run):
        holds = f"{one.files:,} file(s) with their history, {one.conversations:,} conversation(s)"
        findings.add("key", describe(one.agent, key), None, holds)


def _shrink(seen: ScopeState) -> bool:
    with database.writing() as connection:
        state = scopes.lock_again(connection, seen)
        return state is not None and notes.shrink(connection, state)
