"""The task that this process is running: how it authenticates, and what becomes of its held changes."""

from __future__ import annotations

import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, cast

from airflow.sdk import get_current_context
from airflow.sdk.log import mask_secret

from airflow_agent_memory import settings, version_compat
from airflow_agent_memory.core import proof
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured, Unavailable
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.hooks.log_masking import mask_at_source
from airflow_agent_memory.hooks.replay_state import ROUTE, ReplayState, StateOnServer

if TYPE_CHECKING:
    import httpx

    from airflow_agent_memory.hooks.client import MemoryClient
    from airflow_agent_memory.hooks.loopback import LoopbackServer

log = logging.getLogger(__name__)


class RunningTask:
    """One try of a task instance, from the rendering of its templates to the end of its callbacks."""

    #: Set by the listener. Under ``dag.test()`` there is no API server, so requests go through this.
    dag_test_transport: ClassVar[Callable[[], httpx.BaseTransport] | None] = None

    def __init__(self, context: Any) -> None:
        self.context = context
        self.instance = context["ti"]
        self._proof_lock = threading.Lock()
        self._authorization: str | None = None
        #: The ids of the holds, whose changes are applied only if the task succeeds.
        self.holds: set[str] = set()
        self._end_callbacks: list[Callable[[], None]] = []
        self._loopback: LoopbackServer | None = None

    def at_end(self, callback: Callable[[], None]) -> None:
        """Call this once if the try fails, after the task's own callbacks. Its errors are only logged."""
        self._end_callbacks.append(callback)

    def run_end_callbacks(self) -> None:
        while self._end_callbacks:
            try:
                self._end_callbacks.pop(0)()
            except Exception:
                log.exception("Memory: the work that follows a failed task could not be finished.")

    @cached_property
    def client(self) -> MemoryClient:
        return self._new_client(self.prove)

    @cached_property
    def transport(self) -> httpx.BaseTransport | None:
        """What carries the requests if there is no API server."""
        if not _is_dag_test():
            return None
        if RunningTask.dag_test_transport is None:
            raise NotConfigured("dag.test() needs the agent_memory plugin. Check `airflow plugins`.")
        return RunningTask.dag_test_transport()

    def scope_url(self) -> str:
        """Where another process reaches the memory of this task's DAG."""
        from airflow_agent_memory.hooks.client import base_url, route_url, task_url

        if self.transport is None:
            base = base_url(task_url(), str(settings.api_url))
        else:
            from airflow_agent_memory.hooks.loopback import LoopbackServer

            self._loopback = self._loopback or LoopbackServer(self.transport)
            base = self._loopback.url
        return route_url(base, *Scope(self.instance.dag_id).path)

    def token(self) -> str:
        """A bearer token with this try's rights. From now on, logs and rendered fields mask it."""
        token = proof.bearer_token(self.prove())
        mask_secret(token)
        mask_at_source()
        return token

    def close(self) -> None:
        if self._loopback is not None:
            self._loopback.close()
            self._loopback = None

    @cached_property
    def replay_state(self) -> ReplayState:
        """Outlives this process: a retry, or the same try after a deferral, reads what was set."""
        if version_compat.HAS_TASK_STATE_STORE:
            return cast(ReplayState, self.context["task_state_store"])
        return StateOnServer(lambda: self.client)

    def prove(self) -> str:
        """The Authorization header of this try. The first call publishes its proof."""
        with self._proof_lock:
            if self._authorization is None:
                self._authorization = self._store_proof()
            return self._authorization

    def _store_proof(self) -> str:
        if self.instance.state == "up_for_retry":
            raise NotConfigured(
                "This try ended before it could prove who it is, so its on_retry_callback cannot use memory "
                "as the task. Give AgentMemoryHook a conn_id to act as a user."
            )
        ti_id, secret = str(self.instance.id), secrets.token_urlsafe()
        authorization = proof.authorization(ti_id, secret)

        def enrol() -> None:
            self._new_client(lambda: authorization).call("GET", ROUTE)  # Any call would do.

        try:
            version_compat.publish_proof(self.context, proof.state_key(ti_id, secret), enrol)
        except AgentMemoryError:
            raise
        except Exception as error:
            raise Unavailable(
                f"The task could not prove who it is, because Airflow refused a write to its state: {error}. "
                "Check the API server's log."
            ) from error
        return authorization

    def _new_client(self, authorization: Callable[[], str]) -> MemoryClient:
        from airflow_agent_memory.hooks.client import MemoryClient, task_url

        def sign(request: httpx.Request) -> httpx.Request:
            request.headers["Authorization"] = authorization()
            return request

        if self.transport is None:
            return MemoryClient(task_url(), auth=sign)
        return MemoryClient.in_process(self.transport, auth=sign)


class Substitute(Protocol):
    """What ``testing.temporary_memory`` puts in place of the server, and of a task where none is running."""

    dag_id: str
    #: Serves the hooks that have a connection.
    user_client: MemoryClient

    def task_client(self, dag_id: str) -> MemoryClient:
        """A client with the rights of a task of that DAG."""

    def running(self, operator: Any, context: Any) -> AbstractContextManager[Any]:
        """Make the operator the running task, and give ``context`` what it lacks."""


_running: RunningTask | None = None
_substitute: Substitute | None = None
_lock = threading.Lock()


def substitute() -> Substitute | None:
    return _substitute


def as_task(operator: Any, context: Any) -> AbstractContextManager[Any]:
    """Gives the context to execute with. It differs only when a test calls ``execute()`` itself."""
    if _substitute is None or current_task() is not None:
        return nullcontext(context)
    return _substitute.running(operator, context)


def current_task() -> RunningTask | None:
    """
    The running task, or None in any other process.

    Only the task runner makes a context current. The DAG processor builds one for its callbacks too, but
    does not, and a write to the task state store from there would never be answered.
    """
    global _running
    if _substitute is not None and not _is_dag_test():
        return _running  # A context that a test made current must not lead to the real server.
    try:
        context = get_current_context()
    except RuntimeError:
        return _running  # A callback after the task's body, or no task at all.
    with _lock:
        if _running is None or _running.instance is not context["ti"]:
            _running = RunningTask(context)
        return _running


def end_task() -> None:
    global _running
    if _running is not None:
        _running.close()
    _running = None


def _is_dag_test() -> bool:
    from airflow.sdk.execution_time import supervisor, task_runner

    return isinstance(getattr(task_runner, "SUPERVISOR_COMMS", None), supervisor.InProcessSupervisorComms)


def apply_held(task: RunningTask) -> None:
    """Apply the held changes. The task has succeeded already, so an error is only logged."""
    if not task.holds:
        return
    try:
        answer = task.client.call("POST", "held", "apply", body={"holds": sorted(task.holds)})
    except Exception as error:
        log.error("Memory: the task succeeded, but its held changes could not be applied. %s", error)
        return
    log.info(
        "Memory: the task succeeded, so %d held change(s) were applied and %d sent to review.",
        answer["applied"],
        answer["proposed"],
    )
    for remark in answer["remarks"]:
        log.warning("Memory: %s", remark)


def drop_held(task: RunningTask) -> None:
    """Drop the held changes, unless a retry follows: a durable retry replays its calls without resending."""
    if not task.holds:
        return
    keep = sorted(task.holds) if task.instance.state == "up_for_retry" else []
    try:
        task.client.call("POST", "held", "drop", body={"keep": keep})
    except Exception as error:
        log.warning("Memory: held changes stay unapplied until a later try or `clean` drops them. %s", error)
    else:
        log.info("Memory: the task did not succeed, so none of its held changes were applied.")
