"""Which model the demo uses."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dev import offline_model
from dev.model_server import ModelServer, local_connection

MODEL_BY_KEY = {
    "ANTHROPIC_API_KEY": "anthropic:claude-haiku-5-5",
    "OPENAI_API_KEY": "openai:gpt-6-luna",
}


@dataclass(frozen=True)
class Model:
    label: str
    connection: str
    is_local: bool = False


@contextmanager
def choose_model(name: str | None = None, base_url: str | None = None) -> Iterator[Model]:
    """
    The named model, else that of the first provider whose key is set, else the offline stand-in.

    :param base_url: An OpenAI-compatible server that serves the named model, and needs no key.
    """
    if name and base_url:
        yield Model(f"{name} at {base_url}", local_connection(base_url, name), is_local=True)
    elif name:
        yield Model(name, _connection(name))
    elif key := next((key for key in MODEL_BY_KEY if os.environ.get(key)), None):
        yield Model(f"{MODEL_BY_KEY[key]}, as {key} is set", _connection(MODEL_BY_KEY[key]))
    else:
        with ModelServer(offline_model.respond) as server:
            label = f"an offline stand-in, not an LLM. For a real model, set {' or '.join(MODEL_BY_KEY)}"
            yield Model(label, server.connection)


def _connection(name: str) -> str:
    # The provider's client reads its key from the environment, so the key is stored nowhere.
    return json.dumps({"conn_type": "pydanticai", "extra": {"model": name}})
