"""What is kept of a failure: its exception, the causes of that, and the end of a process's output."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

CAUSE = "Caused by: "
OUTPUT = "End of the output:"
#: Stands for the error of a kind that is known only by its signature. It is stored.
NO_TEXT = "(The text of this error did not reach memory. It is in the task's log.)"
MAX_REPORT_LENGTH = 10_000
_MAX_LINE_LENGTH = 1000

_MAX_EXCEPTIONS = 4
_MAX_CHAIN = 50
_MAX_READ = 20_000
# A secret that a cut divides is no longer recognised, so the text beside a cut is dropped too.
_BESIDE_A_CUT = 4000
_MESSAGE_LENGTH = 1500
_OUTPUT_LENGTH = 3000
_OUTPUT_LINES = 30

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_FRAME = re.compile(
    r'(\s*)(?:File "[^"]*", line \d|at [\w$.<>/]+ ?\(|\.\.\. \d+ (?:more|common frames)|\[Previous line rep)'
)
# An exception that says only that a process, a container or a pod ended badly.
_PROCESS_FAILED = re.compile(
    r"exit[ _]?(?:code|status)|return ?code|exited with|died with|returned a failure|container failed"
    r"|command failed|cannot execute:|^SystemExit",
    re.IGNORECASE | re.MULTILINE,
)
_POD_STATE = re.compile(r"'(?:exit_code': [1-9]\d*|reason': '(?!Completed|Pod|Containers)\w+')")
# What Airflow's operators log around the output of their process.
_CHATTER = re.compile(
    r"::(?:end)?group::|Task failed with exception|Task exited|Command exited with return code"
    r"|Tmp dir root|(?:Deleting|Skipping deleting) pod|Pod \S+ has phase"
)
_OUTPUT_STARTS = re.compile(r"Output:$|Running command:|Executing cmd:")
_CONTAINER = re.compile(r"\[base\] ")


def describe(error: BaseException | str | None, output: Sequence[str], mask: Callable[[str], str]) -> str:
    """
    At most ``MAX_REPORT_LENGTH`` characters, with the outermost exception first.

    :param output: The task's last log messages. They are used only if a process failed.
    :param mask: Hides secrets. It sees the text before that is shortened, which could cut one in two.
    """
    if isinstance(error, BaseException):
        chain = list(islice(_chain(error, set()), _MAX_CHAIN))
        # The outermost says what the task was doing, and the innermost why.
        kept = chain[:1] + chain[1:][1 - _MAX_EXCEPTIONS :]
        messages = [_message(one, mask) for one in kept]
    else:
        messages = [error or "The task failed with no exception."]
    parts = ["\n".join(_fit(lines_of(_masked_start(text, mask)), _MESSAGE_LENGTH)) for text in messages]
    report = f"\n{CAUSE}".join(dict.fromkeys(parts))
    if _PROCESS_FAILED.search(report):
        lines = lines_of(_masked_end("\n".join(_own_output(output)), mask))
        if tail := _fit(reversed(lines[-_OUTPUT_LINES:]), _OUTPUT_LENGTH):
            report += "\n".join(["", OUTPUT, *reversed(tail)])
    return report


def signature_key(ti_id: str) -> str:
    """Where in the task state store a try leaves its signature, in case its report does not arrive."""
    return f"agent_memory.failure.{ti_id}"


def lines_of(text: str) -> list[str]:
    """The lines that are not blank, without colours, control characters or stack frames."""
    lines: list[str] = []
    frame_indent = None
    for line in _COLOUR.sub("", text.encode(errors="replace").decode()).splitlines():
        line = _CONTROL.sub(" ", line).rstrip()[:_MAX_LINE_LENGTH]
        if frame := _FRAME.match(line):
            frame_indent = len(frame[1])
        elif line and (frame_indent is None or len(line) - len(line.lstrip()) <= frame_indent):
            frame_indent = None
            lines.append(line)
    return lines


def _chain(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) in seen:
        return
    seen.add(id(error))
    yield error
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for inner in (*members, *([] if cause is None else [cause])):
        yield from _chain(inner, seen)


def _masked_start(text: str, mask: Callable[[str], str]) -> str:
    return mask(text) if len(text) < _MAX_READ else mask(text[:_MAX_READ])[:-_BESIDE_A_CUT]


def _masked_end(text: str, mask: Callable[[str], str]) -> str:
    return mask(text) if len(text) < _MAX_READ else mask(text[-_MAX_READ:])[_BESIDE_A_CUT:]


def _message(error: BaseException, mask: Callable[[str], str]) -> str:
    try:
        text = str(error)
    except Exception:
        text = "(its message cannot be printed)"
    # Kubernetes' operator appends the whole pod, with its environment.
    text, _, pod = text.partition("remote_pod:")
    text += " ".join(dict.fromkeys(_POD_STATE.findall(pod)))
    # `subprocess.run(capture_output=True, check=True)` keeps the output out of the message and the log.
    captured = getattr(error, "stderr", None) or getattr(error, "output", None)
    if isinstance(captured, bytes):
        captured = captured[-4 * _MAX_READ :].decode(errors="replace")
    if isinstance(captured, str):
        text += "\n" + "\n".join(lines_of(_masked_end(captured, mask))[-5:])
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _own_output(messages: Sequence[str]) -> list[str]:
    start = max((place + 1 for place, one in enumerate(messages) if _OUTPUT_STARTS.match(one)), default=0)
    own = [one for one in messages[start:] if not _CHATTER.match(one)]
    return [_CONTAINER.sub("", one, count=1) for one in own if _CONTAINER.match(one)] or own


def _fit(lines: Iterable[str], length: int) -> list[str]:
    kept = []
    for line in lines:
        length -= len(line) + 1
        if length < 0:
            break
        kept.append(line)
    return kept
