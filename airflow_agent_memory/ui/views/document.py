"""A scope as a whole: its Markdown, and the block that an agent would get of it."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.core.options import DEFAULT_BUDGET
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.notes import browsing, documents, editing
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.views.base import View, action, done, page, show
from airflow_agent_memory.ui.views.frames import render_scope

_MOST_LEFT_OUT = 20


class Document(View):
    @page("markdown")
    def editor(self) -> str:
        scope = inputs.scope()
        return render_scope("markdown", scope, content=documents.get(gate.caller(), scope).content)

    @action("markdown/save")
    def save(self) -> Response:
        side, _, settled = inputs.text("keep", "").partition(":")
        prefer: editing.Side = "theirs" if side == "theirs" else "ours"
        before, after = inputs.text("before"), inputs.text("content")
        saved = editing.save_document(gate.caller(), inputs.scope(), before, after, prefer, settled)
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
        as_of = clock.parse(inputs.text("as_of", "") or None, "The time")
        loaded = retrieval.load(caller, scope, prompt or None, budget, as_of=as_of)
        left_out = browsing.left_out(caller, scope, prompt, loaded, _MOST_LEFT_OUT, as_of)
        return show("preview_block", loaded=loaded, budget=budget, left_out=left_out)
