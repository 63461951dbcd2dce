"""An ONNX model on this machine's CPU."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from tokenizers import Tokenizer, Truncation

from airflow_agent_memory.core.search.vectors import pack

_MOST_TOKENS = 256


class LocalModel:
    """
    A sentence-transformers model exported to ONNX.

    :param source: A folder or a Hugging Face name, with ``tokenizer.json`` and ``model.onnx`` or
        ``onnx/model.onnx``.
    """

    def __init__(self, source: str) -> None:
        weights = _find(source, "onnx/model.onnx", "model.onnx")
        with weights.open("rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").hexdigest()

        tokenizer = Tokenizer.from_file(str(_find(source, "tokenizer.json")))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._unknown = set(map(self._tokenizer.token_to_id, ("[UNK]", "<unk>")))

        options = onnxruntime.SessionOptions()
        # Limit the threads, to leave CPU for the API server.
        options.intra_op_num_threads = min(max((os.cpu_count() or 1) // 2, 1), 4)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def embed_notes(self, texts: Sequence[str]) -> list[bytes]:
        # One by one: on a CPU, padding costs about what batching saves.
        return list(map(self.embed_query, texts))

    def embed_query(self, text: str) -> bytes:
        tokens = list(self._tokenizer.encode(text).ids)
        ids = np.array([tokens], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        embedding = output.mean(axis=0) if output.ndim == 2 else output
        # Texts in a script that the model cannot read would all look alike.
        is_readable = 4 * sum(token in self._unknown for token in tokens) < len(tokens)
        return pack(embedding * is_readable)


def _find(source: str, *names: str) -> Path:
    folder = Path(source).expanduser()
    for name in names:
        if folder.is_dir() or folder.is_absolute():
            if (folder / name).is_file():
                return folder / name
            continue
        try:
            return Path(hf_hub_download(source, name))
        except LocalEntryNotFoundError:
            raise  # The hub did not answer, so the file may well be there.
        except EntryNotFoundError:
            continue
    raise FileNotFoundError(f"{source} has no {' or '.join(names)}")
