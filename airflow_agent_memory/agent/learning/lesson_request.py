"""
The request that asks a model for a run's lessons.

Its wording is measured by ``benchmarks/learning``. Small models copy well but can hardly answer with an empty
list, so a lesson first copies the problem, and then may say that there is no fix.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field
from pydantic_ai import Agent, NativeOutput, ToolOutput
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RunUsage, UsageLimits

from airflow_agent_memory.core.lessons.passages import without_closing_request
from airflow_agent_memory.core.lessons.quotes import Source, share_in

_MOST_LESSONS = 3
_NO_FIX = "none"

# Enough for a model that reasons before it answers.
_MOST_OUTPUT_TOKENS = 4000
# Enough to tell what a note is about. Shown its fix too, a small model copies that in place of the new one.
_LONGEST_OLD_NOTE = 100
_CLOSE = 0.25

# "Copy", not "quote": told to quote, a small model opens with quotation marks and loses its place.
_INSTRUCTIONS = """\
You copy two things from a record, word for word. "problem" is its error message, or else its topic. "fix" \
is the sentence that says what solved the problem, or that states a rule to follow from now on. If the \
record has no such sentence, "fix" is "none". Never copy from old notes. If the record overrules an old \
note, give its number in "corrects", or in "forgets" if nothing takes its place."""

# These follow the record. Local servers penalise repeating the last 64 tokens, so with a shorter text here a
# model avoids the end of the record, which is where the fix usually stands.
_ASK_FOR_FIX = """\
Read the whole record above, from its first line to its last. First copy its problem. Then look for the \
sentence which tells what somebody changed or ran to solve that problem, or which states a lasting rule, and \
copy that sentence as the fix. Keep every name and every value exactly as it is written in the record."""
_ASK_FOR_CORRECTION = """\
The reviewer's correction is the last part of the record above. As the problem, copy a few words of the \
record that name its topic. As the fix, copy the reviewer's sentence which says what is right, or what to \
do from now on. Keep every name and every value exactly as it is written in the record."""

# Each is a record, the old notes beside it, and the lesson.
_EXAMPLES: tuple[tuple[str, list[str], dict[str, object]], ...] = (
    (
        "Answer Initech, who wrote: Is the report ready? Always send it as a PDF.",
        [],
        {"problem": "Initech report", "fix": "Always send it as a PDF."},
    ),
    (
        "Sum up this run, in verse for once.\n06:00 INFO copied 412 files\n06:01 INFO done",
        [],
        {"problem": _NO_FIX, "fix": _NO_FIX},
    ),
    (
        "The DAG cache failed:\n11:02 ERROR redis.TimeoutError: no reply from host\nWhat should we do?",
        ["redis.TimeoutError: use port 6380."],
        {"problem": "redis.TimeoutError: no reply from host", "fix": _NO_FIX},
    ),
    (
        "The DAG clicks failed:\n09:14 ERROR kafka.CommitFailedError: group rebalanced\n"
        "A restart changed nothing. Lena set max_poll_records to 50, and it ran.\nWhat happened?",
        ["kafka.CommitFailedError: restart the task."],
        {
            "problem": "kafka.CommitFailedError: group rebalanced",
            "fix": "Lena set max_poll_records to 50, and it ran.",
            "corrects": 1,
        },
    ),
    (
        "Import stopped with exit code 3. It is a stale lock. Deleting import.lock cured it. Explain.",
        [],
        {"problem": "Import stopped with exit code 3.", "fix": "Deleting import.lock cured it."},
    ),
)

_LABELS = {"prompt": "", "tool": "A tool returned:\n", "person": "A reviewer corrected the answer:\n"}


class DraftLesson(BaseModel):
    problem: str = Field(description="The error message or the topic, copied from the record.")
    fix: str = Field(description='The fix that worked or the lasting rule, copied word for word, or "none".')
    note: str = Field(
        "", description="Only if the two quotes are unclear alone: one sentence made of the record's words."
    )
    corrects: int = Field(0, description="The number of an old note that this lesson replaces.")
    forgets: int = Field(0, description="The number of an old note that the quote only says to drop.")
    all_keys: bool = Field(False, description="True if the record says that it holds for every customer.")


class Drafts(BaseModel):
    """The lessons of the record."""

    # The limit is only told to the model, since an answer with one lesson too many is still of use.
    lessons: list[DraftLesson] = Field(json_schema_extra={"maxItems": _MOST_LESSONS})


@dataclass(frozen=True)
class LessonRequest:
    sources: Sequence[Source]
    old_notes: Sequence[str]

    async def send(self, model: Model, settings: ModelSettings, usage: RunUsage) -> list[DraftLesson]:
        """One request, never repeated. ``usage`` gets its tokens, also if the answer is of no use."""
        native = model.profile.get("supports_json_schema_output", False)
        agent = Agent(
            model,
            output_type=NativeOutput(Drafts) if native else ToolOutput(Drafts),
            instructions=_INSTRUCTIONS,
            name="agent_memory_learning",
            retries=0,
        )
        has_feedback = any(source.kind == "person" for source in self.sources)
        result = await agent.run(
            _question(self.sources, self.old_notes, _ASK_FOR_CORRECTION if has_feedback else _ASK_FOR_FIX),
            message_history=_examples(),
            model_settings={"temperature": 0, "max_tokens": _MOST_OUTPUT_TOKENS, **settings},
            usage=usage,
            usage_limits=UsageLimits(request_limit=1),
        )
        drafts = result.output.lessons
        return [draft for draft in drafts if draft.fix.strip().lower() not in ("", _NO_FIX)][:_MOST_LESSONS]


def _question(sources: Sequence[Source], old_notes: Sequence[str], ask: str) -> str:
    if ask != _ASK_FOR_CORRECTION:  # There, the request says what the correction is about.
        sources = [without_closing_request(one) if one.kind == "prompt" else one for one in sources]
    record = "\n\n".join(_LABELS[source.kind] + source.text for source in sources)
    record = record.replace("</record", "&lt;/record")
    question = f"<record>\n{record}\n</record>\n{ask}".rstrip()
    # A small model copies from whatever it is shown, so a note that the record cannot overrule is left out.
    close = [(number, note) for number, note in enumerate(old_notes, 1) if share_in(note, record) >= _CLOSE]
    if not close:
        return question
    listed = "".join(f"{number}. {' '.join(note.split())[:_LONGEST_OLD_NOTE]}\n" for number, note in close)
    return f"Old notes:\n{listed}{question}"


def _examples() -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    for record, old_notes, lesson in _EXAMPLES:
        messages.append(ModelRequest([UserPromptPart(_question([Source("prompt", record)], old_notes, ""))]))
        # With no spaces: under a repetition penalty, a small model garbles the start of each spaced value.
        answer = json.dumps({"lessons": [lesson]}, separators=(",", ":"))
        messages.append(ModelResponse([TextPart(answer)]))
    return messages
