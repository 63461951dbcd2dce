"""The configured embedding model: loaded once, and not retried for a while after a failure."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, Protocol

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import NotConfigured, Unavailable
from airflow_agent_memory.core.search.query import gist_of
from airflow_agent_memory.core.search.vectors import Meaning

log = logging.getLogger(__name__)

REST_SECONDS = 60
_DEFAULT_THRESHOLD = 0.33
MOST_CHARACTERS = 2000
_BATCH_SECONDS = 60
_PROBE = "test"
# How long a search waits for a model that another thread is loading.
_LOAD_WAIT_SECONDS = 3


class Refused(Exception):
    """The provider answered with an error that one of the texts may have caused."""


class _Backend(Protocol):
    identity: str

    def embed_notes(self, texts: Sequence[str], seconds: int) -> list[bytes]: ...
    def embed_query(self, text: str) -> bytes: ...


class EmbeddedQuery(NamedTuple):
    """A query's embedding, and the key of the model whose vectors it can be compared with."""

    model_key: str | None
    meaning: Meaning | None


_WORDS_ONLY = EmbeddedQuery(None, None)


class Model:
    """
    An embedding model. Every failure is raised as :class:`Unavailable`.

    :param name: ``[agent_memory] embedding_model``.
    :param conn_id: ``[agent_memory] embedding_conn_id``.
    """

    def __init__(self, name: str, conn_id: str) -> None:
        self.name = name
        self._conn_id = conn_id
        self._backend: _Backend | None = None
        self._loading = threading.Lock()
        self._rest_until = 0.0

    def key(self) -> str:
        """The key under which its vectors are stored. It changes with the model."""
        with self._use() as backend:
            return _key(backend)

    def embed_notes(self, texts: Sequence[str], seconds: int = _BATCH_SECONDS) -> list[bytes]:
        """A text that the provider refuses gets zeros, which match nothing. ``seconds`` is per request."""
        with self._use() as backend:
            vectors = _embed_splitting(backend, [text[:MOST_CHARACTERS] for text in texts], seconds)
            if len(vectors) != len(texts):
                raise ValueError(f"it answered {len(texts)} texts with {len(vectors)} embeddings")
            return vectors

    def try_query(self, query: str) -> EmbeddedQuery:
        """Embed a query. If the model is unavailable, log a warning and return no embedding."""
        if time.monotonic() < self._rest_until:
            return _WORDS_ONLY
        if self._backend is None:
            if not self._loading.acquire(timeout=_LOAD_WAIT_SECONDS):
                log.warning("Searching by words only, while the embedding model %r loads.", self.name)
                return _WORDS_ONLY
            self._loading.release()
        try:
            threshold = _threshold()
            gist = gist_of(query)[:MOST_CHARACTERS].encode(errors="replace").decode()
            with self._use() as backend:
                try:
                    vector = backend.embed_query(gist)
                except Refused as refusal:
                    backend.embed_query(_PROBE)  # If this fails too, the query is not the cause.
                    log.warning("Searching by words only for one query, which was refused: %s", refusal)
                    return _WORDS_ONLY
                return EmbeddedQuery(_key(backend), Meaning(vector, threshold))
        except Unavailable as error:
            self._rest_until = time.monotonic() + REST_SECONDS
            log.warning("Searching by words only for %d seconds. %s", REST_SECONDS, error)
            return _WORDS_ONLY

    @contextmanager
    def _use(self) -> Iterator[_Backend]:
        try:
            with self._loading:
                backend = self._backend = self._backend or self._load()
            yield backend
        except Exception as error:  # Runtimes, the hub and providers raise their own types.
            self._backend = None  # Loading it again picks up a corrected connection.
            raise Unavailable(
                f"The embedding model {self.name!r} failed: {type(error).__name__}: {str(error)[:300]}. "
                f"Check {settings.embedding_conn_id if self._conn_id else settings.embedding_model}."
            ) from error

    def _load(self) -> _Backend:
        if self._conn_id:
            if ":" not in self.name:
                raise ValueError(
                    f"set {settings.embedding_model} to a name such as openai:text-embedding-3-small"
                )
            from airflow_agent_memory.service.search.embedding.remote import RemoteModel

            return RemoteModel(self._conn_id, self.name)
        try:
            from airflow_agent_memory.service.search.embedding.local import LocalModel
        except ImportError as error:
            raise ImportError(f"{error}; install airflow-agent-memory[semantic]") from error
        return LocalModel(self.name)


def configured() -> Model | None:
    name, conn_id = settings.embedding_model(), settings.embedding_conn_id()
    return _model(name, conn_id) if name or conn_id else None


def embed_query(query: str | None) -> EmbeddedQuery:
    """Embed a query. This may be slow, so call it without a lock or database connection."""
    model = configured()
    return model.try_query(query) if model and query and not query.isspace() else _WORDS_ONLY


_model = lru_cache(maxsize=1)(Model)


def _embed_splitting(backend: _Backend, texts: Sequence[str], seconds: int) -> list[bytes]:
    try:
        return backend.embed_notes(texts, seconds)
    except Refused as refusal:
        [probe] = backend.embed_notes([_PROBE], seconds)  # If this fails too, the texts are not the cause.
        if len(texts) == 1:
            log.warning(
                "A text of %d characters was refused, and is found by words only: %s", len(texts[0]), refusal
            )
            return [bytes(len(probe))]
    half = len(texts) // 2
    return _embed_splitting(backend, texts[:half], seconds) + _embed_splitting(backend, texts[half:], seconds)


def _key(backend: _Backend) -> str:
    return hashlib.sha256(backend.identity.encode()).hexdigest()[:32]


def _threshold() -> float:
    try:
        if 0 < (threshold := float(settings.embedding_threshold() or _DEFAULT_THRESHOLD)) <= 1:
            return threshold
    except ValueError:
        pass
    raise NotConfigured(f"Set {settings.embedding_threshold} to a number above 0 and at most 1.")
