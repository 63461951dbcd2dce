"""common.ai's agent operator, with memory and chat-style messages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow.providers.common.ai.operators.agent import AgentOperator as StockAgentOperator

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.options import MemoryOptions, check_declared, without_unset
from airflow_agent_memory.hooks.task import as_task, current_task
from airflow_agent_memory.operators.messages import check_messages, read_messages

if TYPE_CHECKING:
    from airflow.sdk import Context
    from airflow.sdk.definitions.mappedoperator import OperatorPartial
    from pydantic_ai import Agent, AgentRunResult
    from pydantic_ai.messages import ModelMessage

# What a run sets from the arguments.
_SET_FOR_A_RUN = ("prompt", "messages", "system_prompt", "agent_params", "capabilities", "_earlier_turns")


class AgentOperator(StockAgentOperator):
    """
    Run a pydantic-ai agent that remembers across runs.

    It takes every argument of :class:`airflow.providers.common.ai.operators.agent.AgentOperator`, and
    without ``memory`` behaves as that one does.

    :param prompt: The request. Give this or ``messages``. (templated)
    :param messages: A conversation, as dicts with a ``role`` (``system``, ``user`` or ``assistant``) and
        ``content``. It ends with the user message to answer. (templated)
    :param llm_conn_id: Connection of the model. (templated)
    :param memory: True, or a dict of these options. (templated)

        - ``enabled``: load memory and offer its tools. Default True.
        - ``learn``: after the run, draw lessons from it with one more model request. Default False.
        - ``learn_conn_id``: connection of the model for that request. Default the task's model.
        - ``tools``: False gives the model its notes but no memory tools. Default True.
        - ``write``: ``"direct"`` (default), ``"on_success"`` to hold changes until the task succeeds,
          ``"review"`` to hold them for approval, or ``"off"``.
        - ``budget``: most tokens of notes in the prompt. Default 2000.
        - ``filler``: False loads only pinned notes and those that match the prompt. Default True.
        - ``key``: a partition of the DAG's memory, such as a customer.
        - ``shared``: the names of shared memories to load and search too.
        - ``dag_id``: another DAG's notes, if ``[agent_memory] triage_dags`` names this one. Changes to
          them are proposals.
        - ``as_of``: read notes as they stood at this time, and change nothing.
        - ``agent``: a named agent, whose identity and workspace to use.
        - ``session``: a conversation of that agent to continue.
        - ``on_error``: ``"fail"`` (default), or ``"continue"`` without memory if it cannot be reached.
    """

    template_fields: Sequence[str] = (*StockAgentOperator.template_fields, "messages", "memory")

    def __init__(
        self,
        *,
        prompt: Any = None,
        messages: Sequence[Mapping[str, Any]] | Any = None,
        llm_conn_id: str = "pydanticai_default",
        memory: bool | Mapping[str, Any] | Any = None,
        **kwargs: Any,
    ) -> None:
        if (prompt is None) == (messages is None):
            raise InvalidInput("AgentOperator needs either prompt or messages, and not both.")
        if messages is not None:
            check_messages(messages)
        # A mapped task gets its default_args at run time, but None in them still means unset.
        is_default = memory is (kwargs.get("default_args") or {}).get("memory")
        memory = declared_memory(without_unset(memory) if is_default else memory)
        super().__init__(prompt=prompt, llm_conn_id=llm_conn_id, **kwargs)
        self.messages = messages
        self.memory = memory

    #: The messages before the prompt. Only the agent's first run gets them as history.
    _earlier_turns: Sequence[ModelMessage] = ()

    @classmethod
    def partial(cls, **kwargs: Any) -> OperatorPartial:
        """Also validates the options, since a mapped operator is built too late to report a typo."""
        if "memory" in kwargs:
            kwargs["memory"] = declared_memory(kwargs["memory"])
        if kwargs.get("messages") is not None:
            check_messages(kwargs["messages"])
        partial = super().partial(**kwargs)
        if "memory" not in kwargs and (dag := partial.kwargs.get("dag")):
            declared_memory(dag.default_args.get("memory"))
        return partial

    def execute(self, context: Context) -> Any:
        with self._one_run(context) as context:
            self._earlier_turns = self._apply_messages()
            self._attach_memory()
            return super().execute(context)

    def resume_after_tool_approval(self, context: Context, *args: Any, **kwargs: Any) -> Any:
        # This runs in a new process, and the saved transcript already holds the earlier turns.
        with self._one_run(context) as context:
            self._apply_messages()
            self._attach_memory()
            return super().resume_after_tool_approval(context, *args, **kwargs)

    def run_agent_sync(
        self, agent: Agent[Any, Any], user_prompt: Any, **run_kwargs: Any
    ) -> AgentRunResult[Any]:
        if self._earlier_turns:
            run_kwargs["message_history"] = [*run_kwargs.get("message_history", ()), *self._earlier_turns]
            self._earlier_turns = ()
        return super().run_agent_sync(agent, user_prompt, **run_kwargs)

    @contextmanager
    def _one_run(self, context: Context) -> Iterator[Context]:
        """Put the arguments back afterwards. A copy would not do, since ``on_kill`` is called on this one."""
        before = {name: getattr(self, name) for name in _SET_FOR_A_RUN}
        try:
            with as_task(self, context) as context:
                yield context
        finally:
            for name, value in before.items():
                setattr(self, name, value)

    def _apply_messages(self) -> Sequence[ModelMessage]:
        """Turn ``messages`` into the prompt and system prompt, and return the turns before the prompt."""
        if self.messages is None:
            return ()
        conversation = read_messages(self.messages)
        self.prompt = conversation.prompt
        self.system_prompt = "\n\n".join(filter(None, [self.system_prompt, *conversation.system]))
        return conversation.history

    def _attach_memory(self) -> None:
        options = MemoryOptions.parse(self.memory)
        if not options.enabled:
            return
        from airflow_agent_memory.agent.capability import AgentMemory  # Parsing a DAG does not need it.

        memory = AgentMemory.from_rendered(options)
        # New lists, since the task shares the old ones with the DAG, and so with other runs of dag.test().
        if (passed_through := self.agent_params.get("capabilities")) is not None:
            self.agent_params = {**self.agent_params, "capabilities": [*passed_through, memory]}
        else:
            self.capabilities = [*(self.capabilities or ()), memory]


def declared_memory(memory: Any) -> Any:
    """Check the ``memory`` argument, and return it as the operator keeps it."""
    if memory is None or isinstance(memory, bool):
        return memory
    # A mapped operator is built inside its task, from run-time values. There a key of None must fail.
    if current_task() is None:
        memory = without_unset(memory)
    check_declared(memory)
    return memory
