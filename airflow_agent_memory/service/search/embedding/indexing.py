"""Compute note embeddings in the background, so that writes do not wait for the model."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import NotConfigured
from airflow_agent_memory.core.notes.readable import without_comments
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.service.search.embedding.model import REST_SECONDS, Model, configured
from airflow_agent_memory.store import database, scopes, vectors
from airflow_agent_memory.store.scopes import ScopeState

log = logging.getLogger(__name__)

_BATCH_SIZE = 64
_POLL_SECONDS = 2
_REPORT_SECONDS = 10


def reindex(report: Callable[[int, int], None]) -> int:
    """Embed the notes that lack an embedding, and return their count. Calls ``report(done, total)``."""
    model = configured()
    if model is None:
        raise NotConfigured(f"Search is by words only, which needs no index. Set {settings.embedding_model}.")
    with database.reading() as connection:
        states = scopes.all_states(connection)
    done = 0
    for done, total in _embed_missing(model, states):
        report(done, total)
    return done


def embedding_in_background() -> AbstractContextManager[None]:
    """Keep embeddings up to date during the ``with`` block, if a model is configured."""
    model = configured()
    if model is None:
        return nullcontext()
    finished: set[ScopeState] = set()

    def embed_changed_scopes(stop: threading.Event) -> None:
        nonlocal finished
        with database.reading() as connection:
            states = scopes.all_states(connection)
        reported = time.monotonic()
        for done, total in _embed_missing(model, [state for state in states if state not in finished]):
            if stop.is_set():
                return
            if total > _BATCH_SIZE and (done == total or time.monotonic() > reported + _REPORT_SECONDS):
                log.info("Embedded %d of %d notes with %s.", done, total, model.name)
                reported = time.monotonic()
        finished = set(states)

    failure = f"New notes are found by words only; trying again in {REST_SECONDS} seconds."
    return repeating(
        "embedding", embed_changed_scopes, every=_POLL_SECONDS, failure=failure, retry_after=REST_SECONDS
    )


def _embed_missing(model: Model, states: Sequence[ScopeState]) -> Iterator[tuple[int, int]]:
    """Yields (done, total) after each batch."""
    key = model.key()
    with database.reading() as connection:
        batches = [
            (state, batch)
            for state in states
            for batch in database.batches(vectors.missing(connection, state, key), _BATCH_SIZE)
        ]
    # Replicas need no lease: each takes the batches in random order, and skips those already embedded.
    random.shuffle(batches)
    done, total = 0, sum(len(batch) for _, batch in batches)
    for state, batch in batches:
        _embed(model, key, state, batch)
        done += len(batch)
        yield done, total


def _embed(model: Model, key: str, state: ScopeState, versions: Sequence[int]) -> None:
    with database.reading() as connection:
        texts = vectors.texts_to_embed(connection, versions, key)
        # Pinning, moving or restoring a note makes a new version of the same text.
        by_text = vectors.of_same_notes(connection, list(texts), key)
    if new := [text for text in dict.fromkeys(texts.values()) if text not in by_text]:
        readable = [without_comments(text) or "-" for text in new]  # Providers refuse an empty text.
        by_text.update(zip(new, model.embed_notes(readable), strict=True))
    if texts:
        with database.writing() as connection:
            scopes.lock_again(connection, state)
            # An erase may have rewritten a text while the model worked.
            unchanged = texts.items() & vectors.texts_to_embed(connection, versions, key).items()
            vectors.save(connection, state, key, {version: by_text[text] for version, text in unchanged})
