"""Update the sync ledger after a fetch: detect rewritten history, and whether publishes were merged.

A publish is recorded before its push and found again by the id in its commit message. So a process that is
killed in between loses nothing, and a merge, a rebase and most squashes of a pull request look alike.
"""

from __future__ import annotations

from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded
from airflow_agent_memory.core.git_paths import ROOT, Item
from airflow_agent_memory.core.notes import markdown, outline
from airflow_agent_memory.core.text import fingerprint
from airflow_agent_memory.service.sync import UNTAKEN, Records, Role, Version
from airflow_agent_memory.sync.content import SyncedContent, combine
from airflow_agent_memory.sync.session import SyncSession
from airflow_agent_memory.sync.tree import Tree

_MAX_COMMITS = 20
_MAX_COMPARED = 300
_MIN_SIMILARITY = 0.5


def catch_up(session: SyncSession) -> None:
    state, clone = session.state, session.clone
    is_rewritten = state.head is not None and not clone.is_ancestor(state.head, session.head)
    if state.target != clone.remote.target or is_rewritten:
        _start_over(session)
    if sending := session.state.sending:
        record_push(session, arrived=_is_in_branch(session, sending) or _is_in_review(session, sending))
    if session.state.sent:
        _follow(session, session.state.sent)
        session.reload()
    _record_head(session)


def record_push(session: SyncSession, *, arrived: bool) -> None:
    with session.lease.transaction() as records:
        for item in session.having("sending"):
            _retire(session, records, item, "sent" if arrived else "sending")
            if arrived:
                records.ledger.promote(item, "sending", "sent")
        if arrived:
            records.ledger.update(sent=session.state.sending, merged_tip=None)
        records.ledger.update(sending=None)
    session.reload()


def record_merge(session: SyncSession, head: str | None, squashed_tip: str | None = None) -> None:
    """Record that everything published is in the branch, which makes it the new merge base."""
    with session.lease.transaction() as records:
        for item in session.having("sent"):
            _mark_merged(session, records, item)
        records.ledger.update(head=head, sent=None, merged_tip=squashed_tip)


def fork_point(session: SyncSession) -> str | None:
    """The commit since which the review branch has changes that the branch lacks."""
    clone, tip, merged = session.clone, session.review_tip, session.state.merged_tip
    if merged and clone.is_ancestor(merged, tip) and not clone.is_ancestor(merged, session.head):
        return merged
    return clone.fork(tip, session.head) if tip and session.head else None


def _record_head(session: SyncSession) -> None:
    """Record which files changed in Git: this sync may skip some, and ``status`` does not run git."""
    with session.lease.transaction() as records:
        for item, path in session.paths.items():
            is_recorded = "unpulled" in session.versions[item]
            if session.has_moved_in_git(item):
                if not is_recorded:
                    records.ledger.put(item, "unpulled", Version(path))
            elif is_recorded:
                records.ledger.drop(item, "unpulled")
        records.ledger.update(head=session.head)
    session.reload()


def _start_over(session: SyncSession) -> None:
    """Drop all merge bases. The next pull then only adds, and treats no missing note as deleted."""
    if session.versions:
        session.notices.append(
            "The repository, branch or folder changed, or history was rewritten, so sync started afresh."
        )
    with session.lease.transaction() as records:
        for item in list(session.versions):
            for role in ("base", "sending", "sent"):
                _retire(session, records, item, role)
            records.ledger.drop(item, *UNTAKEN)
        target = session.clone.remote.target
        records.ledger.update(target=target, head=session.head, sending=None, sent=None, merged_tip=None)
    session.reload()


def _follow(session: SyncSession, publish_id: str) -> None:
    is_open = _is_in_review(session, publish_id)
    if _is_in_branch(session, publish_id) or (is_open and _is_squashed(session)):
        # After a true merge, Git itself knows which commits of the review branch still wait.
        record_merge(session, session.head, session.review_tip if is_open else None)
        if session.clone.remote.review_branch:
            session.notices.append("The review branch was merged.")
    elif not is_open:
        with session.lease.transaction() as records:
            merged = [item for item in session.having("sent") if _shows_in_branch(session, records, item)]
            for item in session.having("sent"):
                if item in merged:
                    _mark_merged(session, records, item)
                else:
                    _retire(session, records, item, "sent")
            records.ledger.update(head=session.head, sent=None)
        session.notices.append(
            "The review branch is gone, and seems to have been squashed."
            if merged
            else "The review branch is gone without a merge. Publish its changes again, or discard them."
        )


def _is_in_branch(session: SyncSession, publish_id: str) -> bool:
    return bool(session.clone.commits(session.head, session.state.head, f"--grep={publish_id}"))


def _is_in_review(session: SyncSession, publish_id: str) -> bool:
    return bool(session.clone.commits(session.review_tip, session.head, f"--grep={publish_id}"))


def _is_squashed(session: SyncSession) -> bool:
    """Whether a new commit of the branch has every change that the review branch makes to memory."""
    clone = session.clone
    folder = f"{clone.remote.folder}{ROOT}"
    commits = clone.commits(session.head, session.state.head, "--", folder)[-_MAX_COMMITS:]
    if not commits:
        return False
    fork, review = Tree(clone, fork_point(session)), Tree(clone, session.review_tip)
    paths = fork.paths | review.paths
    changed = [item for item in paths if fork.blob_id(item) != review.blob_id(item)]

    def has_change(tree: Tree, item: Item) -> bool:
        if tree.blob_id(item) in (review.blob_id(item), fork.blob_id(item)):
            return tree.blob_id(item) == review.blob_id(item)
        try:
            was, now, wanted = (side.read(item, paths[item]) for side in (fork, tree, review))
        except (InvalidInput, LimitExceeded):
            return False
        return combine(item, was, now, wanted, "theirs")[0].digest == now.digest

    trees = (Tree(clone, commit) for commit in commits)
    return bool(changed) and any(all(has_change(tree, item) for item in changed) for tree in trees)


def _shows_in_branch(session: SyncSession, records: Records, item: Item) -> bool:
    """Whether the notes of a deleted review branch appear in the branch, which indicates a squash merge."""
    try:
        git = session.in_git(item)
    except (InvalidInput, LimitExceeded):
        return False
    if git.digest == session.versions[item]["sent"].digest:
        return True
    old = outline.notes_in(records.ledger.outline(item, "base"))
    sent = _notes(session.recall(records, item, "sent", SyncedContent.of(item, records.live.read(item)), git))
    now = _notes(git)
    added = sent.keys() - old
    # If only an earlier publish was merged, the notes of the last were not turned down.
    latest = added - set(records.ledger.outline(item, "seen").split()) or added
    if latest & now.keys():
        return True
    offered = [words for note_hash, words in sent.items() if note_hash in latest]
    # A new wording of an older note is no sign, however much it resembles an offered one.
    gone = [words for note_hash, words in sent.items() if note_hash in old and note_hash not in now]
    arrived = [words for note_hash, words in now.items() if note_hash not in old and note_hash not in added]
    return any(
        _MIN_SIMILARITY <= _similarity(words, offered) > _similarity(words, gone)
        for words in arrived[:_MAX_COMPARED]
    )


def _notes(content: SyncedContent) -> dict[str, set[str]]:
    """The words of each note, by its fingerprint."""
    notes = (block.text for block in markdown.split(content.text or "") if block.is_note)
    return {fingerprint(text): set(text.casefold().split()) for text in notes}


def _similarity(words: set[str], others: list[set[str]]) -> float:
    return max(
        (len(words & other) / (len(words | other) or 1) for other in others[:_MAX_COMPARED]), default=0
    )


def _mark_merged(session: SyncSession, records: Records, item: Item) -> None:
    records.ledger.promote(item, "sent", "base")
    records.ledger.drop(item, "seen")
    if not session.versions[item]["sent"].digest:
        records.ledger.drop(item, "base")


def _retire(session: SyncSession, records: Records, item: Item, role: Role) -> None:
    """Drop a version, but remember that its notes may be in Git."""
    ledger = records.ledger
    if notes := outline.notes_in(ledger.outline(item, role)):
        seen = " ".join(sorted(notes.union(ledger.outline(item, "seen").split())))
        ledger.put(item, "seen", Version(session.paths[item]), seen)
    ledger.drop(item, role)
