"""Whether a note is clearly about an error. A wrong fix in an alert costs more than none, so this is strict."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterable, Sequence

from airflow_agent_memory.core.failures.codes import codes_in
from airflow_agent_memory.core.failures.signature import KeyLine
from airflow_agent_memory.core.search.tokens import STOP_WORDS, word_terms

_LEAST_COVERAGE = 0.75
_LEAST_PHRASE = 3
_MAX_NOTE_LENGTH = 4000

_WORD = re.compile(r"\w+(?:-\w+)*")
_CLASS = re.compile(r"[\w.]+(?=:)")
# SlowDown, OOMKilled, CERTIFICATE_VERIFY_FAILED and ECONNRESET.
_ERROR_NAME = re.compile(r"[A-Z]+[a-z]+[A-Z][a-z]\w+|[A-Z]{3,}[a-z]{3,}|[A-Z]+_[A-Z_]+|E[A-Z]{5,}")
_QUOTED_NAME = re.compile(r"""(?<!\w)['"`]([A-Za-z_][\w.]*)['"`]""")
_STATUS = re.compile(r"(?<![\w.:-])[45]\d\d(?![\w:]|\.\d)")
# Classes that errors of any cause share.
_BROAD_CLASSES = {
    *dir(builtins),
    *"""
    AirflowException AirflowFailException CalledProcessError ClientError DatabaseError HTTPError ApiException
    OperationalError ProgrammingError InternalError InterfaceError RequestException DataError IntegrityError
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
    return common if any(_is_retold(line, sequence, spelled, common) for line in lines) else 0


def _is_retold(line: KeyLine, sequence: list[str], spelled: set[str], common: int) -> bool:
    """Whether the note has the line's error name, nearly all its words, or a phrase of it."""
    names = {word for word in line.words if _ERROR_NAME.fullmatch(word) and word not in _BROAD_CLASSES}
    if common >= 2 and any(name.upper() in spelled for name in names):
        return True
    telling = _telling(line)
    covered = set(telling) & set(sequence)
    if covered and common >= 2 and len(covered) >= _LEAST_COVERAGE * len(set(telling)):
        return True
    return not _phrases(telling).isdisjoint(_phrases(sequence))


def _telling(line: KeyLine) -> list[str]:
    """The stems of the message, without its class and the words that any failure has."""
    start = _CLASS.match(line.text)
    words = line.words[1:] if start and line.words[:1] == start[0].split(".")[-1:] else line.words
    return [stem for stem in _stems(words) if stem not in _ANY_FAILURE]


def _phrases(stems: list[str]) -> set[tuple[str, ...]]:
    return set(zip(*(stems[start:] for start in range(_LEAST_PHRASE)), strict=False))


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
