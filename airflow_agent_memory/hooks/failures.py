"""The hook's methods for known failures, and for the proposals that triage makes."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.hooks import failure_tracking
from airflow_agent_memory.hooks.arguments import checked, checked_name
from airflow_agent_memory.hooks.failure_results import KnownFailure, PendingProposal
from airflow_agent_memory.hooks.results import Change, from_json

if TYPE_CHECKING:
    from airflow_agent_memory.hooks.client import MemoryClient


class FailureCalls:
    """Part of ``AgentMemoryHook``."""

    dag_id: str | None
    key: str | None

    if TYPE_CHECKING:

        @property
        def scope(self) -> Scope: ...

        def get_conn(self) -> MemoryClient: ...

    def known_failure(self) -> KnownFailure | None:
        """
        In a task's failure or retry callback, or its notifier: how often this error was seen, and its fix.

        It never raises, so that an alert always goes out. It returns None if
        ``[agent_memory] track_failures`` is off, if no try has failed in this process, or if memory does
        not answer within 2 seconds.
        """
        return failure_tracking.known_failure()

    def failures(
        self,
        *,
        unfixed: bool = False,
        unproposed: bool = False,
        new_since: datetime | str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[KnownFailure]:
        """
        The kinds of failure that the caller may read: those with no fix first, then by count.

        If the hook was given a ``dag_id``, only that DAG's. A task reads its own DAG's, or every DAG's if
        ``[agent_memory] triage_dags`` names its own.

        :param unfixed: Only those with no fix.
        :param unproposed: Only those with no proposed fix, whether it waits or was rejected. It also leaves
            out those whose error has not arrived yet.
        :param new_since: Only those first seen at this time or later.
        :param limit: Most kinds to return, up to 1,000.
        :param offset: How many to skip.
        """
        since = new_since.isoformat() if isinstance(new_since, datetime) else new_since
        params = {
            "unfixed": unfixed,
            "unproposed": unproposed,
            "new_since": since,
            "limit": limit,
            "offset": offset,
        }
        answer = self.get_conn().call("GET", *Scope(self.dag_id).path, "failures", params=params)
        return from_json(list[KnownFailure], answer["failures"])

    def save_fix(
        self, failure: KnownFailure | str, text: str, scope: str = "dag", *, review: bool = False
    ) -> Change:
        """
        Save a note, and tie it to a kind of failure. For another DAG's failure, it is a proposal.

        It is one from a hook with a ``key`` too, since every key is given a fix.

        :param failure: The kind, or the id of one of the hook's DAG.
        :param text: What to do when a task fails so.
        :param scope: Where to keep the note: the failing DAG's memory, ``global`` or ``shared:NAME``.
        :param review: Hold the fix as a proposal until someone approves it.
        """
        if isinstance(failure, KnownFailure):
            path = (*Scope(failure.dag_id).path, "failures", failure.id)
        else:
            path = (*self.scope.path, "failures", checked_name(failure, "The failure's id"))
        body = {"text": checked(text, "The fix"), "scope": scope, "review": review or self.key is not None}
        return from_json(Change, self.get_conn().call("POST", *path, "fix", body=body))

    def proposals(self, *, limit: int = 100, offset: int = 0) -> list[PendingProposal]:
        """
        The proposals about notes that wait for review and that the caller may read, oldest first.

        If the hook was given a ``dag_id`` or a ``key``, only those for that DAG or key. Of the proposals to
        global and shared memory, a task reads those of its own DAG.

        :param limit: Most proposals to return.
        :param offset: How many to skip.
        """
        key = None if self.key is None else checked_name(self.key, "The key")
        dag_id = self.dag_id if key is None else self.scope.dag_id
        params = {"dag_id": dag_id, "key": key, "limit": limit, "offset": offset}
        answer = self.get_conn().call("GET", "proposals", "readable", params=params)
        return from_json(list[PendingProposal], answer["proposals"])
