"""From live memory to Git."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded, Unavailable
from airflow_agent_memory.core.git_paths import Item
from airflow_agent_memory.core.notes import outline
from airflow_agent_memory.service import sync as service
from airflow_agent_memory.service.sync import Role, Version
from airflow_agent_memory.sync import message, pulling, tracking
from airflow_agent_memory.sync.content import Content, combine
from airflow_agent_memory.sync.draft import Draft
from airflow_agent_memory.sync.results import FileResult, name_some
from airflow_agent_memory.sync.session import Session

_ATTEMPTS = 5


@dataclass(frozen=True)
class _Offer:
    item: Item
    version: Version
    outline: str
    description: message.FileChange


def publish(session: Session, paths: Sequence[str] | None) -> None:
    """Pull first, so that the commit is on top of the remote and undoes nobody's change."""
    remote = session.clone.remote
    for _ in range(_ATTEMPTS):
        items = session.select(paths)
        pulling.pull(session, paths)
        if conflicts := sorted(session.paths[item] for item in session.having("conflict")):
            raise Conflict(
                f"Nothing was published, because a conflict stands in {name_some(conflicts)}. See its diff, "
                "and settle it by keeping a side or giving the text."
            )
        draft = Draft(session)
        offers = [
            offer for item in items if item in session.paths and (offer := _offer(session, draft, item))
        ]
        if not offers or _push(session, draft, offers):
            return
        session.fetch()
        tracking.catch_up(session)
    raise Unavailable(
        f"{remote.review_branch or remote.branch} moved {_ATTEMPTS} times while this was being published. "
        "Nothing was lost. Try again."
    )


def _offer(session: Session, draft: Draft, item: Item) -> _Offer | None:
    """Put the live file into the draft, if Git does not have it yet."""
    versions, path = session.versions[item], draft.path(item)
    role: Role = "sent" if "sent" in versions else "base"
    last = versions.get(role, Version(path))
    if "refused" in versions or last.stamp == session.stamps.get(item, ""):
        return None
    with service.reading() as records:
        stamp = records.live.stamp(item)
        live = Content.of(item, records.live.read(item))
        if live.digest == last.digest:
            return None
        before = session.recall(records, item, role, live)
        shape = live.outline(item)
        old, new = outline.notes_in(records.ledger.outline(item, role)), outline.notes_in(shape)
        edits = records.live.edits(item, new - old, old - new)
    try:
        current = before if last.digest == service.UNREAD else draft.current(item)
    except (InvalidInput, LimitExceeded) as error:
        session.report(FileResult(path, "refused", f"On the review branch, {error}"))
        return None
    if before.digest != current.digest:
        with service.reading() as records:
            before = session.recall(records, item, role, live, current)
    wanted, clashes = combine(item, before, live, current)
    if clashes:
        problem = (
            f"{path} was changed in the same place here and on the review branch, so it was not published. "
            "Merge the pull request and settle the conflict, or delete that branch."
        )
        session.report(FileResult(path, "refused", problem))
        return None
    draft.put(item, wanted.in_style_of(item, current))
    own = live.in_style_of(item, current)
    version = Version(path, None if own is None else session.clone.write(own), live.digest, stamp)
    verb = "Delete" if own is None else "Update" if last.digest else "Add"
    return _Offer(item, version, shape, message.FileChange(verb, path, edits))


def _push(session: Session, draft: Draft, offers: Sequence[_Offer]) -> bool:
    clone, review_branch = session.clone, session.clone.remote.review_branch
    publish_id = secrets.token_hex(16)
    text = message.compose([offer.description for offer in offers], session.caller.author, publish_id)
    commit = draft.commit(text)
    with session.lease.transaction() as records:
        for offer in offers:
            records.ledger.put(offer.item, "sending", offer.version, offer.outline)
        records.ledger.update(sending=publish_id)
    branch, expected = (
        (review_branch, session.review_tip) if review_branch else (clone.remote.branch, session.head)
    )
    if not clone.push(commit, branch, expected):
        return False

    session.reload()
    tracking.record_push(session, arrived=True)
    if review_branch:
        session.notices.append(
            f"Open or update a pull request from {review_branch} to {clone.remote.branch}."
        )
    else:
        tracking.record_merge(session, commit)
    with session.lease.transaction() as records:
        records.audit(session.caller, "sync_publish", commit=commit, branch=branch, files=len(offers))
    session.published = commit
    for offer in offers:
        session.report(FileResult(offer.version.path, "published"))
    return True
