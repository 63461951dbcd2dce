"""The notes of one scope."""

from __future__ import annotations

from typing import get_args

from flask import Response, request

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import with_lf
from airflow_agent_memory.service import clock, editor, preconditions
from airflow_agent_memory.service.notes import bulk, documents, overview, reading, writing
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.service.upkeep import move, purge
from airflow_agent_memory.ui import addresses, gate, inputs, suggestions
from airflow_agent_memory.ui.choices import choice
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count
from airflow_agent_memory.ui.views.base import View, action, done, page, render_scope, show

_PAGE_SIZE = 25
MOST_FOUND = 100


class NotesView(View):
    @page("notes")
    def index(self) -> str:
        caller, scope, pager = gate.caller(), inputs.scope(), Pager.asked(_PAGE_SIZE)
        criteria, revision = _criteria(), None
        order: bulk.NoteOrder = choice("sort", get_args(bulk.NoteOrder)) or "document"
        in_partitions, more_match = [], False
        if query := inputs.text("q", "").strip():
            own = retrieval.search_with_details(caller, scope, query, MOST_FOUND + 1)
            if scope.kind == "dag":
                in_partitions = retrieval.search_everywhere(
                    caller, query, MOST_FOUND + 1, partitions_of=scope.dag_id
                )
            shown, pager = pager.cut(own[:MOST_FOUND])
            more_match = max(len(own), len(in_partitions)) > MOST_FOUND
        elif criteria or order != "document":
            found = bulk.page(caller, scope, criteria, order, pager.size, pager.offset)
            shown, pager, revision = found.notes, pager.of(found.total_entries), found.revision
        else:
            found = reading.page(caller, scope, pager.size, pager.offset)
            shown, pager = found.notes, pager.of(found.total_entries)
        orphaned = overview.is_orphaned(caller, scope)
        filled = overview.partitions(caller, scope, 10, only_filled=True)
        filled_count = overview.partition_count(caller, scope, only_filled=True) if filled else 0
        return render_scope(
            "notes",
            scope,
            notes=shown,
            pager=pager,
            query=query,
            in_partitions=in_partitions[:MOST_FOUND],
            more_match=more_match,
            criteria=criteria,
            order=order,
            revision=revision,
            orphaned=orphaned,
            filled=filled,
            filled_count=filled_count,
        )

    @page("partitions")
    def partitions(self) -> str:
        scope, query = Scope(inputs.text("dag_id")), inputs.text("q", "").strip()
        caller, pager = gate.caller(), Pager.asked(50)
        if query:
            shown, total = overview.find_partitions(caller, scope, query, pager.size, pager.offset)
        else:
            shown = overview.partitions(caller, scope, pager.size, pager.offset)
            total = overview.partition_count(caller, scope)
        return render_scope("partitions", scope, shown=shown, pager=pager.of(total), query=query)

    @action("notes/add")
    def add(self) -> Response:
        caller, scope = gate.caller(), inputs.scope()
        expires_at = inputs.time("expires_at", "The expiry")
        pinned = bool(inputs.text("pinned", ""))
        note = writing.remember(caller, scope, inputs.text("text"), pinned=pinned, expires_at=expires_at)
        if note.outcome == "existing":
            if expires_at:  # Saving a note again never shortens its life, but this person chose the day.
                writing.edit(caller, scope, note.id, expires_at=expires_at)
            states = ["is now pinned"] * pinned + ["expires on the day that you gave"] * bool(expires_at)
            return done("That note was already there." + (f" It {', and '.join(states)}." if states else ""))
        last = Pager(_PAGE_SIZE, 1, reading.page(caller, scope, 0).total_entries).last
        address = addresses.page("notes", **scope.names, page=last if last > 1 else None)
        similar = f" It is close to another: “{note.similar.text[:200]}”" if note.similar else ""
        return done(f"Added the note.{similar}", f"{address}#note-{note.id}")

    @action("notes/edit")
    def edit(self) -> Response:
        before, after = inputs.before(), inputs.text("text")
        if clash := editor.save_note(gate.caller(), inputs.scope(), inputs.text("id"), before, after):
            return show("clash", 409, clash=clash)
        return done("There was nothing to save." if with_lf(after) == with_lf(before) else "Saved the note.")

    @action("notes/pin")
    def pin(self) -> Response:
        pinned = bool(inputs.text("pinned"))
        writing.edit(gate.caller(), inputs.scope(), inputs.text("id"), pinned=pinned)
        return done("Pinned. It goes into a prompt first." if pinned else "Unpinned.")

    @action("notes/expire")
    def expire(self) -> Response:
        if when := choice("when", ("never", "now")):
            expires_at = clock.now() if when == "now" else None
        elif (expires_at := inputs.time("expires_at", "The expiry")) is None:
            raise InvalidInput("Choose the day on which the note expires.")
        writing.edit(gate.caller(), inputs.scope(), inputs.text("id"), expires_at=expires_at)
        return done("Set the note's expiry." if expires_at else "The note no longer expires.")

    @action("notes/forget")
    def forget(self) -> Response:
        writing.forget(gate.caller(), inputs.scope(), inputs.text("id"))
        return done("Forgot the note. History still has it.")

    @action("notes/forget-selected")
    def forget_selected(self) -> Response:
        if not (note_ids := request.form.getlist("id")):
            raise InvalidInput("No note is selected. Tick at least one.")
        return _forgot(bulk.forget(gate.caller(), inputs.scope(), note_ids))

    @action("notes/forget-matching")
    def forget_matching(self) -> Response:
        shown, seen = inputs.number("count"), preconditions.etag(inputs.number("revision"))
        return _forgot(bulk.forget_matching(gate.caller(), inputs.scope(), _criteria(), shown, seen))

    @action("notes/purge")
    def purge(self) -> Response:
        purge.purge(gate.caller(), inputs.scope(), inputs.text("id"))
        return done("Purged, from history too.")

    @action("notes/clear")
    def clear(self) -> Response:
        documents.clear(gate.caller(), inputs.scope())
        return done("Cleared. You can roll that back from History.")

    @action("notes/move")
    def move(self) -> Response:
        caller, dag_id, new_dag_id = gate.caller(), inputs.text("dag_id"), inputs.text("new_dag_id").strip()
        caller.require("PUT", Scope(dag_id))  # Before the warning, which offers to move it anyway.
        if doubts := suggestions.unconfirmed(Scope(new_dag_id)):
            return show("name_doubts", 409, doubts=doubts, dag_field="new_dag_id")
        moved = move.move(caller, dag_id, new_dag_id)
        return done(f"Moved {count(moved, 'note')}.", addresses.page("notes", dag_id=new_dag_id))


def _criteria() -> bulk.Criteria:
    ages = (
        inputs.number(name) if inputs.text(name, "") else None for name in ("older_than_days", "unused_days")
    )
    return bulk.Criteria(inputs.text("author", "").strip() or None, *ages)


def _forgot(removal: bulk.Removal) -> Response:
    return done(f"Forgot {count(removal.forgotten, 'note')}. You can take that back from History.")
