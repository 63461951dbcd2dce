"""A provider's embedding API, through pydantic-ai."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from functools import cache
from typing import Any

from airflow.models.connection import Connection
from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from pydantic_ai.embeddings import Embedder, EmbeddingResult, infer_embedding_model
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.providers import infer_provider_class

from airflow_agent_memory.core.search.vectors import pack
from airflow_agent_memory.service.search.embedding.model import Refused

_QUERY_SECONDS = 5
# Ollama and llama.cpp answer a text that is too long with 500.
_REFUSALS = (400, 413, 422, 500)


class RemoteModel:
    """
    :param conn_id: A connection of one of the ``pydanticai`` types.
    :param name: The model, such as ``openai:text-embedding-3-small``.
    """

    def __init__(self, conn_id: str, name: str) -> None:
        connection = Connection.get_connection_from_secrets(conn_id)
        hook = connection.get_hook()
        if not isinstance(hook, PydanticAIHook):
            raise ValueError(f"connection {conn_id!r} has the type {connection.conn_type!r}, not pydanticai")
        # The hook builds only chat models, and has no public way to its provider's credentials.
        credentials = hook._get_provider_kwargs(
            connection.password or None, connection.host or None, connection.extra_dejson
        )
        model = infer_embedding_model(
            name, provider_factory=lambda provider: infer_provider_class(provider)(**credentials)
        )
        self._embedder = Embedder(model)
        self.identity = name

    def embed_notes(self, texts: Sequence[str], seconds: int) -> list[bytes]:
        return _wait(self._embedder.embed_documents(texts), seconds)

    def embed_query(self, text: str) -> bytes:
        return _wait(self._embedder.embed_query(text), _QUERY_SECONDS)[0]


def _wait(call: Coroutine[Any, Any, EmbeddingResult], seconds: int) -> list[bytes]:
    try:
        result = asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, seconds), _loop()).result()
    except ModelHTTPError as error:
        if error.status_code in _REFUSALS:
            raise Refused(str(error)[:300]) from error
        raise
    return list(map(pack, result.embeddings))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """A provider's connections belong to one event loop, and requests come on many threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="agent-memory-embedding-api", daemon=True).start()
    return loop
