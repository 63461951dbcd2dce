"""A scope as a whole: its Markdown editor, its prompt preview and its history."""

from __future__ import annotations

from flask import Response, request

from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.service import editor
from airflow_agent_memory.service.notes import documents, history, restoring
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count
from airflow_agent_memory.ui.views.base import View, action, done, page, render_scope, show

_MOST_LEFT_OUT = 20


class DocumentView(View):
    @page("markdown")
    def editor(self) -> str:
        scope = inputs.scope()
        return render_scope("markdown", scope, content=documents.get(gate.caller(), scope).content)

    @action("markdown/save")
    def save(self) -> Response:
        side, _, settled = inputs.text("keep", "").partition(":")
        prefer: editor.Side = "theirs" if side == "theirs" else "ours"
        before, after = inputs.text("before"), inputs.text("content")
        saved = editor.save_document(gate.caller(), inputs.scope(), before, after, prefer, settled)
        if saved.clashes:
            return show("document_clashes", 409, saved=saved)
        if not saved.changed:
            return done("There was nothing to save.")
        return done("Saved, and merged with what others wrote meanwhile." if saved.merged else "Saved.")

    @page("preview")
    def preview(self) -> str:
        return render_scope("preview", inputs.scope(), budget=DEFAULT_BUDGET)

    @action("preview/load")
    def load(self) -> Response:
        caller, scope, prompt = gate.caller(), inputs.scope(), inputs.text("prompt").strip()
        budget = inputs.number("budget", least=1)
        as_of = inputs.time("as_of", "The time")
        filler, shared = not inputs.text("no_filler", ""), request.form.getlist("with_shared")
        loaded = retrieval.load(
            caller, scope, prompt or None, budget, as_of=as_of, filler=filler, shared=shared
        )
        left_out = retrieval.notes_left_out(caller, scope, prompt, loaded, _MOST_LEFT_OUT, as_of, shared)
        return show("preview_block", loaded=loaded, budget=budget, left_out=left_out)


class HistoryView(View):
    @page("history")
    def index(self) -> str:
        caller, scope, pager = gate.caller(), inputs.scope(), Pager.asked(20)
        found = history.page(caller, scope, pager.size, pager.offset)
        pager, growth = pager.of(found.total_entries), history.growth(caller, scope)
        reasons = {one.reason for one in found.revisions if one.action == "rollback"}
        restored = {one.id for one in found.revisions if restoring.reason_for(one.id) in reasons}
        return render_scope(
            "history", scope, revisions=found.revisions, pager=pager, growth=growth, restored=restored
        )

    @page("revision")
    def revision(self) -> str:
        scope = inputs.scope()
        revision = history.get(gate.caller(), scope, inputs.number("revision"))
        lines, pager = Pager.asked(200).cut(revision.diff.splitlines())
        return render_scope("revision", scope, revision=revision, lines=lines, pager=pager)

    @page("removed")
    def removed(self) -> str:
        scope, revision = inputs.scope(), inputs.number("revision")
        removed, pager = Pager.asked().cut(history.still_removed(gate.caller(), scope, revision))
        return render_scope("removed", scope, revision=revision, removed=removed, pager=pager)

    @action("history/rollback")
    def rollback(self) -> Response:
        scope, revision = inputs.scope(), inputs.number("revision")
        history.rollback(gate.caller(), scope, revision)
        address = addresses.page("history", **scope.names)
        return done(f"Rolled back to revision {revision}.", address)

    @action("history/undo-clear")
    def undo_clear(self) -> Response:
        scope = inputs.scope()
        restored = restoring.undo_clear(gate.caller(), scope, inputs.number("revision"))
        address = addresses.page("history", **scope.names)
        if not restored.notes:
            return done("No note came back: they were restored already, or purged since.", address)
        partitions = (
            f", and with them {count(restored.partitions, 'partition')}" if restored.partitions else ""
        )
        return done(f"Brought back {count(restored.notes, 'note')}{partitions}.", address)
