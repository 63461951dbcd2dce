"""One sync at a time across all replicas. The lease of a killed process runs out by itself."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from airflow_agent_memory.core.errors import AgentMemoryError, Conflict
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import audit, clock
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.service.callers import Caller, Method
from airflow_agent_memory.service.sync.live import Live
from airflow_agent_memory.store import database
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.sync import Ledger, SyncState

LEASE_SECONDS = 20
WAIT_SECONDS = 10
_RENEW_SECONDS = 4
_POLL_SECONDS = 0.2


def require_access(caller: Caller, method: Method) -> None:
    caller.require_person("sync memory with Git")
    caller.require(method, GLOBAL)


class Records:
    """Sync state and live memory on one connection, so that they change together or not at all."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.ledger = Ledger(connection)
        self.live = Live(connection)

    def audit(self, caller: Caller, action: str, **details: object) -> None:
        audit.record(self._connection, caller, action, GLOBAL, **details)


@contextmanager
def reading() -> Iterator[Records]:
    with database.reading() as connection:
        yield Records(connection)


class Lease:
    """A database lock with an expiry. Call ``take``, then sync inside ``with lease.held()``."""

    def __init__(self, caller: Caller, action: str) -> None:
        self._holder = secrets.token_hex(16)
        self.action = action
        self._begun = {"last_action": action, "last_user": caller.author.user, "last_ok": None}
        #: Whether the previous sync died without releasing the lease.
        self.follows_interruption = False
        #: What to record as the result, if ``held`` ends without an error.
        self.message = ""
        self.is_incomplete = False

    def take(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._try(None):
            if time.monotonic() > deadline:
                raise Conflict(
                    "Another sync is running, so this one did nothing. Try again when it has ended; if its "
                    f"process was killed, that is within {LEASE_SECONDS} seconds."
                )
            time.sleep(_POLL_SECONDS)

    def take_if_due(self, interval: timedelta) -> bool:
        """For unattended syncs: of all replicas, one gets the lease in each interval."""
        return self._try(interval)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Renew the lease during the ``with`` block, then release it and record the result."""
        failure = "The lease of Git sync could not be renewed."
        ok = False
        try:
            with repeating(
                "sync-lease", self._renew, every=_RENEW_SECONDS, failure=failure, delay=_RENEW_SECONDS
            ):
                yield
            ok = True
        except AgentMemoryError as error:
            self.message = str(error)
            raise
        except Exception:
            self.message = "The sync failed unexpectedly. The log of the process that ran it has the cause."
            raise
        finally:
            with suppress(AgentMemoryError), self.transaction() as records:
                records.ledger.update(
                    holder=None,
                    last_at=clock.now(),
                    last_ok=ok,
                    last_message=self.message,
                    last_incomplete=self.is_incomplete,
                )

    @contextmanager
    def transaction(self) -> Iterator[Records]:
        """A write transaction. It raises if the lease was lost, so a stalled sync overwrites nothing."""
        with database.writing() as connection:
            records = Records(connection)
            if records.ledger.lock().holder != self._holder:
                raise Conflict("This sync stalled, and another took over. Nothing was lost; try again.")
            yield records
            records.ledger.update(lease_until=clock.now() + timedelta(seconds=LEASE_SECONDS))

    def _try(self, interval: timedelta | None) -> bool:
        with reading() as records:
            if not _is_free(records.ledger.state(), interval):
                return False
        with database.writing() as connection:
            ledger, now = Ledger(connection), clock.now()
            state = ledger.lock()
            if not _is_free(state, interval):
                return False
            self.follows_interruption = state.holder is not None
            ledger.update(
                holder=self._holder,
                lease_until=now + timedelta(seconds=LEASE_SECONDS),
                unattended_at=now if interval else state.unattended_at,
                last_at=now,
                **self._begun,
            )
        return True

    def _renew(self, stop: threading.Event) -> None:
        with suppress(AgentMemoryError), self.transaction():
            pass  # Every transaction extends the lease.


def _is_free(state: SyncState, interval: timedelta | None) -> bool:
    now = clock.now()
    is_early = interval and state.unattended_at and now < state.unattended_at + interval
    return not is_early and not state.is_leased(now)
