"""An agent's workspace."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from flask import Response, request

from airflow_agent_memory.core.errors import AgentMemoryError, Conflict, InvalidInput, PreconditionFailed
from airflow_agent_memory.core.workspace.file_text import SQLITE_HEADER, text_of
from airflow_agent_memory.core.workspace.paths import DATABASES
from airflow_agent_memory.service import agents, editor
from airflow_agent_memory.service.workspace import browsing, files, history, sql
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import count
from airflow_agent_memory.ui.views.base import View, action, attachment, done, page, render_agent, show

_MOST_SHOWN_CHARACTERS = 200_000
_MOST_SHOWN_ROWS = 500
_MOST_FOUND = 25


class FilesView(View):
    @page("files")
    def index(self) -> str:
        caller, name, folder = gate.caller(), inputs.text("agent"), _folder()
        if query := inputs.text("q", "").strip():
            found = browsing.search(caller, name, query, _MOST_FOUND)
            return render_agent("file_search", name, query=query, found=found)
        items, pager = Pager.asked(50).cut(browsing.folder(caller, name, folder))
        return render_agent("files", name, folder=folder, items=items, pager=pager)

    @page("file")
    def file(self) -> str:
        name, path = inputs.text("agent"), inputs.text("path")
        file, data = files.read(gate.caller(), name, path)
        if path.startswith(DATABASES) and data.startswith(SQLITE_HEADER):
            return render_agent("database", name, file=file, **_database(name, path))
        text = text_of(data)
        is_cut = text is not None and len(text) > _MOST_SHOWN_CHARACTERS
        return render_agent(
            "file", name, file=file, text=text and text[:_MOST_SHOWN_CHARACTERS], is_cut=is_cut
        )

    @page("files/download")
    def download(self) -> Response:
        path, version = inputs.text("path"), inputs.number("version", 0) or None
        _, data = files.read(gate.caller(), inputs.text("agent"), path, version)
        return attachment(path, data)

    @page("files/history")
    def history(self) -> str:
        name, path, pager = inputs.text("agent"), inputs.text("path", "") or None, Pager.asked(50)
        found = history.page(gate.caller(), name, path, pager.size, pager.offset)
        return render_agent(
            "file_history", name, path=path, versions=found.versions, pager=pager.of(found.total_entries)
        )

    @action("files/save")
    def save(self) -> Response:
        name, path = inputs.text("agent"), inputs.text("path")
        clash = editor.save_file(gate.caller(), name, path, inputs.before(), inputs.text("text"))
        return show("clash", 409, clash=clash) if clash else done(f"Saved {path}.")

    @action("files/sql")
    def run_sql(self) -> Response:
        found = sql.run(gate.caller(), inputs.text("agent"), inputs.text("path"), inputs.text("sql"))
        if found.outcome != "unchanged" or not found.columns:
            return done(f"Ran the SQL. It changed {count(found.rows_changed, 'row')}.")
        is_cut = found.truncated or len(found.rows) > _MOST_SHOWN_ROWS
        return show("rows", found=replace(found, rows=found.rows[:_MOST_SHOWN_ROWS], truncated=is_cut))

    @action("files/upload")
    def upload(self) -> Response:
        caller, name, folder = gate.caller(), inputs.text("agent"), _folder()
        agents.use(caller, name, "PUT")
        if not (uploads := [upload for upload in request.files.getlist("files") if upload.filename]):
            raise InvalidInput("Choose a file to upload.")
        terms = files.Terms(if_none_match=None if inputs.text("overwrite", "") else "*")
        for saved, upload in enumerate(uploads):
            path = f"{folder}{upload.filename}"
            earlier = f" The {count(saved, 'file')} before it went in." if saved else ""
            try:
                files.write(caller, name, path, upload.read(), terms)
            except PreconditionFailed:
                raise Conflict(f"{path} exists. Tick the box to replace it.{earlier}") from None
            except AgentMemoryError as error:
                raise type(error)(f"{error}{earlier}") from None
        address = addresses.page("files", agent=name, folder=folder or None)
        return done(f"Uploaded {count(len(uploads), 'file')}.", address)

    @action("files/delete")
    def delete(self) -> Response:
        name, path = inputs.text("agent"), inputs.text("path")
        files.delete(gate.caller(), name, path)
        address = addresses.page("files", agent=name, folder=path.rpartition("/")[0] or None)
        return done(f"Deleted {path}. History still has it.", address)

    @action("files/restore")
    def restore(self) -> Response:
        restored = history.restore(gate.caller(), inputs.text("agent"), inputs.number("version"))
        return done(f"Restored {restored.path}.")


def _folder() -> str:
    folder = inputs.text("folder", "").removesuffix("/")
    return f"{folder}/" if folder.strip() else ""


def _database(name: str, path: str) -> dict[str, Any]:
    """A damaged database still has a page, from which it can be downloaded or deleted."""
    caller, pager = gate.caller(), Pager.asked(50)
    shown: dict[str, Any] = {"tables": [], "table": None, "problem": None}
    try:
        if tables := browsing.tables(caller, name, path):
            shown |= {"tables": tables, "table": inputs.text("table", tables[0])}
            found = browsing.rows(caller, name, path, shown["table"], pager.size, pager.offset)
            shown |= {"found": found, "pager": pager.of(found.total_entries)}
    except AgentMemoryError as error:
        shown["problem"] = str(error)
    return shown
