"""Turns a model's draft lessons into changes, so that a lesson drawn again and again stays one note."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Literal

from airflow_agent_memory import settings
from airflow_agent_memory.agent.lesson_request import DraftLesson
from airflow_agent_memory.agent.run import MemoryRun, is_outage
from airflow_agent_memory.core import lessons
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.core.lessons import Lesson, Source
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.results import Note

log = logging.getLogger(__name__)

#: How many of the closest notes a lesson is compared with.
OLD_NOTES = 3
_PAGE_SIZE, _MOST_PROPOSALS = 100, 1000


class LessonSaver:
    """
    Saves the lessons of one learning request. Its calls block.

    :param direct_hook: Saves people's corrections, which ``write="on_success"`` must not hold back.
    :param old_notes: Those that the model was shown, in the order of their numbers.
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
                # A rejection is remembered by its text, so a proposal must not depend on the model's wording.
                wording = "" if self._needs_review(draft) else draft.note
                lesson = lessons.check(draft.problem, draft.fix, wording, self._sources)
                if lesson.evidence.quote not in quoted:
                    quoted.add(lesson.evidence.quote)
                    self._run.outcomes[self._save(lesson, draft)] += 1
                    self.kept_feedback |= lesson.evidence.source == "person"
            except lessons.Unsupported as reason:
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
        old = named or next((note for note in known if lesson.updates(note.text)), None)
        scope: Literal["dag", "all_keys"] = "all_keys" if draft.all_keys else "dag"
        waiting = _proposed_texts(hook, hook._scope(scope)) if self._needs_review(draft) else []
        # Sent in the words of the proposal that already waits, it counts as a repeat of that one.
        text = next((text for text in waiting if lesson.is_said_by(text)), lesson.text)
        return hook._learn(text, old.id if old else None, lesson.evidence, scope=scope, review=review).outcome

    def _needs_review(self, draft: DraftLesson) -> bool:
        leaves_its_key = draft.all_keys and self._run.hook.key is not None
        return leaves_its_key or self._run.options.write == "review" or settings.require_review()


def _proposed_texts(hook: AgentMemoryHook, scope: Scope) -> list[str]:
    """The notes that wait for review in that scope."""
    texts: list[str] = []
    for offset in range(0, _MOST_PROPOSALS, _PAGE_SIZE):
        params = {"dag_id": scope.dag_id, "limit": _PAGE_SIZE, "offset": offset}
        page = hook.get_conn().call("GET", "proposals", params=params)["proposals"]
        texts += (
            one["text"]
            for one in page
            if one["action"] in ("add", "replace") and Scope(one["dag_id"], one["key"]) == scope
        )
        if len(page) < _PAGE_SIZE:
            break
    return texts
