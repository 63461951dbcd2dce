"""
Memory's share of an API server process, so that no amount of memory work can take what Airflow needs.

Work states what it needs as *claims*, and starts when all of them fit. Until then it waits in a bounded
queue, as a coroutine: with no thread and no connection.
"""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import metrics
from airflow_agent_memory.settings import MB
from airflow_agent_memory.store import database
from airflow_agent_memory.store.database import time_limited as time_limited

T = TypeVar("T")

THREADS = database.MAX_CONNECTIONS
MAX_WAITING = 512
#: For one DAG, agent or other subject, so that its crowd leaves the queue open to the rest.
MAX_WAITING_ALIKE = 128
#: Less than the hook's default ``request_timeout``, so that a task hears why it was not served.
MAX_WAIT_SECONDS = 25.0
_BODY_BYTES = 64 * MB


@dataclass(frozen=True)
class Claim:
    """A need for ``amount`` of something, of which all running work together may have ``limit``."""

    name: Hashable
    limit: int
    amount: int = 1


#: The first claim names the subject, whose waiters count towards ``MAX_WAITING_ALIKE``.
Claims = Sequence[Claim]

_THREAD = Claim("threads", THREADS)
# One thread is kept for loads and for identifying callers, and two from all writers, which may meet a lock.
_NOT_A_LOAD = Claim("not loads", THREADS - 1)
_WRITE = Claim("writes", THREADS - 2)

#: For work that may take seconds. More at once would not finish sooner, and would slow Airflow's threads.
SLOW = Claim("slow", 2)
#: For identifying a caller or checking a permission.
CHECKING: Claims = (Claim("checks", 2), _THREAD)


def loading(owner: Hashable) -> Claims:
    """For building a prompt from the memory of a DAG or an agent."""
    return Claim(("loads", owner), 2), _THREAD


def reading(owner: Hashable) -> Claims:
    return Claim(("reads", owner), 2), _NOT_A_LOAD, _THREAD


def writing(owner: Hashable, part: Hashable) -> Claims:
    """Writers to one ``part`` (a scope or a file) take turns here, so at most one waits for its lock."""
    return Claim(("writes", owner), 2), _sole_writer(owner, part), _WRITE, _NOT_A_LOAD, _THREAD


def owner_of(scope: Scope) -> Hashable:
    """The subject that requests for this scope queue under."""
    return ("shared", scope.shared) if scope.shared else scope.dag_id


def take_turn_at(scopes: Iterable[Scope]) -> None:
    """
    Join the writers of scopes that the request did not name, such as the global memory of a corrected note.

    If one is taken, the work goes back into the queue and is run again, so it must have changed nothing yet.
    """
    if ticket := _running.get():
        wanted = (_sole_writer(owner_of(scope), scope.key) for scope in set(scopes))
        more = [claim for claim in wanted if claim not in ticket.claims]
        if more and not _queue.extend(ticket, more):
            raise _MustWait([*ticket.claims, *more])


def large_body(size: int) -> Claims:
    """The largest bodies go one at a time, and leave room for moderate ones."""
    return (Claim("bodies", _BODY_BYTES, min(size, _BODY_BYTES * 3 // 4)),)


async def run(claims: Claims, work: Callable[[], T]) -> T:
    """Call ``work`` in one of memory's own threads, once its claims fit."""
    joined = time.monotonic()
    while True:
        try:
            async with admitted(claims, waited=time.monotonic() - joined) as ticket:
                context = contextvars.copy_context()
                return await asyncio.wrap_future(_threads().submit(context.run, _call, work, ticket))
        except _MustWait as wait:
            claims = wait.claims


@asynccontextmanager
async def admitted(claims: Claims, waited: float = 0) -> AsyncIterator[_Ticket]:
    """Hold the claims for the block. Raises ``Unavailable`` if the queue is full or the wait too long."""
    ticket = _queue.join(claims)
    try:
        if ticket.turn:
            try:
                async with asyncio.timeout(MAX_WAIT_SECONDS - waited):
                    await asyncio.wrap_future(ticket.turn)
            except TimeoutError:
                raise _busy() from None
        yield ticket
    finally:
        _queue.leave(ticket)


@dataclass(eq=False)
class _Ticket:
    claims: Claims
    #: Only for one that had to wait. It is done once the claims are taken.
    turn: Future[None] | None = None
    has_left: bool = False


class _MustWait(Exception):
    def __init__(self, claims: Claims) -> None:
        self.claims = claims


class _Queue:
    """First come, first served, among those whose claims fit. Several event loops share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._used: dict[Hashable, int] = {}
        self.waiting: list[_Ticket] = []

    def join(self, claims: Claims) -> _Ticket:
        ticket = _Ticket(claims)
        with self._lock:
            if self._take(claims):
                return ticket
            alike = sum(other.claims[0].name == claims[0].name for other in self.waiting)
            if len(self.waiting) < MAX_WAITING and alike < MAX_WAITING_ALIKE:
                ticket.turn = Future()
                ticket.turn.set_running_or_notify_cancel()  # So that a waiter who gives up cannot cancel it.
                self.waiting.append(ticket)
                return ticket
        raise _busy()

    def extend(self, ticket: _Ticket, more: Claims) -> bool:
        """Give running work more claims, if they fit now."""
        with self._lock:
            # A cancelled request leaves while its thread still runs, and nobody would release these.
            if ticket.has_left or not self._take(more):
                return False
            ticket.claims = [*ticket.claims, *more]
            return True

    def leave(self, ticket: _Ticket) -> None:
        with self._lock:
            ticket.has_left = True
            if ticket.turn and not ticket.turn.done():
                self.waiting.remove(ticket)
                return
            for claim in ticket.claims:
                if rest := self._used.pop(claim.name, 0) - claim.amount:
                    self._used[claim.name] = rest
            self.waiting = [other for other in self.waiting if not self._start(other)]

    def _start(self, ticket: _Ticket) -> bool:
        assert ticket.turn is not None
        if fits := self._take(ticket.claims):
            ticket.turn.set_result(None)
        return fits

    def _take(self, claims: Claims) -> bool:
        for claim in claims:
            if self._used.get(claim.name, 0) + claim.amount > claim.limit:
                return False
        for claim in claims:
            self._used[claim.name] = self._used.get(claim.name, 0) + claim.amount
        return True


_queue = _Queue()
_running = contextvars.ContextVar[_Ticket | None]("agent_memory_ticket", default=None)


def _sole_writer(owner: Hashable, part: Hashable) -> Claim:
    return Claim(("writes", owner, part), 1)


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "agent-memory")


# A forked process has none of its parent's threads.
os.register_at_fork(after_in_child=_threads.cache_clear)


def _call(work: Callable[[], T], ticket: _Ticket) -> T:
    _running.set(ticket)
    try:
        with time_limited():
            return work()
    finally:
        database.close_airflow_session()


def _busy() -> Unavailable:
    metrics.count("busy")
    return Unavailable("Memory is busy with other requests, and nothing was changed. Try again.")
