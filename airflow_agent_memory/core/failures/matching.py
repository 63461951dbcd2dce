"""Whether a note is clearly about an error. A wrong fix in an alert is worse than none, so it is strict."""

from __future__ import annotations

import builtins
import errno
import re
from collections.abc import Iterable, Sequence

from airflow_agent_memory.core.failures.codes import codes_in
from airflow_agent_memory.core.failures.signature import ERROR_WORD, KeyLine
from airflow_agent_memory.core.failures.wording import steady_words
from airflow_agent_memory.core.search.tokens import STOP_WORDS, word_terms

_LEAST_COVERAGE = 0.75
_LEAST_PHRASE = 3
_LEAST_QUOTE = 4
_MAX_NOTE_LENGTH = 4000

_WORD = re.compile(r"\w+(?:-\w+)*")
_CLASS = re.compile(r"[\w.]+(?=:)")
# One word made of several, such as SlowDown, OOMKilled or channel_not_found, that names a problem.
_COMPOUND = re.compile(r".*(?:[a-z][A-Z]|[A-Z]{2}[a-z]|[A-Za-z]_[A-Za-z])")
_PROBLEM = re.compile(
    r"failed|denied|expired|no_?such|not_?found|exceeded|timed_?out|killed|invalid|mismatch|slow_?down|throttl"
    r"|refused|terminat|violation|unavailable|exhausted|insufficient|out_?of",
    re.IGNORECASE,
)
_QUOTED_NAME = re.compile(r"""(?<!\w)['"`]([A-Za-z_][\w.]*)['"`]""")
_STATUS = re.compile(r"(?<![\w.:-])[45]\d\d(?![\w:]|\.\d)")
# Classes that errors of any cause share.
_BROAD_CLASSES = {
    *dir(builtins),
    *"""
    AirflowException AirflowFailException CalledProcessError ClientError DatabaseError HTTPError ApiException
    OperationalError ProgrammingError InternalError InterfaceError RequestException DataError IntegrityError
    AccessDenied AccessDeniedException PermissionDenied NotFound NOT_FOUND PERMISSION_DENIED
    """.split(),  # noqa: SIM905
}


def _stem(word: str) -> str:
    """Empty for a stop word."""
    return "" if word.lower() in STOP_WORDS else next(iter(word_terms(word.lower())), "")


def _stems(words: Iterable[str]) -> list[str]:
    return list(filter(None, map(_stem, words)))


_ANY_FAILURE = frozenset(
    _stems(
        """
        error exception failed failure fatal task dag airflow bash command process pod returned non-zero exit
        code status occurred calling operation line cannot unable please try again errno http url client
        """.split()  # noqa: SIM905
    )
)


def is_specific(lines: Sequence[KeyLine]) -> bool:
    """Whether the error says enough that the same one in another task has the same fix."""
    return any(any(map(_is_unique, line.codes)) or len(set(_telling(line))) >= 2 for line in lines)


def strength(lines: Sequence[KeyLine], note: str) -> int:
    """How much evidence there is that the note is about the error. 0 unless it clearly is."""
    note = note[:_MAX_NOTE_LENGTH]
    written = _WORD.findall(note)
    sequence = [stem for stem in _stems(written) if stem not in _ANY_FAILURE]
    stems, spelled = set(sequence), {word.upper().lstrip("0") for word in written}
    codes = {code for line in lines for code in line.codes}
    named = {code for text in note.splitlines() for code in codes_in(text)} | set(_STATUS.findall(note))
    shared_codes = {code for code in codes if code in named or (_is_unique(code) and _bare(code) in spelled)}
    if codes and named and not shared_codes:
        return 0
    everything = {stem for line in lines for stem in _stems(_WORD.findall(line.text))} - _ANY_FAILURE
    common = len({stem for stem in everything & stems if not stem.isdigit()})
    if any(map(_is_unique, shared_codes)):
        return 100 + common
    if _names_something_else(lines, note, spelled):
        return 0
    if any(len(code) == 3 for code in shared_codes) and common >= 3:
        return common
    if not ERROR_WORD.search(note):
        lines = [line for line in lines if not _is_only_a_subject(line)]
    quotes = _runs([word.lower() for word in steady_words(note)], _LEAST_QUOTE)
    is_clear = any(_is_quoted(line, quotes) or _is_retold(line, sequence, spelled, common) for line in lines)
    return common if is_clear else 0


def _is_quoted(line: KeyLine, quotes: set[tuple[str, ...]]) -> bool:
    """Whether the note repeats several words of the line exactly, of which two say something."""
    shared = _runs([word.lower() for word in line.words], _LEAST_QUOTE) & quotes
    return any(len(set(_stems(quote)) - _ANY_FAILURE) >= 2 for quote in shared)


def _is_retold(line: KeyLine, sequence: list[str], spelled: set[str], common: int) -> bool:
    """Whether the note has the line's error name, nearly all its words, or a phrase of it."""
    named = [word for word in line.words if word.upper() in spelled and word not in _BROAD_CLASSES]
    if any(map(_names_a_problem, named)):
        return True
    if common >= 2 and any(word.endswith(("Error", "Exception")) and _COMPOUND.match(word) for word in named):
        return True
    telling = _telling(line)
    covered = set(telling) & set(sequence)
    if len(covered) >= _LEAST_PHRASE and len(covered) >= _LEAST_COVERAGE * len(set(telling)):
        return True
    # A message of one or two words must stand in the note as it is.
    length = min(len(telling), _LEAST_PHRASE)
    return common >= 2 and not _runs(telling, length).isdisjoint(_runs(sequence, length))


def _names_a_problem(word: str) -> bool:
    return word in errno.errorcode.values() or bool(_COMPOUND.match(word) and _PROBLEM.search(word))


def _is_only_a_subject(line: KeyLine) -> bool:
    """As in "Orders load failed". Not every note on that subject is about its failure."""
    if any(map(_names_a_problem, line.words)):
        return False
    ends = {word.lower() for word in (*line.words[:2], *line.words[-1:])}
    return "failed" in ends or len(_telling(line)) < _LEAST_PHRASE


def _telling(line: KeyLine) -> list[str]:
    """The stems of the message, without its class and the words that any failure has."""
    start = _CLASS.match(line.text)
    words = line.words[1:] if start and line.words[:1] == start[0].split(".")[-1:] else line.words
    return [stem for stem in _stems(words) if stem not in _ANY_FAILURE]


def _runs(words: list[str], length: int) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(length)), strict=False))


def _names_something_else(lines: Sequence[KeyLine], note: str, spelled: set[str]) -> bool:
    """``No module named 'a'`` is not answered by a note on ``No module named 'b'``."""
    ours = {
        name.rpartition(".")[2].upper()
        for line in lines
        for name in _QUOTED_NAME.findall(line.text)
        if name.rpartition(".")[2] in line.words
    }
    if not ours or ours & spelled:
        return False
    leads = {
        line.text[: name.start()].lower().split()[-1]
        for line in lines
        for name in _QUOTED_NAME.finditer(line.text)
        if line.text[: name.start()].strip()
    }
    return any(
        note[: name.start()].lower().rstrip().endswith((*leads,)) for name in _QUOTED_NAME.finditer(note)
    )


def _is_unique(code: str) -> bool:
    """Exit codes, errnos and HTTP statuses have many causes. ``ORA-01555`` and MySQL's 1205 have one."""
    return len(code.lstrip("-")) > 3


def _bare(code: str) -> str:
    return code.lstrip("-0")
