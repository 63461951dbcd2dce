"""Search in process, beside LangGraph's SqliteStore and mem0. Every side is handed its embeddings."""

from __future__ import annotations

import os
import sqlite3
import statistics
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence, Sized
from functools import cache, partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search.vectors import pack
from benchmarks.speed import corpus, server
from benchmarks.speed.figures import Figure, medians, timed

Search = Callable[[str], Sized]

_SIZE = 10_000
_DIMENSIONS = 384
_LIMIT = 10
_ROUNDS = 5
_QUERIES_IN_A_TURN = 10


@cache
def _embedding(text: str) -> list[float]:
    """Random, since an exhaustive search takes as long for any vectors."""
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=_DIMENSIONS).tolist()


def measure(database: str) -> Iterator[Figure]:
    if not hasattr(sqlite3.Connection, "enable_load_extension"):
        sys.exit("LangGraph's vector index needs a Python whose sqlite3 loads extensions, such as Debian's.")
    texts = list(islice(corpus.notes(), _SIZE))
    with tempfile.TemporaryDirectory() as folder, server.running(database) as airflow:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, LANGSMITH_TRACING="false")
        server.put(airflow.client(), "notes", corpus.document(_SIZE))
        server.join(airflow)
        peers = {"LangGraph": _langgraph(texts, Path(folder)), "mem0": _mem0(texts, Path(folder))}
        yield from _compare("words", peers)
        _embed_our_notes()
        yield from _compare("embeddings", peers)


def _compare(ranking: str, peers: dict[str, Search]) -> Iterator[Figure]:
    from airflow_agent_memory.service.callers import Trusted
    from airflow_agent_memory.service.search import retrieval
    from airflow_agent_memory.service.search.embedding.model import embed_query

    ours = partial(retrieval.search, Trusted("benchmark"), Scope("notes"), limit=_LIMIT)

    def sample(search: Search, queries: Iterator[str]) -> float:
        turn = list(islice(queries, _QUERIES_IN_A_TURN))
        for query in turn:
            _embedding(query)
            embed_query(query)  # We embed a log's gist, which must be in the cache too.
        return statistics.median(timed(search, query) for query in turn)

    searches = {"ours": ours, **peers}
    for name, search in searches.items():
        if len(search("ORA-01555 on the ledger extract")) != _LIMIT:
            raise RuntimeError(f"The search of {name} does not find {_LIMIT} notes.")
    for length in ("short", "8 KB"):
        sides = {
            name: partial(sample, search, corpus.queries(long=length == "8 KB"))
            for name, search in searches.items()
        }
        times = medians(sides, _ROUNDS)
        for peer in peers:
            yield Figure(
                f"Search by {ranking} beside {peer}, {length} query", times["ours"], times[peer], 0.1
            )


def _embed_our_notes() -> None:
    from airflow.sdk.configuration import conf

    from airflow_agent_memory.service.search.embedding import indexing

    packed = cache(lambda text: pack(_embedding(text)))
    model = SimpleNamespace(
        identity="random", embed_query=packed, embed_notes=lambda texts, _: list(map(packed, texts))
    )
    os.environ["AIRFLOW__AGENT_MEMORY__EMBEDDING_MODEL"] = "random"
    conf.invalidate_cache()
    with mock.patch("airflow_agent_memory.service.search.embedding.local.LocalModel", return_value=model):
        indexing.reindex(lambda done, total: None)


def _langgraph(texts: Sequence[str], folder: Path) -> Search:
    from langgraph.store.base import PutOp
    from langgraph.store.sqlite import SqliteStore

    store = SqliteStore(
        sqlite3.connect(folder / "langgraph.db", isolation_level=None, check_same_thread=False),
        index={
            "dims": _DIMENSIONS,
            "embed": lambda some: list(map(_embedding, some)),
            "text_fields": ["text"],
        },
    )
    store.setup()
    puts = [PutOp(("notes",), str(number), {"text": text}) for number, text in enumerate(texts)]
    for start in range(0, len(puts), 500):
        store.batch(puts[start : start + 500])
    return lambda query: store.search(("notes",), query=query, limit=_LIMIT)


def _mem0(texts: Sequence[str], folder: Path) -> Search:
    from mem0 import Memory

    # Its default clients want a key, but neither is called.
    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": _DIMENSIONS}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": ":memory:",
            "embedder": unused,
            "llm": unused,
        }
    )
    memory.embedding_model = SimpleNamespace(embed=lambda text, action=None: _embedding(text))
    memory.add([{"role": "user", "content": text} for text in texts], user_id="notes", infer=False)
    return lambda query: memory.search(query, top_k=_LIMIT, filters={"user_id": "notes"})["results"]
