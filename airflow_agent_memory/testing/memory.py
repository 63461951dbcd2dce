"""``temporary_memory``: the real routes and store, in this process and on a throwaway database."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest import mock

import httpx

from airflow_agent_memory.api.app import in_process_transport
from airflow_agent_memory.core.errors import InvalidInput, NotConfigured
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.hooks import task as tasks
from airflow_agent_memory.hooks.client import MemoryClient
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.service.callers import Caller, Trusted
from airflow_agent_memory.testing.database import temporary_database
from airflow_agent_memory.testing.stand_in import StandInTask


@contextmanager
def temporary_memory(
    dag_id: str = "test_dag",
    notes: Iterable[str] | str = (),
    *,
    shared: Mapping[str, Iterable[str] | str] | None = None,
) -> Iterator[AgentMemoryHook]:
    """
    Inside the block, hooks, operators and ``dag.test()`` use an empty memory of their own.

    It needs no server, and neither reads nor changes the database that Airflow is configured with.

    :param dag_id: The DAG that gets ``notes``, and that a hook or operator with no DAG belongs to.
    :param notes: The notes to start with, or one Markdown document.
    :param shared: Shared memories to create, each with its notes. They admit every DAG.
    :return: A hook on that DAG's memory with an admin's rights, to arrange and check with.
    """
    shared = shared or {}
    if not isinstance(shared, Mapping):
        raise InvalidInput('shared must map each name to its notes, such as {"warehouse": []}.')
    memory = _TemporaryMemory(dag_id)
    # A task that an earlier test left as the running one would call the real server.
    with temporary_database(), mock.patch.multiple(tasks, _substitute=memory, _running=None):
        _fill(memory.user_client, Scope(dag_id), notes)
        for name, its_notes in shared.items():
            scope = Scope(shared=name)
            memory.user_client.call("PUT", *scope.path, "access", body={"admitted_dags": ["*"]})
            _fill(memory.user_client, scope, its_notes)
        yield AgentMemoryHook(dag_id=dag_id, shared=list(shared), client=memory.user_client)


def _fill(client: MemoryClient, scope: Scope, notes: Iterable[str] | str) -> None:
    if isinstance(notes, str):
        client.call("PUT", *scope.path, body={"content": notes})
        return
    for text in notes:
        client.call("POST", *scope.path, "notes", body={"text": text})


class _TemporaryMemory:
    """Implements ``hooks.task.Substitute``."""

    def __init__(self, dag_id: str) -> None:
        self.dag_id = dag_id
        self.user_client = MemoryClient.in_process(_Transport(self, Trusted("test")))
        self._transport = _Transport(self, None)
        self._tasks: dict[str, StandInTask] = {}
        self._lock = threading.Lock()

    def task_client(self, dag_id: str) -> MemoryClient:
        with self._lock:
            if dag_id not in self._tasks:
                self._tasks[dag_id] = StandInTask(self._transport, dag_id)
            return self._tasks[dag_id].client

    @contextmanager
    def running(self, operator: Any, context: Any) -> Iterator[Any]:
        task = StandInTask(self._transport, operator.dag_id if operator.has_dag() else self.dag_id, operator)
        given = dict(context or {})
        if "ti" in given:
            given.setdefault("task_instance", given["ti"])
        with mock.patch.object(tasks, "_running", task):
            try:
                yield {**task.context, "agent_memory": AgentMemoryHook(), **given}
            except BaseException:
                task.finish("failed")
                task.run_end_callbacks()
                tasks.drop_held(task)
                raise
            else:
                task.finish("success")
                tasks.apply_held(task)
            finally:
                task.close()


class _Transport(httpx.BaseTransport):
    """Refuses once its block has ended, when the same routes would reach the real database."""

    def __init__(self, memory: _TemporaryMemory, caller: Caller | None) -> None:
        self._memory = memory
        self._routes = in_process_transport(caller)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if tasks.substitute() is not self._memory:
            raise NotConfigured(
                "This hook belongs to a temporary_memory that has ended, or has another one inside it. "
                "Use the hook only in its own `with` block."
            )
        return self._routes.handle_request(request)
