"""
Context for notes that are turns of a conversation.

A reply rarely repeats what it is about, so a turn borrows from the scores of the turns around it. Other
notes stand alone: that two facts were saved one after the other says nothing about either.
"""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.search.postings import Ints, hash_terms
from airflow_agent_memory.core.search.tokens import terms

Scores = NDArray[np.float32]

# "ana: ...", "**Ana**: ..." or "[10:32] Ana: ..."
_SPEAKER = re.compile(r"(?:[\[(][^\])\n]{1,40}[\])] ?)?\**(\w[\w .-]{0,30})\**:\**\s")
# Words that label the parts of a record. They can alternate as speakers do.
_LABELS = frozenset(
    """
    a action actual after alert answer bad before cause check command context correct decision description
    detail diagnosis do don error example expected failure finding fix given good how if impact incident input
    issue lesson meaning mitigation note observation outcome output owner problem q query question reason
    remedy request resolution response result right risk rule solution source status step summary symptom
    target term then tip todo trigger warning what when why workaround wrong
    antwort fehler frage lösung ursache problème réponse causa pregunta problema respuesta solución
    """.split()  # noqa: SIM905
)
# People ask each other things: in a conversation, at least one turn in this many is a question.
_TURNS_TO_A_QUESTION = 25

# The fractions of neighbouring turns' scores that are added to a turn's score.
_ADJACENT = 0.25
_QUESTION_BEFORE = 0.3
_TWO_AWAY = 0.2
_BEST_NEARBY = 0.4
_BEST_OF_CONVERSATION = 0.4
# A question is seldom the answer.
_QUESTION_DISCOUNT = 0.15
_NAMED_SPEAKER_BOOST = 0.6
_CEILING = 0.99
_NEARBY = 7


def speaker_of(text: str, language: str) -> int:
    """The term hash of the speaker's name that a note starts with, or 0 if it has none."""
    label = _SPEAKER.match(text)
    return _hash_name(label[1], language) if label else 0


@lru_cache(maxsize=256)
def _hash_name(name: str, language: str) -> int:
    if any(
        word in _LABELS or word.removesuffix("s") in _LABELS
        for word in re.findall(r"\w\w+|^\w$", name.lower())
    ):
        return 0
    return int(hash_terms([" ".join(terms(name, language)) or name])[0])


class Dialogue:
    """
    The conversations in a document: runs of labelled notes under one heading, whose speakers take turns
    and ask questions.

    :param speakers: For each note in document order, what :func:`speaker_of` answers.
    :param headings: The same for its heading's hash.
    :param asks: Whether it holds a question.
    """

    def __init__(self, speakers: Ints, headings: Ints, asks: NDArray[np.bool_]) -> None:
        labelled = speakers != 0
        follows = labelled[1:] & labelled[:-1] & (headings[1:] == headings[:-1])
        returns = np.zeros(len(speakers), np.bool_)
        returns[2:] = follows[1:] & follows[:-1] & (speakers[2:] == speakers[:-2])
        returns[2:] &= speakers[2:] != speakers[1:-1]
        self._turns: Ints = np.empty(0, np.int64)
        if not returns.any():
            return
        starts = np.flatnonzero(np.append(True, ~follows))
        sizes = np.diff(starts, append=len(speakers))
        # Labels such as table names also repeat now and then, by chance.
        is_conversation = 3 * np.add.reduceat(returns, starts, dtype=np.int64) >= sizes
        is_conversation &= _TURNS_TO_A_QUESTION * np.add.reduceat(asks, starts, dtype=np.int64) >= sizes
        self._turns = np.flatnonzero(np.repeat(is_conversation, sizes))
        self._sizes = sizes[is_conversation]
        self._speakers, self._asks = speakers[self._turns], asks[self._turns]
        # All conversations share one array, with gaps between them, so that one shift handles them all.
        gaps = np.repeat(np.arange(1, len(self._sizes) + 1) * _NEARBY, self._sizes)
        self._places = np.arange(len(self._turns)) + gaps

    def __len__(self) -> int:
        return len(self._turns)

    def rescore(self, scores: Scores, names: Ints) -> None:
        """Add context to the scores of turns, in place. ``names`` are terms of the query."""
        if not self:
            return
        own = scores[self._turns]
        line = np.zeros(self._places[-1] + _NEARBY + 1, np.float32)
        line[self._places] = own
        context = _BEST_NEARBY * _best_nearby(line)
        context[1:-1] += _ADJACENT * (line[:-2] + line[2:])
        context[2:-2] += _TWO_AWAY * (line[:-4] + line[4:])
        questions = own * self._asks
        total = own - _QUESTION_DISCOUNT * questions + context[self._places]
        total[1:] += _QUESTION_BEFORE * questions[:-1] * (np.diff(self._places) == 1)
        best = np.maximum.reduceat(own, np.cumsum(self._sizes) - self._sizes)
        total += _BEST_OF_CONVERSATION * np.repeat(best, self._sizes)
        total *= 1 + np.float32(_NAMED_SPEAKER_BOOST) * np.isin(self._speakers, names)
        # Context reorders the matching turns, but never raises one above the best match.
        if own.any():
            total *= own > 0
            scores[self._turns] = np.where(
                own == own.max(), own, total * (_CEILING * own.max() / total.max())
            )


def _best_nearby(line: Scores) -> Scores:
    """The highest value within ``_NEARBY`` places of each, by doubling the reach."""
    best = line
    for step in (1, 2, 4):
        wider = best.copy()
        np.maximum(wider[step:], best[:-step], out=wider[step:])
        np.maximum(wider[:-step], best[step:], out=wider[:-step])
        best = wider
    return best
