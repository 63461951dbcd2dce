"""Ranking of texts that have no stored index: the passages of files, and the turns of conversations."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.core.search import ranking
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.search.embedding.model import (
    MOST_CHARACTERS,
    Model,
    configured,
    embed_query,
)
from airflow_agent_memory.store import database

log = logging.getLogger(__name__)

# One search embeds at most this many texts, and starts no batch after this many seconds.
_MOST_EMBEDDED = 256
_EMBEDDING_SECONDS = 2
_BATCH_SIZE = 16
_BATCH_SECONDS = 5
_MOST_CACHED = 20_000

# By a digest of the model and the text. Nothing is stored, so deleting a text leaves no vector to erase.
_vectors: OrderedDict[bytes, bytes] = OrderedDict()
_lock = threading.Lock()


def rank(texts: Sequence[str], query: str, limit: int) -> list[int]:
    """The places of the texts that match, best first. It may be slow: hold no lock or database connection."""
    index = ranking.index_texts(texts, settings.language())
    model, (model_key, meaning) = configured(), embed_query(query)
    if model and model_key:
        by_words = [
            note.position for note in ranking.search([index], query, _MOST_EMBEDDED // 2, clock.now())
        ]
        places = dict.fromkeys([*by_words, *reversed(range(len(texts)))])
        index.add_vectors(_embedded(model, model_key, texts, places))
    return [note.position for note in ranking.search([index], query, limit, clock.now(), meaning)]


def _embedded(model: Model, model_key: str, texts: Sequence[str], places: Iterable[int]) -> dict[int, bytes]:
    """The cached embeddings, and as many more, in the order of ``places``, as the bounds allow."""
    digests = {
        place: hashlib.sha256(
            f"{model_key}{texts[place][:MOST_CHARACTERS]}".encode(errors="replace")
        ).digest()
        for place in places
    }
    with _lock:
        found = {place: _vectors[digest] for place, digest in digests.items() if digest in _vectors}
    missing = [place for place in digests if place not in found][:_MOST_EMBEDDED]
    deadline = time.monotonic() + _EMBEDDING_SECONDS
    try:
        for batch in database.batches(missing, _BATCH_SIZE):
            vectors = model.embed_notes([texts[place] for place in batch], _BATCH_SECONDS)
            found.update(zip(batch, vectors, strict=True))
            if time.monotonic() > deadline:
                break
    except Unavailable as error:
        log.warning("Some files or conversations are searched by words only. %s", error)
    with _lock:
        for place, vector in found.items():
            _vectors[digests[place]] = vector
            _vectors.move_to_end(digests[place])
        while len(_vectors) > _MOST_CACHED:
            _vectors.popitem(last=False)
    return found
