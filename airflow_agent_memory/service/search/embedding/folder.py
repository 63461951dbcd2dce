"""A model's files, in a folder or on Hugging Face, and what its sentence-transformers settings say."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

log = logging.getLogger(__name__)

_MOST_TOKENS = 256
_POOLING_FLAGS = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "mean_sqrt_len_tokens": "mean",
}


class Usage(NamedTuple):
    """The defaults are for a folder that says nothing."""

    pooling: str = "mean"
    query_prefix: str = ""
    note_prefix: str = ""
    most_tokens: int = _MOST_TOKENS


class Folder:
    """:param source: A folder or a Hugging Face name."""

    def __init__(self, source: str) -> None:
        self._source = source

    def weights(self) -> list[Path]:
        """The ONNX file, then the file beside it that holds a large model's tensors, if there is one."""
        for name in ("onnx/model.onnx", "model.onnx"):
            if graph := self._find(name):
                return [graph, *filter(None, (self._optional(name + end) for end in ("_data", ".data")))]
        raise FileNotFoundError(f"{self._source} has no onnx/model.onnx or model.onnx")

    def tokenizer(self) -> dict[str, Any]:
        if path := self._find("tokenizer.json"):
            return dict(json.loads(path.read_bytes()))
        raise FileNotFoundError(f"{self._source} has no tokenizer.json")

    def usage(self) -> Usage:
        config = self._settings("config_sentence_transformers.json")
        prompts = config.get("prompts") or {}
        default = prompts.get(config.get("default_prompt_name"), "")
        note_prefixes = (prompts.get(name) for name in ("document", "passage", "corpus"))
        most_tokens = self._settings("sentence_bert_config.json").get("max_seq_length") or _MOST_TOKENS
        return Usage(
            self._pooling(),
            prompts.get("query") or default,
            next(filter(None, note_prefixes), default),
            min(most_tokens, _MOST_TOKENS),
        )

    def has_dense_layer(self) -> bool:
        """Whether a layer follows the pooling, which an export of the transformer alone leaves out."""
        return any(module["type"].endswith(".Dense") for module in self._settings("modules.json"))

    def _pooling(self) -> str:
        config = self._settings("1_Pooling/config.json")
        flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if on and "_mode_" in key]
        named = config.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags] or "mean"
        return named if isinstance(named, str) else "+".join(named)

    def _settings(self, name: str) -> Any:
        path = self._optional(name)
        return json.loads(path.read_bytes()) if path else {}

    def _optional(self, name: str) -> Path | None:
        try:
            return self._find(name)
        except LocalEntryNotFoundError:
            log.warning("Hugging Face did not answer, so %s is used without %s.", self._source, name)
            return None

    def _find(self, name: str) -> Path | None:
        folder = Path(self._source).expanduser()
        if folder.is_dir() or folder.is_absolute():
            return folder / name if (folder / name).is_file() else None
        try:
            return Path(hf_hub_download(self._source, name))
        except LocalEntryNotFoundError:
            raise  # The hub did not answer, so the file may well be there.
        except EntryNotFoundError:
            return None
