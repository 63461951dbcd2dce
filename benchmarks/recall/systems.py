"""What is measured. Each takes a memory and returns its search. Import this once Airflow has a home."""

from __future__ import annotations

import math
import re
import secrets
from collections import Counter
from collections.abc import Callable

import Stemmer

from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search.tokens import STOP_WORDS
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, writing
from airflow_agent_memory.service.search import retrieval
from benchmarks.recall.sets import LIMIT, Memory

Search = Callable[[str], list[str]]

_CALLER = Trusted("benchmark")


def saved_whole(memory: Memory) -> Search:
    scope = _new_scope()
    documents.put(_CALLER, scope, memory.document)
    return _search_of(scope)


def saved_note_by_note(memory: Memory) -> Search:
    """As tasks write it, which leaves no headings."""
    scope = _new_scope()
    for block in _notes(memory):
        writing.remember(_CALLER, scope, block.text)
    return _search_of(scope)


def plain_bm25(memory: Memory) -> Search:
    """The baseline: k1 0.9, b 0.4, Snowball stems and the product's stop words, over heading and text."""
    stemmer = Stemmer.Stemmer("english")

    def stems(text: str) -> list[str]:
        return stemmer.stemWords(
            [word for word in re.findall(r"\w+", text.lower()) if word not in STOP_WORDS]
        )

    blocks = _notes(memory)
    counts = [Counter(stems(f"{block.heading} {block.text}")) for block in blocks]
    holders = Counter(term for count in counts for term in count)
    weights = {term: math.log1p((len(counts) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    average = sum(count.total() for count in counts) / len(counts)

    def score(count: Counter[str], asked: set[str]) -> float:
        damping = 0.9 * (0.6 + 0.4 * count.total() / average)
        return sum(weights[term] * n / (n + damping) for term, n in count.items() if term in asked)

    def search(query: str) -> list[str]:
        asked = set(stems(query))
        scores = [score(count, asked) for count in counts]
        best = sorted(range(len(blocks)), key=scores.__getitem__, reverse=True)[:LIMIT]
        return [blocks[place].text for place in best if scores[place]]

    return search


def _notes(memory: Memory) -> list[markdown.Block]:
    return [block for block in markdown.split(memory.document) if block.is_note]


def _new_scope() -> Scope:
    return Scope(f"recall_{secrets.token_hex(4)}")


def _search_of(scope: Scope) -> Search:
    return lambda query: [note.text for note in retrieval.search(_CALLER, scope, query, LIMIT)]
