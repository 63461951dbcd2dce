"""Saves from the UI's editors, which must not overwrite what tasks wrote while the editor was open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from airflow_agent_memory.core.errors import Conflict, NotFound
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.notes.merge import Clash, Merged, merge
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import fingerprint, newline_of, with_lf
from airflow_agent_memory.core.workspace.file_text import rewritten, text_of
from airflow_agent_memory.core.workspace.line_merge import Preference, merge_lines
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, documents, reading, writing
from airflow_agent_memory.service.review import policy
from airflow_agent_memory.service.workspace import files
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

Side = Literal["ours", "theirs"]


@dataclass(frozen=True)
class SaveResult:
    """If there are ``clashes`` (merge conflicts), nothing was saved."""

    changed: bool = False
    #: Others had changed the document meanwhile, and their changes were kept.
    merged: bool = False
    clashes: tuple[Clash, ...] = ()

    @property
    def clashes_id(self) -> str:
        """A hash of the clashes, so that a user's choice is applied only to the ones that they saw."""
        return fingerprint(repr([(clash.base, clash.theirs) for clash in self.clashes]))


def save_document(
    caller: Caller, scope: Scope, before: str, after: str, prefer: Side = "ours", settled: str = ""
) -> SaveResult:
    """
    Apply to the document what an editor changed between ``before`` and ``after``.

    ``before`` is a text and not a revision, because a purge or a clean may rewrite history meanwhile.

    :param prefer: The side to keep where both changed a note, if ``settled`` is their ``clashes_id``.
    """
    policy.require_direct_write(caller, "PUT", scope)
    before, after = with_lf(before), with_lf(after)
    if before == after:
        return SaveResult()

    def plan(connection: Connection, state: ScopeState) -> tuple[EntryChanges, SaveResult]:
        stored, content = documents.content_at(connection, state, state.revision), after
        if is_merged := with_lf(stored) != before:
            result = merge(before, after, with_lf(stored), prefer)
            if result.clashes and (stopped := SaveResult(clashes=result.clashes)).clashes_id != settled:
                return EntryChanges(), stopped
            content = result.document
        # A browser does not keep line endings, so the document's own are put back.
        parsed = documents.parse(content.replace("\n", newline_of(stored)))
        change = documents.change_to(connection, state, parsed)
        return change, SaveResult(changed=bool(change), merged=is_merged)

    # Check before merging, so that an error has the editor's line number and no clash shows a secret.
    screening.screen_document(after)
    with documents.planned(scope, plan) as (connection, state, (change, saved)):
        commits.commit(connection, caller, state, "put", change)
    return saved


def save_note(caller: Caller, scope: Scope, note_id: str, before: str, after: str) -> Clash | None:
    """Save a note, or return a clash if its text is no longer ``before``. A deleted note counts as empty."""
    caller.require("PUT", scope)
    stored = note_text(caller, scope, note_id)
    present, before, after = map(with_lf, (stored, before, after))
    if after in (before, present):
        return None
    if present != before:
        return Clash(before, after, present)
    if stored:
        writing.edit(caller, scope, note_id, if_text=stored, text=after)
    else:
        writing.remember(caller, scope, after)
    return None


def note_text(caller: Caller, scope: Scope, note_id: str) -> str:
    """The text of a note, or an empty string if it is gone."""
    try:
        return reading.get(caller, scope, note_id).text
    except NotFound:
        return ""


def file_text(caller: Caller, agent: str, path: str) -> str:
    """The text of an agent's file, or an empty string if the file does not exist."""
    try:
        return text_of(files.read(caller, agent, path)[1]) or ""
    except NotFound:
        return ""


def save_file(
    caller: Caller,
    agent: str,
    path: str,
    before: str,
    after: str,
    prefer: Preference = "ours",
    settled: str = "",
    key: str | None = None,
) -> SaveResult:
    """As :func:`save_document`, for an agent's text file, which is merged line by line."""
    before, after = with_lf(before), with_lf(after)
    saved = SaveResult()

    def new_data(old: FileContent) -> bytes | None:
        nonlocal saved
        saved = SaveResult()
        if (present := text_of(old.data)) is None:
            raise Conflict(
                f"{path} is no longer a text file, so nothing was saved. Upload yours to replace it."
            )
        if after in (before, present):
            return None
        if old.digest is None and before:  # Merged, the file would come back with only the new lines.
            result = Merged("" if prefer == "theirs" else after, (Clash(before, after, ""),))
        else:
            result = merge_lines(before, after, present, prefer)
        if result.clashes and (stopped := SaveResult(clashes=result.clashes)).clashes_id != settled:
            saved = stopped
            return None
        saved = SaveResult(changed=result.document != present, merged=present != before)
        return rewritten(old.data if present else b"", path, result.document) if saved.changed else None

    files.rewrite(caller, agent, path, new_data, key)
    return saved
