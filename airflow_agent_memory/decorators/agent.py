"""``@task.memory_agent``: the operator, with its prompt made by a function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.ai.utils.validation import validate_prompt
from airflow.providers.common.compat.sdk import (
    SET_DURING_EXECUTION,
    DecoratedOperator,
    TaskDecorator,
    context_merge,
    determine_kwargs,
    task_decorator_factory,
)

from airflow_agent_memory.operators.agent import AgentOperator, declared_memory

if TYPE_CHECKING:
    from airflow.sdk import Context


class _MemoryAgentDecoratedOperator(DecoratedOperator, AgentOperator):
    template_fields: Sequence[str] = (*DecoratedOperator.template_fields, *AgentOperator.template_fields)
    custom_operator_name = "@task.memory_agent"

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            python_callable=python_callable,
            op_args=op_args,
            op_kwargs=op_kwargs,
            prompt=SET_DURING_EXECUTION,
            **kwargs,
        )

    def execute(self, context: Context) -> Any:
        with self._one_run(context) as context:
            context_merge(context, self.op_kwargs)
            kwargs = determine_kwargs(self.python_callable, self.op_args, context)
            # Unlike @task.agent, nothing is rendered again: by now the fields may hold the text of notes.
            request = self.python_callable(*self.op_args, **kwargs)
            if isinstance(request, list | tuple) and any(isinstance(item, Mapping) for item in request):
                self.messages = request
            else:
                validate_prompt(request, decorator_name=self.custom_operator_name)
                self.prompt = request
            return AgentOperator.execute(self, context)


def memory_agent_task(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> TaskDecorator:
    """
    Make an agent task of a function that returns the prompt, or a list of messages.

    What the function returns is used as it is, not rendered as a template.

    :param python_callable: The function.
    :param kwargs: Any argument of :class:`~airflow_agent_memory.AgentOperator`, such as ``memory=True``.
    """
    if "memory" in kwargs:
        kwargs["memory"] = declared_memory(kwargs["memory"])
    return task_decorator_factory(
        python_callable=python_callable, decorated_operator_class=_MemoryAgentDecoratedOperator, **kwargs
    )
