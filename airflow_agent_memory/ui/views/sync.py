"""Git sync: each file's status and diff, and what to do about it."""

from __future__ import annotations

from flask import Response, request

from airflow_agent_memory import sync
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service.editor import SaveResult
from airflow_agent_memory.sync.results import SyncResult, name_some
from airflow_agent_memory.ui import addresses, gate, inputs
from airflow_agent_memory.ui.inputs import Pager
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, done, page, show


class SyncView(View):
    @page("sync")
    def index(self) -> str:
        caller, pager = gate.caller(), Pager.asked(50)
        status = sync.status(caller, pager.size, pager.offset)
        return render(
            "sync", status=status, pager=pager.of(status.total_entries), may_sync=caller.may("PUT", GLOBAL)
        )

    @page("sync/file")
    def file(self) -> str:
        caller = gate.caller()
        file = sync.diff(caller, inputs.text("path"))
        # Skip the diff's three header lines. A binary file's diff has only one line.
        lines, pager = Pager.asked(500).cut(file.diff.splitlines()[3:] or file.diff.splitlines())
        return render(
            "sync_file",
            file=file,
            lines=lines,
            pager=pager,
            may_sync=caller.may("PUT", GLOBAL),
            any_conflict=bool(sync.status(caller, 0, 0).counts.get("conflict")),
        )

    @action("sync/pull")
    def pull(self) -> Response:
        return _done(sync.pull(gate.caller(), _paths()))

    @action("sync/publish")
    def publish(self) -> Response:
        return _done(sync.publish(gate.caller(), _paths()))

    @action("sync/discard")
    def discard(self) -> Response:
        return _done(sync.discard(gate.caller(), _paths()))

    @action("sync/resolve")
    def resolve(self) -> Response:
        path, version, is_git = inputs.text("path"), inputs.text("version"), inputs.text("keep") == "git"
        return _done(sync.resolve(gate.caller(), path, keep="git" if is_git else "live", version=version))

    @action("sync/edit")
    def edit(self) -> Response:
        caller, path, content = gate.caller(), inputs.text("path"), inputs.text("content")
        caller.require("PUT", GLOBAL)
        side, _, settled = inputs.text("keep", "").partition(":")
        # The edit is merged by text, not by version, so that a draft restored after a reload is too.
        file, before = sync.diff(caller, path), inputs.text("before")
        text, clashes = sync.merge_edit(file, before, content, "theirs" if side == "theirs" else "ours")
        if clashes and (stopped := SaveResult(clashes=clashes)).clashes_id != settled:
            return show("document_clashes", 409, saved=stopped)
        return _done(sync.resolve(caller, path, content=text, edited_from=file.merged))


def _paths() -> list[str] | None:
    return [inputs.text("path")] if "path" in request.args else None


def _done(result: SyncResult) -> Response:
    if result.state == "incomplete":
        return show("sync_incomplete", paths=name_some([one.path for one in result.files if one.is_left_out]))
    return done(result.message, addresses.page("sync"))
