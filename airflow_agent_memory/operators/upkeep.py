"""The operator that has a model tidy memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from airflow.providers.common.ai.mixins.cancellable_run import CancellableAgentRunMixin
from airflow.sdk import BaseOperator

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.hooks.arguments import checked_name
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import as_task

if TYPE_CHECKING:
    from airflow.sdk import Context
    from pydantic_ai.settings import ModelSettings


class MemoryUpkeepOperator(CancellableAgentRunMixin, BaseOperator):
    """
    Have a model settle duplicate and conflicting notes. It changes nothing: each merge is one proposal.

    The result counts the ``findings``, and how many were ``proposed``, ``left``, ``unusable`` or
    ``postponed``. It also has the ``flagged`` proposals, and the ``requests`` and ``tokens`` that were used.

    :param dag_ids: The DAGs whose memory to tidy. Other DAGs than the task's need ``[agent_memory]
        triage_dags`` to name the task's DAG, or ``memory_conn_id``. Without this, ``shared`` and
        ``global_memory``, it is the task's own DAG. (templated)
    :param keys: Partitions of those DAGs to tidy, in place of their own notes. (templated)
    :param shared: Names of shared memories to tidy. (templated)
    :param global_memory: Whether to tidy global memory.
    :param llm_conn_id: Connection of the model. (templated)
    :param model_id: A model in place of the connection's. (templated)
    :param model_settings: pydantic-ai's settings for each request, such as ``timeout``.
    :param max_requests: Most model requests in one try. Each finding takes one. (templated)
    :param max_tokens: Most input and output tokens in one try. (templated)
    :param memory_conn_id: An ``agent_memory`` connection, to act as its user and not as the task. (templated)
    """

    template_fields: Sequence[str] = (
        *("dag_ids", "keys", "shared", "llm_conn_id", "model_id"),
        *("max_requests", "max_tokens", "memory_conn_id"),
    )

    def __init__(
        self,
        *,
        dag_ids: str | Sequence[str] | None = None,
        keys: str | Sequence[str] | None = None,
        shared: str | Sequence[str] | None = None,
        global_memory: bool = False,
        llm_conn_id: str = "pydanticai_default",
        model_id: str | None = None,
        model_settings: ModelSettings | None = None,
        max_requests: int | str = 20,
        max_tokens: int | str = 50_000,
        memory_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dag_ids = dag_ids
        self.keys = keys
        self.shared = shared
        self.global_memory = global_memory
        self.llm_conn_id = llm_conn_id
        self.model_id = model_id
        self.model_settings = model_settings
        self.max_requests = max_requests
        self.max_tokens = max_tokens
        self.memory_conn_id = memory_conn_id

    def execute(self, context: Context) -> dict[str, int]:
        from airflow_agent_memory.agent.upkeep.settling import Upkeep  # Parsing a DAG does not need it.

        budget = _count(self.max_requests, "max_requests"), _count(self.max_tokens, "max_tokens")
        with as_task(self, context):
            hook = AgentMemoryHook(conn_id=self.memory_conn_id)
            scopes = self._scopes(hook)
            model = PydanticAIHook.get_hook(
                self.llm_conn_id, hook_params={"model_id": self.model_id}
            ).get_conn()
            upkeep = Upkeep(hook.get_conn(), model, self.model_settings or {}, self.run_agent_sync, *budget)
            report = asdict(upkeep.run(scopes))
        self.log.info("Memory: upkeep ended: %s.", ", ".join(f"{n:,} {name}" for name, n in report.items()))
        return report

    def _scopes(self, hook: AgentMemoryHook) -> list[Scope]:
        names_none = self.dag_ids is None and self.shared is None and not self.global_memory
        uses_own = names_none or (self.dag_ids is None and self.keys is not None)
        dag_ids = [hook.scope.dag_id] if uses_own else _names(self.dag_ids, "dag_ids")
        keys = [None] if self.keys is None else _names(self.keys, "keys")
        scopes = [Scope(dag_id, key) for dag_id in dag_ids for key in keys]
        scopes += [Scope(shared=name) for name in _names(self.shared, "shared")]
        return [*scopes, GLOBAL] if self.global_memory else scopes


def _names(value: object, argument: str) -> list[str]:
    values = () if value is None else [value] if isinstance(value, str | int) else value
    if not isinstance(values, Sequence) or not all(isinstance(one, str | int) for one in values):
        raise InvalidInput(f"{argument} must be a name or a list of names, not {value!r:.80}.")
    return list(dict.fromkeys(checked_name(str(one), argument) for one in values))


def _count(value: object, argument: str) -> int:
    if not str(value).strip().isdecimal() or not int(str(value)):
        raise InvalidInput(f"{argument} must be a whole number above 0, not {value!r:.80}.")
    return int(str(value))
