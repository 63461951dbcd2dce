"""An agent's workspace, or with ``key`` in the address, that of one of its keys."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from flask import Response, request

from airflow_agent_memory.core.errors import AgentMemoryError, Conflict, InvalidInput, PreconditionFailed
from airflow_agent_memory.core.workspace.file_text import SQLITE_HEADER, text_of
from airflow_agent_memory.core.workspace.line_merge import Preference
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
_MOST_REFUSALS = 10


class FilesView(View):
    @page("files")
    def index(self) -> str:
        caller, name, folder = gate.caller(), inputs.text("agent"), _folder()
        if query := inputs.text("q", "").strip():
            found = browsing.search(caller, name, query, _MOST_FOUND + 1, _key())
            return render_agent("file_search", name, _key(), query=query, found=found, most=_MOST_FOUND)
        items, pager = Pager.asked(50).cut(browsing.folder(caller, name, folder, _key()))
        return render_agent("files", name, _key(), folder=folder, items=items, pager=pager)

    @page("file")
    def file(self) -> str:
        name, path = inputs.text("agent"), inputs.text("path")
        file, data = files.read(gate.caller(), name, path, key=_key())
        if path.startswith(DATABASES) and data.startswith(SQLITE_HEADER):
            return render_agent("database", name, file.key, file=file, **_database(name, path))
        text = text_of(data)
        is_cut = text is not None and len(text) > _MOST_SHOWN_CHARACTERS
        # A file that all keys share is shown, and edited, as the agent's.
        return render_agent(
            "file", name, file.key, file=file, text=text and text[:_MOST_SHOWN_CHARACTERS], is_cut=is_cut
        )

    @page("files/download")
    def download(self) -> Response:
        path, version = inputs.text("path"), inputs.number("version", 0) or None
        _, data = files.read(gate.caller(), inputs.text("agent"), path, version, key=_key())
        return attachment(path, data)

    @page("files/history")
    def history(self) -> str:
        name, path, pager = inputs.text("agent"), inputs.text("path", "") or None, Pager.asked(50)
        found = history.page(gate.caller(), name, path, pager.size, pager.offset, _key())
        return render_agent(
            "file_history",
            name,
            _key(),
            path=path,
            versions=found.versions,
            pager=pager.of(found.total_entries),
        )

    @action("files/save")
    def save(self) -> Response:
        name, path = inputs.text("agent"), inputs.text("path")
        side, _, settled = inputs.text("keep", "").partition(":")
        before, after = inputs.text("before"), inputs.text("text")
        prefer: Preference = "theirs" if side == "theirs" else "both" if side == "both" else "ours"
        saved = editor.save_file(gate.caller(), name, path, before, after, prefer, settled, _key())
        if saved.clashes:
            return show("file_clashes", 409, saved=saved)
        if not saved.changed:
            return done(f"There was nothing to change in {path}.")
        return done(
            f"Saved {path}, merged with what was changed meanwhile." if saved.merged else f"Saved {path}."
        )

    @action("files/sql")
    def run_sql(self) -> Response:
        found = sql.run(
            gate.caller(), inputs.text("agent"), inputs.text("path"), inputs.text("sql"), key=_key()
        )
        if found.columns:
            is_cut = found.truncated or len(found.rows) > _MOST_SHOWN_ROWS
            return show(
                "sql_result", found=replace(found, rows=found.rows[:_MOST_SHOWN_ROWS], truncated=is_cut)
            )
        if found.outcome == "unchanged":
            return done("Ran the SQL. It changed nothing.")
        changed = count(found.rows_changed, "row") if found.rows_changed else "the database, but no rows"
        return done(f"Ran the SQL. It changed {changed}.")

    @action("files/upload")
    def upload(self) -> Response:
        caller, name, folder = gate.caller(), inputs.text("agent"), _folder()
        agents.use(caller, name, "PUT")
        if not (uploads := [upload for upload in request.files.getlist("files") if upload.filename]):
            raise InvalidInput("Choose a file to upload.")
        terms = files.Terms(if_none_match=None if inputs.text("overwrite", "") else "*")
        refusals: list[tuple[str, AgentMemoryError]] = []
        for upload in uploads:
            try:
                files.write(caller, name, f"{folder}{upload.filename}", upload.read(), terms, _key())
            except PreconditionFailed:
                refusals.append((str(upload.filename), Conflict("It exists. Tick the box to replace it.")))
            except AgentMemoryError as error:
                refusals.append((str(upload.filename), error))
        if refusals:
            raise _partly_uploaded(len(uploads), refusals)
        address = addresses.page("files", agent=name, key=_key(), folder=folder or None)
        return done(f"Uploaded {count(len(uploads), 'file')}.", address)

    @action("files/delete")
    def delete(self) -> Response:
        name, path = inputs.text("agent"), inputs.text("path")
        files.delete(gate.caller(), name, path, key=_key())
        address = addresses.page("files", agent=name, key=_key(), folder=path.rpartition("/")[0] or None)
        return done(f"Deleted {path}. History still has it.", address)

    @action("files/restore")
    def restore(self) -> Response:
        restored = history.restore(gate.caller(), inputs.text("agent"), inputs.number("version"), key=_key())
        return done(f"Restored {restored.path}.")


def _key() -> str | None:
    return inputs.text("key", "") or None


def _partly_uploaded(total: int, refusals: list[tuple[str, AgentMemoryError]]) -> AgentMemoryError:
    saved, more = total - len(refusals), len(refusals) - _MOST_REFUSALS
    sentences = [f"Uploaded {saved:,} of {count(total, 'file')}." if saved else "Nothing was uploaded."]
    sentences += (f"{name:.100} was refused: {error}" for name, error in refusals[:_MOST_REFUSALS])
    if more > 0:
        sentences.append(f"So were {more:,} more.")
    return type(refusals[0][1])(" ".join(sentences))


def _folder() -> str:
    folder = inputs.text("folder", "").removesuffix("/")
    return f"{folder}/" if folder.strip() else ""


def _database(name: str, path: str) -> dict[str, Any]:
    """A damaged database still has a page, from which it can be downloaded or deleted."""
    caller, pager = gate.caller(), Pager.asked(50)
    shown: dict[str, Any] = {"tables": [], "table": None, "problem": None}
    try:
        if tables := browsing.tables(caller, name, path, _key()):
            shown |= {"tables": tables, "table": inputs.text("table", tables[0])}
            found = browsing.rows(caller, name, path, shown["table"], pager.size, pager.offset, _key())
            shown |= {"found": found, "pager": pager.of(found.total_entries)}
    except AgentMemoryError as error:
        shown["problem"] = str(error)
    return shown
