"""Pull Git's changes into live memory. Each file is locked and merged in its own transaction."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded, PreconditionFailed
from airflow_agent_memory.core.git_paths import Item
from airflow_agent_memory.core.notes import outline
from airflow_agent_memory.core.notes.merge import Clash
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text, fingerprint, line_at
from airflow_agent_memory.service.sync import UNREAD, UNTAKEN, Version
from airflow_agent_memory.sync.content import SyncedContent, combine_edit
from airflow_agent_memory.sync.results import FileResult
from airflow_agent_memory.sync.session import SyncSession

# A row of "=" alone also underlines a heading.
_MARKER = re.compile(r"^(?:<{7}|>{7})(?: .*)?$", re.MULTILINE)


def pull(session: SyncSession, paths: Sequence[str] | None) -> None:
    for path, problem in session.tree.strays.items() if paths is None else ():
        session.report(FileResult(path, "refused", problem))
    for item in session.select(paths):
        if session.has_moved_in_git(item) or session.tree.obstacle(session.paths[item]):
            with _refusing(session, item):
                _pull(session, item)
        elif session.versions[item].keys() & UNTAKEN:
            with session.lease.transaction() as records:
                records.ledger.drop(item, *UNTAKEN)
    session.reload()


def discard(session: SyncSession, items: Iterable[Item]) -> None:
    for item in items:
        if session.is_unchanged(item):
            continue
        with _refusing(session, item):
            git = session.in_git(item)
            with session.lease.transaction() as records:
                live = SyncedContent.of(item, records.live.lock(item))
                _refuse_markers(git, live, session.paths[item])
                changed = session.take(records, item, live, git, "discard")
                session.settle(records, item, git, git)
            if changed:
                path, fate = session.paths[item], "emptied" if isinstance(item, Scope) else "deleted"
                gone = f"Git does not have {path}, so it was {fate}. History can bring it back."
                session.report(FileResult(path, "discarded", None if git.digest else gone))


def resolve(
    session: SyncSession,
    item: Item,
    keep: Literal["live", "git"] | None,
    text: str | None,
    version: str | None,
    edited_from: str | None,
) -> None:
    path, versions = session.paths[item], session.versions[item]
    remark = None
    standing = versions.get("refused") or versions.get("conflict")  # With both, the refusal is the newer.
    if standing is None:
        raise Conflict(f"{path} has no conflict to settle. Pull, and look at its status again.")
    if standing.blob_id != session.tree.blob_id(item):
        pull(session, [path])
        raise Conflict(f"{path} has changed again in Git, so nothing was settled. Look at its diff again.")
    if "refused" in versions:
        _overrule(session, item, keep)
        remark = f"The next publish replaces {path} in Git."
    else:
        git = session.in_git(item)
        with session.lease.transaction() as records:
            live = SyncedContent.of(item, records.live.lock(item))
            if version not in (None, version_of(live, standing.blob_id)):
                raise PreconditionFailed(
                    f"{path} has changed since you saw its diff, so nothing was settled. Look at it again."
                )
            if text is None:
                wanted, _ = session.merge(records, item, live, git, prefer_git=keep == "git")
            else:
                check_text(text, "The content")
                wanted = SyncedContent.of(item, text.encode())
                _refuse_markers(wanted, live, "The content")
                present, clashes = session.merge(records, item, live, git)
                if edited_from is None:
                    remark = _dropped_notes(item, present, wanted, clashes)
                else:
                    wanted = _with_later_changes(item, path, edited_from, wanted, present)
            session.take(records, item, live, wanted, "resolve")
            session.settle(records, item, git, wanted)
            records.audit(session.caller, "sync_resolve", path=path, keep=keep or "content")
    session.report(FileResult(path, "resolved", remark))


def version_of(live: SyncedContent, blob_id: str | None) -> str:
    return f"{live.digest[:16]}-{(blob_id or '')[:16]}"


def _with_later_changes(
    item: Item, path: str, edited_from: str, edited: SyncedContent, present: SyncedContent
) -> SyncedContent:
    check_text(edited_from, "The text that the edit began from")
    merged, clashes = combine_edit(item, SyncedContent.of(item, edited_from.encode()), edited, present)
    if clashes:
        raise PreconditionFailed(
            f"{path} has changed where you edited it, so nothing was settled. Look at its diff again."
        )
    return merged


def _dropped_notes(
    item: Item, present: SyncedContent, wanted: SyncedContent, clashes: Sequence[Clash]
) -> str | None:
    """A whole text replaces everything, also a note that a task added after its author looked."""
    dropped = outline.notes_in(present.outline(item)) - outline.notes_in(wanted.outline(item))
    if count := len(dropped - {fingerprint(clash.ours) for clash in clashes}):
        return f"The text also removed or reworded {count:,} note(s) that were not in conflict. See History."
    return None


def _pull(session: SyncSession, item: Item) -> None:
    git, path = session.in_git(item), session.paths[item]
    with session.lease.transaction() as records:
        live = SyncedContent.of(item, records.live.lock(item))
        _refuse_markers(git, live, path)
        merged, clashes = session.merge(records, item, live, git)
        if clashes:
            problem = (
                f"{path} was changed in the same place here and in Git. Live memory is as it was. See the "
                "file's diff, and settle it by keeping a side or giving the text."
            )
            records.ledger.drop(item, "refused")
            records.ledger.put(item, "conflict", Version(path, session.tree.blob_id(item), problem=problem))
            session.report(FileResult(path, "conflict", problem))
            return
        changed = session.take(records, item, live, merged, "pull")
        session.settle(records, item, git, merged)
    if changed:
        session.report(FileResult(path, "pulled"))


def _overrule(session: SyncSession, item: Item, keep: str | None) -> None:
    """Let the next publish replace a refused file, without reading it."""
    path = session.paths[item]
    if keep != "live" or session.tree.obstacle(path):
        refusal = session.versions[item]["refused"].problem
        raise InvalidInput(
            f"{refusal} A refused file can only be corrected in Git, or replaced by keeping live."
        )
    with session.lease.transaction() as records:
        base = Version(path, session.tree.blob_id(item), UNREAD)
        records.ledger.put(item, "base", base, records.ledger.outline(item, "base"))
        records.ledger.drop(item, *UNTAKEN)
        records.audit(session.caller, "sync_resolve", path=path, keep=keep)


@contextmanager
def _refusing(session: SyncSession, item: Item) -> Iterator[None]:
    """Record and report a file that is rejected, so that the other files are still synced."""
    try:
        yield
    except (InvalidInput, LimitExceeded, Conflict) as error:
        path = session.paths[item]
        problem = str(error) if path in str(error) else f"{path}: {error}"
        with session.lease.transaction() as records:
            records.ledger.put(item, "refused", Version(path, session.tree.blob_id(item), problem=problem))
        session.report(FileResult(path, "refused", problem))


def _refuse_markers(incoming: SyncedContent, live: SyncedContent, what: str) -> None:
    """Reject merge conflict markers, unless live memory already has the same line."""
    text, known = incoming.text or "", set(_MARKER.findall(live.text or ""))
    for marker in _MARKER.finditer(text):
        if marker[0] not in known:
            raise InvalidInput(
                f"{what} has a merge marker on line {line_at(text, marker.start())}. Finish that merge, and "
                "remove its markers."
            )
