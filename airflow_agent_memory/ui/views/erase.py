"""Erasing a text or a key. It travels only in a form's body, so that no address or access log has it."""

from __future__ import annotations

from flask import Response

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service.erasure import access, erasing
from airflow_agent_memory.ui import gate, inputs
from airflow_agent_memory.ui.rendering import render
from airflow_agent_memory.ui.views.base import View, action, page, show

_MOST_LISTED = 500


class EraseView(View):
    @page("erase")
    def index(self) -> str:
        access.require(gate.caller())
        return render("erase")

    @action("erase/find")
    def find(self) -> Response:
        return _run(dry_run=True)

    @action("erase/confirm")
    def confirm(self) -> Response:
        return _run(dry_run=False)


def _run(*, dry_run: bool) -> Response:
    access.require(gate.caller())
    subject, is_key = inputs.text("subject"), inputs.text("kind") == "key"
    match_case = bool(inputs.text("match_case", ""))
    asked = repr((subject, is_key, match_case))
    if not dry_run and inputs.text("listed", "") != asked:
        raise InvalidInput("Nothing was erased, since that is not what was listed. Find its places first.")
    receipt = erasing.erase(
        gate.caller(),
        text=None if is_key else subject,
        key=subject if is_key else None,
        dry_run=dry_run,
        match_case=match_case,
        most_listed=_MOST_LISTED,
    )
    return show("erase_receipt", receipt=receipt, subject=subject, is_key=is_key, asked=asked)
