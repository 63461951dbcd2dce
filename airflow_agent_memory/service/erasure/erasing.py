"""
Erase a text or a key everywhere, or list where it is.

The work is many short transactions, each of which leaves memory consistent. Nothing records how far it came,
since that record would hold the text: to finish after a kill, run it again.
"""

from __future__ import annotations

from collections.abc import Sequence

from airflow_agent_memory.core.erasing import MARK, Eraser
from airflow_agent_memory.core.errors import InvalidInput, Unavailable
from airflow_agent_memory.core.phrases import Phrase
from airflow_agent_memory.core.scope import GLOBAL, check_key
from airflow_agent_memory.core.search.tokens import STOP_WORDS
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import audit
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.erasure import access, keys
from airflow_agent_memory.service.erasure.files import FileErasure
from airflow_agent_memory.service.erasure.receipt import Findings, Receipt
from airflow_agent_memory.service.erasure.texts import TextErasure
from airflow_agent_memory.service.notes.documents import CLEARED_WITH_DAG
from airflow_agent_memory.store import agents, archive, database
from airflow_agent_memory.store.erasure import columns, notes
from airflow_agent_memory.store.erasure.columns import SearchedTable

_MAX_LENGTH = 500

# Code looks for these, and they are nobody's data.
_OWN_NAMES = (*IDENTITY_FILES, "SKILL.md", "TASKS.md", CLEARED_WITH_DAG)
# A shorter key, such as "7" or "eu", is more often something else where a text has it.
_SHORTEST_KEY, _SHORTEST_NUMBER = 3, 5
# Where we write a key ourselves, apart from the rows that it owns.
_NAMING_KEYS = (columns.SYNCED, columns.REVISIONS, columns.AUDIT_LOG)


def erase(
    caller: Caller,
    *,
    text: str | None = None,
    key: str | None = None,
    dry_run: bool = False,
    match_case: bool = False,
    most_listed: int | None = None,
) -> Receipt:
    """Give either ``text`` or ``key``. All places are erased and counted, and ``most_listed`` are listed."""
    access.require(caller)
    if text is not None and key is None:
        phrase = _phrase_of_text(text, match_case)
    elif key is not None and text is None:
        phrase = _phrase_of_key(key)
    else:
        raise InvalidInput("Give either a text or a key to erase.")
    findings = Findings(Eraser(phrase), dry_run, most_listed)
    texts = TextErasure(caller, findings, key)
    if not dry_run:  # First, so that an erase that is killed is on record too.
        with database.writing() as connection:
            audit.record(connection, caller, "erase", GLOBAL, by_key=key is not None)
    try:
        sources: Sequence[SearchedTable] = columns.SOURCES
        if key is not None:
            keys.erase(caller, findings, key)
            for other in sorted(set(phrase.longer_names) - set(_OWN_NAMES)):
                findings.leave(
                    f"The key {other!r}", "It is another key. Erase it too if it is the same person's."
                )
        if phrase.within == "values":
            sources = _NAMING_KEYS
            findings.leave(
                "Texts that mention the key", "It is too short to tell from other words and numbers there."
            )
        else:
            _erase_files(findings, key)
        for source in sources:
            texts.erase_in(source)
    except Unavailable as error:
        if dry_run:
            raise
        cause = str(error).partition(", and nothing was changed")[0].removesuffix(".")
        raise type(error)(f"The erase stopped partway. Run it again to finish. The cause: {cause}.") from None
    return findings.receipt()


def _erase_files(findings: Findings, key: str | None) -> None:
    with database.reading() as connection:
        staged = (agents.get(connection, name) for name in archive.staging_agents(connection))
        every = [*agents.all_agents(connection), *filter(None, staged)]
    for agent in every:
        if key is None or agent.key != key:
            FileErasure(findings, agent).erase()


def _phrase_of_text(text: str, match_case: bool) -> Phrase:
    check_text(text, "The text")
    text = text.strip()
    if len(text) > _MAX_LENGTH or sum(map(str.isalnum, text)) < 2:
        raise InvalidInput(
            f"The text to erase needs at least two letters or digits, and at most {_MAX_LENGTH} characters. "
            "Give a name, an address or a number."
        )
    is_common_word = not text.islower() and text.lower() in STOP_WORDS
    phrase = Phrase(text, match_case=match_case, is_common_word=is_common_word, longer_names=_OWN_NAMES)
    if phrase.is_in(MARK):
        raise InvalidInput(f"{MARK} is what takes an erased text's place, so it cannot be erased itself.")
    return phrase


def _phrase_of_key(key: str) -> Phrase:
    check_key(key)
    bare = Phrase(key, match_case=True)
    is_short = sum(map(str.isalnum, key)) < (_SHORTEST_NUMBER if key.isdigit() else _SHORTEST_KEY)
    if is_short or bare.is_in(MARK):
        return Phrase(key, "values", match_case=True)
    with database.reading() as connection:
        others = notes.every_key(connection) - {key}
    return Phrase(key, match_case=True, longer_names=(*_OWN_NAMES, *filter(bare.is_in, others)))
