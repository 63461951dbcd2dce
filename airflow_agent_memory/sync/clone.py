"""A bare clone that is only a cache. It has no work tree, so symlinks, hooks and filters have no effect."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from airflow.configuration import AIRFLOW_HOME

from airflow_agent_memory.core.errors import Conflict, Unavailable
from airflow_agent_memory.sync import git
from airflow_agent_memory.sync.remote import Remote

FILE_MODE = "100644"
_COMMITTER, _EMAIL = "Airflow agent memory", "agent-memory@airflow.invalid"
_MAX_OUTPUT = 600


class TreeEntry(NamedTuple):
    mode: str
    id: str


class Clone:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self._folder = _cache_folder() / f"{remote.target[:16]}.git"

    def fetch(self) -> tuple[str | None, str | None]:
        """The commits of the branch and the review branch, with None for one that does not exist."""
        with self._file_lock():
            for stale in self._folder.glob("refs/**/*.lock"):
                stale.unlink()
            if not self._succeeds("rev-parse", "--git-dir"):
                self._recreate()
            present = self._remote_branches()
            if present and self._fetch(present).returncode:
                self._recreate()  # The remote has just answered, so the fault may be the clone's.
                present = self._remote_branches()
                if present and (result := self._fetch(present)).returncode:
                    raise self._unreachable(result)
            head, review = (
                self._text("rev-parse", f"refs/fetched/{name}") if name in present else None
                for name in ("branch", "review")
            )
            return head, review

    def push(self, commit: str, branch: str, expected: str | None) -> bool:
        """Push without force. Returns False if the branch is no longer at ``expected``."""
        with self._file_lock():
            result = self._run_remote(
                "push", "--porcelain", "--no-verify", "origin", f"{commit}:refs/heads/{branch}"
            )
        if not result.returncode:
            return True
        if self.fetch()[branch != self.remote.branch] != expected:
            return False
        raise Conflict(
            f"{self.remote.url} rejected the push to {branch}, so nothing was published. Git said: "
            f"{self._diagnostics(result)} Check that these credentials may write there; for a protected "
            "branch, set [agent_memory] git_review_branch."
        )

    def has(self, object_id: str | None) -> bool:
        return object_id is not None and self._succeeds("cat-file", "-e", object_id)

    def size(self, blob: str) -> int:
        return int(self._text("cat-file", "-s", blob))

    def read(self, blob: str) -> bytes:
        return self._output("cat-file", "blob", blob)

    def write(self, data: bytes) -> str:
        return self._text("hash-object", "-w", "--no-filters", "--stdin", stdin=data)

    def entries(self, commit: str, path: str, *options: str) -> dict[str, TreeEntry]:
        rows = (row.split("\t", 1) for row in self._records("ls-tree", "-z", *options, commit, "--", path))
        return {name: TreeEntry(*fields.split()[::2]) for fields, name in rows}

    def changes(self, old: str | None, new: str) -> dict[str, TreeEntry | None]:
        """Each file that differs, as the new commit has it."""
        records = self._records("diff-tree", "-r", "-z", "--no-renames", old or self._text("mktree"), new)
        return {
            path: None if fields.endswith("D") else TreeEntry(*fields.split()[1:4:2])
            for fields, path in zip(records[::2], records[1::2], strict=True)
        }

    def is_ancestor(self, old: str, new: str | None) -> bool:
        return new is not None and self._succeeds("merge-base", "--is-ancestor", old, new)

    def fork(self, one: str, other: str) -> str | None:
        return git.run(self._folder, ["merge-base", one, other]).stdout.decode().strip() or None

    def commits(self, tip: str | None, since: str | None, *options: str) -> list[str]:
        """The commits after ``since`` up to ``tip``, newest first."""
        if tip is None:
            return []
        return self._text("rev-list", tip, *([f"^{since}"] if since else []), *options).split()

    def commit(
        self, start: str | None, changes: Mapping[str, TreeEntry | None], parents: Sequence[str], message: str
    ) -> str:
        """Commit the files of ``start`` with those changes. Its author is named in the message."""
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self._output("read-tree", start or "--empty", environment=index)
            nothing = TreeEntry("0", "0" * len(self._text("mktree")))
            rows = "".join(f"{' '.join(entry or nothing)}\t{path}\0" for path, entry in changes.items())
            stdin = rows.encode(errors="surrogateescape")
            self._output("update-index", "-z", "--index-info", stdin=stdin, environment=index)
            tree = self._text("write-tree", environment=index)
        identity = {
            f"GIT_{who}_{what}": value
            for who in ("AUTHOR", "COMMITTER")
            for what, value in (("NAME", _COMMITTER), ("EMAIL", _EMAIL))
        }
        options = [option for parent in parents for option in ("-p", parent)]
        return self._text("commit-tree", *options, tree, stdin=message.encode(), environment=identity)

    @contextmanager
    def _file_lock(self) -> Iterator[None]:
        # Showing a diff may fetch without the lease.
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _recreate(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._output("init", "--bare", "--template=")

    def _remote_branches(self) -> dict[str, str]:
        branches = {"branch": self.remote.branch, "review": self.remote.review_branch}
        refs = {name: f"refs/heads/{branch}" for name, branch in branches.items() if branch}
        result = self._run_remote("ls-remote", "origin", *refs.values())
        if result.returncode:
            raise self._unreachable(result)
        return {name: ref for name, ref in refs.items() if ref.encode() in result.stdout.split()}

    def _fetch(self, refs: Mapping[str, str]) -> CompletedProcess[bytes]:
        wanted = (f"+{ref}:refs/fetched/{name}" for name, ref in refs.items())
        return self._run_remote("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", *wanted)

    def _run_remote(self, *arguments: str) -> CompletedProcess[bytes]:
        with self.remote.access() as (environment, config):
            return git.run(self._folder, arguments, environment=environment, config=config)

    def _unreachable(self, result: CompletedProcess[bytes]) -> Unavailable:
        return Unavailable(
            f"{self.remote.url} could not be read. Git said: {self._diagnostics(result)} Nothing was lost. "
            "Check its address and credentials, and try again."
        )

    def _diagnostics(self, result: CompletedProcess[bytes]) -> str:
        refusals = re.findall(rb"\[(?:remote )?rejected\].*", result.stdout)
        printed = b" ".join((*refusals, result.stderr)).decode(errors="replace")
        words = re.sub(r"[\x00-\x1f\x7f]", " ", self.remote.mask(printed)).split()
        return f'"{" ".join(words)[:_MAX_OUTPUT]}".'

    def _succeeds(self, *arguments: str) -> bool:
        return not git.run(self._folder, arguments).returncode

    def _output(
        self, *arguments: str, stdin: bytes = b"", environment: Mapping[str, str] | None = None
    ) -> bytes:
        result = git.run(self._folder, arguments, stdin, environment)
        if result.returncode:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise Unavailable(
                f"`git {arguments[0]}` failed in the clone at {self._folder}. Git said: "
                f"{self._diagnostics(result)} The clone is only a cache, and was dropped. Try again."
            )
        return result.stdout

    def _text(self, *arguments: str, stdin: bytes = b"", environment: Mapping[str, str] | None = None) -> str:
        return self._output(*arguments, stdin=stdin, environment=environment).decode().strip()

    def _records(self, *arguments: str) -> list[str]:
        return self._output(*arguments).decode(errors="surrogateescape").split("\0")[:-1]


def _cache_folder() -> Path:
    folder = Path(AIRFLOW_HOME) / "agent_memory_git"
    # A container's file system may be read-only, and the command may be run as root beside the server.
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.stat().st_uid == os.geteuid() and os.access(folder, os.W_OK):
            return folder
    return Path(_temporary_folder().name)


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="agent-memory-git-")
