"""Making the embeddings of notes, away from the requests that write them."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured
from airflow_agent_memory.service.background import in_background
from airflow_agent_memory.service.search.embedding.model import REST_SECONDS, Model, configured
from airflow_agent_memory.store import database, scopes, vectors
from airflow_agent_memory.store.scopes import ScopeState

log = logging.getLogger(__name__)

_BATCH_SIZE = 64
_POLL_SECONDS = 2
_REPORT_SECONDS = 10


def reindex(report: Callable[[int, int], None]) -> int:
    """Embed every note that the configured model has not, and return how many. Reports (done, total)."""
    model = configured()
    if model is None:
        raise NotConfigured(f"Search is by words only, which needs no index. Set {settings.embedding_model}.")
    with database.reading() as connection:
        states = scopes.all_states(connection)
    done = 0
    for done, total in _embed_missing(model, states):
        report(done, total)
    return done


@contextmanager
def embedding_in_background() -> Iterator[None]:
    """Keep embeddings up to date while the block runs, if a model is configured."""
    model = configured()
    if model is None:
        yield
        return
    with in_background("embedding", lambda stop: _keep_up(model, stop)):
        yield


def _keep_up(model: Model, stop: threading.Event) -> None:
    finished: set[ScopeState] = set()
    pause = 0
    while not stop.wait(pause):
        try:
            with database.reading() as connection:
                states = scopes.all_states(connection)
            reported = time.monotonic()
            for done, total in _embed_missing(model, [state for state in states if state not in finished]):
                if stop.is_set():
                    return
                if total > _BATCH_SIZE and (done == total or time.monotonic() > reported + _REPORT_SECONDS):
                    log.info("Embedded %d of %d notes with %s.", done, total, model.name)
                    reported = time.monotonic()
            finished, pause = set(states), _POLL_SECONDS
        except Exception as error:
            pause = REST_SECONDS
            message = "New notes are found by words only; trying again in %d seconds. %s"
            log.warning(message, pause, error, exc_info=not isinstance(error, AgentMemoryError))


def _embed_missing(model: Model, states: Sequence[ScopeState]) -> Iterator[tuple[int, int]]:
    """Yields (done, total) after each batch."""
    key = model.key()
    with database.reading() as connection:
        batches = [
            (state, batch)
            for state in states
            for batch in database.batches(vectors.missing(connection, state, key), _BATCH_SIZE)
        ]
    # In an order of its own, each replica mostly finds the others' batches done and skips them.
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
        by_text.update(zip(new, model.embed_notes(new), strict=True))
    if texts:
        with database.writing() as connection:
            vectors.save(connection, state, key, {version: by_text[text] for version, text in texts.items()})
