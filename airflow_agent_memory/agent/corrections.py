"""Keeps the feedback of common.ai's human review from being lost when no lesson comes of it."""

from __future__ import annotations

import logging
from weakref import WeakKeyDictionary

from airflow.providers.common.ai.utils.hitl_review import XCOM_HUMAN_ACTION, HumanActionData

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.core.notes.evidence import MAX_QUOTE_LENGTH, Evidence
from airflow_agent_memory.hooks.masker import mask
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import RunningTask

log = logging.getLogger(__name__)

_of_task: WeakKeyDictionary[RunningTask, Corrections] = WeakKeyDictionary()


class Corrections:
    """The feedback on one try. Each piece starts a new run of the agent, with the feedback as its prompt."""

    def __init__(self, task: RunningTask, hook: AgentMemoryHook, request: str) -> None:
        #: The prompt of the first run, which says what the feedback is about.
        self.request = request
        #: The feedback that is a lesson or a proposal by now.
        self.kept: set[str] = set()
        self._instance = task.instance
        self._hook = hook
        task.at_end(self._keep_unanswered)

    @classmethod
    def of(
        cls, task: RunningTask | None, hook: AgentMemoryHook, prompt: str
    ) -> tuple[Corrections | None, bool]:
        """Those of a task under human review, and whether this prompt is feedback."""
        if task is None or not getattr(task.context["task"], "enable_hitl_review", False):
            return None, False
        if is_feedback := task in _of_task:
            return _of_task[task], is_feedback
        return _of_task.setdefault(task, cls(task, hook, prompt)), is_feedback

    def propose(self, feedback: str) -> None:
        """Send the reviewer's words to review as they are, unless they are kept already."""
        if feedback in self.kept or not feedback.strip():
            return
        text, size = mask(feedback).strip(), settings.max_note_length()
        try:
            for start in range(0, len(text), size):
                piece = text[start : start + size]
                self._hook._learn(piece, None, Evidence("person", piece[:MAX_QUOTE_LENGTH]), review=True)
        except AgentMemoryError as error:
            log.warning("Memory: the reviewer's feedback could not be proposed. %s It was: %s", error, text)
        else:
            self.kept.add(feedback)

    def _keep_unanswered(self) -> None:
        """Feedback starts no run after the last iteration, and a kill can cut its run short."""
        instance = self._instance
        action = instance.xcom_pull(
            key=XCOM_HUMAN_ACTION, task_ids=instance.task_id, map_indexes=instance.map_index
        )
        if action is not None:
            read = (
                HumanActionData.model_validate_json
                if isinstance(action, str)
                else HumanActionData.model_validate
            )
            self.propose(read(action).feedback)
