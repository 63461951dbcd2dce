"""A checked lesson, and how it relates to the notes that memory holds already."""

from __future__ import annotations

import re
from dataclasses import dataclass

from airflow_agent_memory.core.lessons import cues
from airflow_agent_memory.core.lessons.quotes import NUMBER, share_in
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.search.tokens import terms

SETTING = re.compile(r"[A-Za-z]\w*(?:[._]\w+)+")

# A name of a host, path, connection or setting, or a number that is not part of a date or a time.
_NAME_OR_VALUE = re.compile(r"/?[A-Za-z]\w*(?:[._/-]\w+)+|(?<![\w:.-])\d+(?![\w:-])")
_SAME_SUBJECT = 0.8
_CLOSE = 0.5
_RELATED = 0.25


@dataclass(frozen=True)
class Lesson:
    """
    A note to save, with its evidence.

    :param subject: The error or topic that it is about.
    :param remedy: The quote, without the times and levels of log lines.
    :param changes: The sentences of its source which say that something is gone or has changed.
    """

    text: str
    subject: str
    remedy: str
    evidence: Evidence
    changes: tuple[str, ...] = ()

    def is_said_by(self, old_note: str) -> bool:
        """Whether an old note holds this lesson already, though perhaps from another day's log."""
        known = set(terms(old_note))
        has_no_other_subject = known <= set(terms(f"{self.subject} {self.remedy}"))
        return (
            (has_no_other_subject or self._is_about(old_note))
            and set(terms(self.remedy)) & set(terms(self.text)) <= known
            and bool(cues.NEGATION.search(self.remedy)) <= bool(cues.NEGATION.search(old_note))
        )

    def touches(self, old_note: str) -> bool:
        """Whether they have enough in common to accept a model's word that this overrules the note."""
        is_fix = cues.says_it_worked(old_note) or cues.ERROR.search(old_note)
        if is_fix and self.evidence.source != "person" and not cues.offers_remedy(self.remedy):
            return False  # A mere report of the same error must not displace the fix that worked.
        has_same_subject = len(terms(self.subject)) > 2 and self._is_about(old_note)
        shares = share_in(old_note, f"{self.subject} {self.remedy}"), share_in(self.remedy, old_note)
        return has_same_subject or max(shares) >= _CLOSE

    def updates(self, old_note: str) -> bool:
        """Whether the source itself shows that this overrules the note, whatever the model says."""
        return (
            self._sets_new_value(old_note)
            or self._contrasts_values(old_note)
            or self._retires_part_of(old_note)
        )

    def _sets_new_value(self, old_note: str) -> bool:
        settings = set(SETTING.findall(self.remedy)) - set(SETTING.findall(self.subject))
        return (
            bool(self.subject and settings & set(SETTING.findall(old_note)))
            and self._is_about(old_note)
            and not set(NUMBER.findall(self.remedy)) <= set(NUMBER.findall(old_note))
        )

    def _contrasts_values(self, old_note: str) -> bool:
        """As in "20 was too low, so the limit is now 50", where the note says 20."""
        before, _, after = self.remedy.partition(" now ")
        old, was, now = (set(NUMBER.findall(text)) for text in (old_note, before, after))
        return bool(was & old and now and now.isdisjoint(old)) and share_in(old_note, self.text) >= _CLOSE

    def _retires_part_of(self, old_note: str) -> bool:
        """As in "relay-a was shut down", where the note says to use relay-a and the lesson names another."""
        old, new = set(_NAME_OR_VALUE.findall(old_note)), set(_NAME_OR_VALUE.findall(self.remedy))
        # The note's first sentence names the task and the error, which a new fix has in common with it.
        topic = old_note.split(". ")[0] if cues.ERROR.search(old_note) else ""
        relied_on = old - set(_NAME_OR_VALUE.findall(topic))
        return (
            bool(new - old)
            and any(
                relied_on & cues.names_beside(cues.SUPERSEDES, change, _NAME_OR_VALUE)
                for change in self.changes
            )
            and share_in(old_note, " ".join([self.text, *self.changes])) >= _RELATED
        )

    def _is_about(self, old_note: str) -> bool:
        """Whether the old note names the lesson's subject. Ids and times may differ from run to run."""
        subject = {term for term in terms(self.subject) if not NUMBER.search(term)}
        return len(subject & set(terms(old_note))) >= _SAME_SUBJECT * len(subject)
