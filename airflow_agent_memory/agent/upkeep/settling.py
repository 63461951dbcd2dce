"""One run of upkeep: reads findings, asks the model about each, and proposes what it answers."""

from __future__ import annotations

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_ai import Agent, AgentRunResult, NativeOutput, ToolOutput
from pydantic_ai.exceptions import UnexpectedModelBehavior
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RunUsage

from airflow_agent_memory.agent.upkeep.questions import (
    INSTRUCTIONS,
    ChoiceAnswer,
    MergeAnswer,
    NoteInFinding,
    question,
)
from airflow_agent_memory.core.errors import AgentMemoryError, Forbidden, InvalidInput
from airflow_agent_memory.core.health.details import invented_details, is_rewording, says_as_much
from airflow_agent_memory.core.prompt import count_tokens
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import text_key
from airflow_agent_memory.hooks.arguments import checked
from airflow_agent_memory.hooks.client import MemoryClient
from airflow_agent_memory.hooks.results import from_json
from airflow_agent_memory.hooks.tools import is_outage

log = logging.getLogger(__name__)

Answer = TypeVar("Answer", MergeAnswer, ChoiceAnswer)

_GROUP_SIZE = 5
_LONGEST_NOTE = 1000
_MOST_FINDINGS = 1000
# Enough for a model that reasons before it answers.
_MOST_OUTPUT_TOKENS = 4000


@dataclass
class UpkeepReport:
    """The operator's result. ``findings`` is the sum of the four counts after it."""

    findings: int = 0
    proposed: int = 0
    #: The model saw nothing to change, or the finding needs a person.
    left: int = 0
    #: The model's answer could not be used.
    unusable: int = 0
    #: The budget ended first.
    postponed: int = 0
    #: How many of the proposals drop a number, code or name.
    flagged: int = 0
    requests: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class _Group:
    scope: Scope
    is_conflict: bool
    #: Oldest first.
    notes: Sequence[NoteInFinding]

    @property
    def own(self) -> list[NoteInFinding]:
        return [note for note in self.notes if _scope_of(note) == self.scope]


class _OutOfBudget(Exception):
    pass


@dataclass
class Upkeep:
    """``run_agent`` is the operator's, so that a kill stops a request."""

    client: MemoryClient
    model: Model
    model_settings: ModelSettings
    run_agent: Callable[..., AgentRunResult[Any]]
    max_requests: int
    max_tokens: int

    def __post_init__(self) -> None:
        self._report = UpkeepReport()

    def run(self, scopes: Sequence[Scope]) -> UpkeepReport:
        report = self._report
        groups = [group for scope in scopes for group in self._groups(scope)]
        # In a fixed order, the findings that the model leaves alone would use up every run's budget.
        random.shuffle(groups)
        for group in groups:
            try:
                self._settle(group)
            except _OutOfBudget:
                break
            except (UnexpectedModelBehavior, AgentMemoryError) as error:
                if isinstance(error, AgentMemoryError) and (is_outage(error) or isinstance(error, Forbidden)):
                    raise
                report.unusable += 1
                log.warning("Memory: nothing was proposed for %s. %s", _named(group), error.args[0])
        report.postponed = report.findings - report.proposed - report.left - report.unusable
        return report

    def _groups(self, scope: Scope) -> list[_Group]:
        groups = []
        for kind in ("conflict", "duplicate"):
            params = {"kind": kind, "unproposed": True, "limit": _MOST_FINDINGS, **scope.query}
            answer = self.client.call("GET", *scope.path, "health", params=params)
            self._report.findings += answer["total_entries"]
            for finding in answer["findings"]:
                notes = _chosen(from_json(list[NoteInFinding], finding["notes"]), scope)
                if len(notes) > 1:
                    groups.append(_Group(scope, kind == "conflict", notes))
                else:
                    self._report.left += 1
        return groups

    def _settle(self, group: _Group) -> None:
        keep, text = (self._choose(group), None) if group.is_conflict else self._merge(group)
        going = [note for note in group.own if note is not keep]
        if keep is None or not going:
            self._report.left += 1
            log.info("Memory: left %s as they are.", _named(group))
            return
        seen = [{"id": note.id, "text": note.text} for note in (keep, *going)]
        body = {"notes": seen, "keep": keep.id, "text": text}
        scope = group.scope
        answer = self.client.call("POST", *scope.path, "health", "propose", params=scope.query, body=body)
        if answer["outcome"] == "rejected":
            self._report.left += 1
            log.info("Memory: left %s as they are, since a reviewer rejected that merge.", _named(group))
            return
        self._report.proposed += 1
        self._report.flagged += bool(answer["dropped"])
        flag = f" It drops {', '.join(answer['dropped'])}." if answer["dropped"] else ""
        log.info(
            "Memory: proposal %s merges %s: %.300r%s", answer["id"], _named(group), text or keep.text, flag
        )

    def _choose(self, group: _Group) -> NoteInFinding | None:
        answer = self._ask(group, ChoiceAnswer)
        if answer.all_can_be_true:
            return None
        if not 1 <= answer.current <= len(group.notes):
            raise InvalidInput(f"The model chose note {answer.current} of {len(group.notes)}.")
        return group.notes[answer.current - 1]

    def _merge(self, group: _Group) -> tuple[NoteInFinding | None, str | None]:
        """The note to keep, and its new wording if it needs one."""
        answer = self._ask(group, MergeAnswer)
        if not answer.same_subject:
            return None, None
        own = group.own
        texts = [note.text for note in own]
        for note in group.notes:
            # A wider scope's note cannot be reworded from here. It can stand for the rest if complete.
            if note not in own and says_as_much(note.text, texts):
                return note, None
        if len(own) == 1:
            return None, None
        text = checked(answer.merged, "The model's merge").strip()
        if invented := invented_details(texts, text):
            raise InvalidInput(f"The model's merge has {', '.join(invented)}, which none of the notes has.")
        if not is_rewording(text, texts) or len(text) > sum(len(one) + 1 for one in texts):
            raise InvalidInput("The model's merge has no word of its notes, or is longer than all of them.")
        same = [note for note in own if text_key(note.text) == text_key(text)]
        return (same[-1], None) if same else (own[-1], text)

    def _ask(self, group: _Group, answer_type: type[Answer]) -> Answer:
        """One request, never repeated."""
        report, prompt = self._report, question(group.notes, answer_type)
        # The answer may be as long as the question.
        needed = count_tokens(INSTRUCTIONS + prompt)
        room = self.max_tokens - report.tokens - needed
        if report.requests >= self.max_requests or room < needed:
            raise _OutOfBudget
        models = self.model.models if isinstance(self.model, FallbackModel) else [self.model]
        is_native = all(model.profile.get("supports_json_schema_output", False) for model in models)
        agent = Agent(
            self.model,
            output_type=NativeOutput(answer_type) if is_native else ToolOutput(answer_type),
            instructions=INSTRUCTIONS,
            name="agent_memory_upkeep",
            retries=0,
        )
        settings: ModelSettings = {"temperature": 0, "max_tokens": _MOST_OUTPUT_TOKENS, **self.model_settings}
        settings["max_tokens"] = min(settings["max_tokens"], room)
        usage = RunUsage()
        try:
            answer: Answer = self.run_agent(agent, prompt, model_settings=settings, usage=usage).output
        finally:
            report.requests += 1
            report.tokens += usage.total_tokens or needed  # Some servers report no usage.
        return answer


def _chosen(newest_first: Sequence[NoteInFinding], scope: Scope) -> list[NoteInFinding]:
    """
    The few notes of a finding to ask about, oldest first. Empty if the scope has none to give.

    A note that expires is often an exception to the others, and must not take their place.
    """
    fit = [note for note in newest_first if note.expires_at is None and len(note.text) <= _LONGEST_NOTE]
    own = [note for note in fit if _scope_of(note) == scope]
    wider = [note for note in fit if _scope_of(note) != scope][:1]
    chosen = [*own[: _GROUP_SIZE - len(wider)], *wider] if own else []
    return [note for note in reversed(fit) if note in chosen]


def _scope_of(note: NoteInFinding) -> Scope:
    return Scope(note.dag_id, note.key, note.shared)


def _named(group: _Group) -> str:
    return f"notes {', '.join(note.id for note in group.notes)} of {group.scope}"
