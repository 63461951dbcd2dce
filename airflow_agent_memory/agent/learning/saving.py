"""Saves lessons without duplicating notes, and proposes a reviewer's feedback if no lesson came of it."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Literal
from weakref import WeakKeyDictionary

from airflow.providers.common.ai.utils.hitl_review import XCOM_HUMAN_ACTION, HumanActionData

from airflow_agent_memory import settings
from airflow_agent_memory.agent.learning.lesson_request import DraftLesson
from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.core.lessons.checks import check
from airflow_agent_memory.core.lessons.lesson import Lesson
from airflow_agent_memory.core.lessons.passages import Unsupported
from airflow_agent_memory.core.lessons.quotes import Source, find_quote
from airflow_agent_memory.core.notes.note import MAX_QUOTE_LENGTH, Evidence
from airflow_agent_memory.hooks.masker import mask
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.results import Note
from airflow_agent_memory.hooks.task import RunningTask
from airflow_agent_memory.hooks.tools import is_outage

log = logging.getLogger(__name__)


#: How many of the closest notes a lesson is compared with.
OLD_NOTES = 3


_corrections_by_task: WeakKeyDictionary[RunningTask, Corrections] = WeakKeyDictionary()


class LessonSaver:
    """
    Saves the lessons of one learning request. Its calls block.

    :param direct_hook: Saves people's corrections, which ``write="on_success"`` must not hold back.
    :param old_notes: The notes that the model was shown, in the order of their numbers.
    """

    def __init__(
        self,
        run: MemoryRun,
        direct_hook: AgentMemoryHook,
        sources: Sequence[Source],
        old_notes: Sequence[Note],
    ) -> None:
        self._run, self._direct_hook, self._old_notes = run, direct_hook, old_notes
        # The person's words come first, in case the prompt has them too.
        self._sources = sorted(sources, key=lambda source: source.kind != "person")
        #: Whether memory now holds a lesson that quotes the reviewer.
        self.kept_feedback = False

    def save_all(self, drafts: Sequence[DraftLesson]) -> None:
        quoted: set[str] = set()
        for draft in drafts:
            try:
                lesson = self._check(draft)
                if not any(lesson.evidence.quote in earlier for earlier in quoted):
                    quoted.add(lesson.evidence.quote)
                    self._run.outcomes[self._save(lesson, draft)] += 1
                    self.kept_feedback |= lesson.evidence.source == "person"
            except Unsupported as reason:
                log.info("Memory: a lesson was dropped, because %s.", reason)
            except AgentMemoryError as error:
                if is_outage(error):
                    raise
                self._run.outcomes["refused"] += 1
                log.info("Memory: a lesson was refused. %s", error)

    def _save(self, lesson: Lesson, draft: DraftLesson) -> str:
        hook = self._direct_hook if lesson.evidence.source == "person" else self._run.hook
        review = self._run.options.write == "review"
        named = dict(enumerate(self._old_notes, 1)).get(draft.corrects or draft.forgets)
        if named and not lesson.touches(named.text):
            named = None
        # A quote that says what the note says is no reason to forget it.
        if named and not draft.corrects and not lesson.is_said_by(named.text):
            return hook._learn(None, named.id, lesson.evidence, review=review).outcome
        known = [*self._old_notes, *hook.recall(lesson.text, OLD_NOTES)]
        if any(lesson.is_said_by(note.text) for note in known):
            return "existing"
        old = next((note for note in known if lesson.updates(note.text)), named)
        scope: Literal["dag", "all_keys"] = "all_keys" if draft.all_keys else "dag"
        old_id = old.id if old else None
        return hook._learn(lesson.text, old_id, lesson.evidence, scope=scope, review=review).outcome

    def _check(self, draft: DraftLesson) -> Lesson:
        if not self._needs_review(draft):
            return check(draft.problem, draft.fix, draft.note, self._sources)
        # A repeated or rejected proposal is recognised by its text, so the model must not choose its words.
        about = find_quote(draft.problem, self._sources, least_terms=1)
        return check(about.text if about else draft.problem, draft.fix, "", self._sources)

    def _needs_review(self, draft: DraftLesson) -> bool:
        leaves_its_key = draft.all_keys and self._run.hook.key is not None
        options = self._run.options
        return (
            leaves_its_key or options.write == "review" or bool(options.dag_id) or settings.require_review()
        )


class Corrections:
    """The feedback on one try. Each piece starts a new run of the agent, with the feedback as its prompt."""

    def __init__(self, task: RunningTask, hook: AgentMemoryHook, request: str) -> None:
        #: The prompt of the first run, which says what the feedback is about.
        self.request = request
        #: The feedback already saved as a lesson or a proposal.
        self.kept: set[str] = set()
        self._instance = task.instance
        self._hook = hook
        task.at_end(self._keep_unanswered)

    @classmethod
    def of(
        cls, task: RunningTask | None, hook: AgentMemoryHook, prompt: str
    ) -> tuple[Corrections | None, bool]:
        """The task's instance (None without human review), and whether this prompt is feedback."""
        if task is None or not getattr(task.context["task"], "enable_hitl_review", False):
            return None, False
        if is_feedback := task in _corrections_by_task:
            return _corrections_by_task[task], is_feedback
        return _corrections_by_task.setdefault(task, cls(task, hook, prompt)), is_feedback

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
        """Propose feedback that no run learned from: it came on the last iteration, or the run was killed."""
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
