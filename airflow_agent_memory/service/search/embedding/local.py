"""An ONNX model on this machine's CPU."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from airflow_agent_memory.core.search.vectors import pack
from airflow_agent_memory.service.search.embedding.folder import Folder, Usage

_POOLINGS: dict[str, Callable[[NDArray[np.float32]], Any]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
# The output of an export that includes the pooling and any layers after it.
_FINISHED = "sentence_embedding"


class LocalModel:
    """
    A sentence-transformers model exported to ONNX.

    :param source: A folder or a Hugging Face name, with ``tokenizer.json`` and ``model.onnx`` or
        ``onnx/model.onnx``.
    """

    def __init__(self, source: str) -> None:
        folder = Folder(source)
        weights, self._usage = folder.weights(), folder.usage()
        self._tokenizer = _tokenizer(folder.tokenizer(), self._usage.most_tokens)
        self._unknown = set(map(self._tokenizer.token_to_id, ("[UNK]", "<unk>")))

        options = onnxruntime.SessionOptions()
        # Limit the threads, to leave CPU for the API server.
        options.intra_op_num_threads = min(max((os.cpu_count() or 1) // 2, 1), 4)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights[0], options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = _FINISHED if _FINISHED in outputs else outputs[0]
        if self._output != _FINISHED and (self._usage.pooling not in _POOLINGS or folder.has_dense_layer()):
            raise ValueError(
                f"it needs {self._usage.pooling} pooling or a Dense layer that its ONNX file lacks; "
                f"export it with the output {_FINISHED}"
            )

        # Stored vectors are kept for as long as this stays the same.
        self.identity = "" if self._usage == Usage() else repr(tuple(self._usage))
        self.identity += "" if self._output == outputs[0] else self._output
        for path in weights:
            with path.open("rb") as file:
                self.identity += hashlib.file_digest(file, "sha256").hexdigest()

    def embed_notes(self, texts: Sequence[str], seconds: int) -> list[bytes]:
        # One by one: on a CPU, padding costs about what batching saves.
        return [self._embed(self._usage.note_prefix + text) for text in texts]

    def embed_query(self, text: str) -> bytes:
        return self._embed(self._usage.query_prefix + text)

    def _embed(self, text: str) -> bytes:
        tokens = list(self._tokenizer.encode(text).ids)
        ids = np.array([tokens], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(tokens))[np.newaxis],
        }
        output = self._session.run([self._output], {name: inputs[name] for name in self._inputs})[0][0]
        embedding = _POOLINGS[self._usage.pooling](output) if output.ndim == 2 else output
        # Texts in a script that the model cannot read would all look alike.
        is_readable = 4 * sum(token in self._unknown for token in tokens) < len(tokens)
        return pack(embedding * is_readable)


def _tokenizer(definition: dict[str, Any], most_tokens: int) -> Any:
    # tokenizers 1.0 changed the methods for these settings, but not the file's format.
    truncation = {"direction": "Right", "max_length": most_tokens, "strategy": "LongestFirst", "stride": 0}
    tokenizer = Tokenizer.from_str(json.dumps(definition | {"padding": None, "truncation": truncation}))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
