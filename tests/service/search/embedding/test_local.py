import json
import shutil

import numpy as np
import onnxruntime
import pytest

from airflow_agent_memory.service.search.embedding.local import LocalModel

TEXT = "The fiscal calendar starts in February."


def model_in(folder, source, **settings):
    """The model of ``source``, with more files of settings."""
    for name in ("onnx", "tokenizer.json"):
        (folder / name).symlink_to(source / name)
    for name, value in settings.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(value))
    return LocalModel(str(folder))


def cosine(*vectors):
    one, other = (np.frombuffer(vector, np.int8).astype(float) for vector in vectors)
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


@pytest.fixture(scope="module")
def plain(minilm_folder):
    return LocalModel(str(minilm_folder))


def test_queries_and_notes_get_the_prefixes_that_the_folder_names(tmp_path, minilm_folder, plain):
    prompts = {"prompts": {"query": "query: ", "document": "", "passage": "passage: "}}
    model = model_in(tmp_path, minilm_folder, config_sentence_transformers=prompts)
    assert model.embed_query(TEXT) == plain.embed_query(f"query: {TEXT}")
    assert model.embed_notes([TEXT], 1) == [plain.embed_query(f"passage: {TEXT}")]
    assert model.identity != plain.identity


@pytest.mark.parametrize(
    "pooling", [{"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {"pooling_mode": "cls"}]
)
def test_cls_pooling_takes_the_first_token(tmp_path, minilm_folder, pooling):
    model = model_in(tmp_path, minilm_folder, **{"1_Pooling/config": pooling})
    ids = np.array([[101, 7592, 102]])  # [CLS] hello [SEP]
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    tokens = onnxruntime.InferenceSession(minilm_folder / "onnx/model.onnx").run(None, inputs)[0][0]
    assert np.corrcoef(np.frombuffer(model.embed_query("hello"), np.int8), tokens[0])[0, 1] > 0.999


@pytest.mark.parametrize(
    "settings",
    [
        {"1_Pooling/config": {"pooling_mode_weightedmean_tokens": True}},
        {"modules": [{"type": "models.Dense"}]},
    ],
)
def test_a_model_that_needs_a_step_that_we_lack_is_refused(tmp_path, minilm_folder, settings):
    with pytest.raises(ValueError, match="export it with the output sentence_embedding"):
        model_in(tmp_path, minilm_folder, **settings)


def test_a_long_text_is_cut_where_the_folder_says(tmp_path, minilm_folder, plain):
    model = model_in(tmp_path, minilm_folder, sentence_bert_config={"max_seq_length": 4})
    assert model.embed_query(TEXT) == plain.embed_query("The fiscal")


def test_tensors_in_a_file_of_their_own_are_downloaded_too(tmp_path, minilm_folder, plain, monkeypatch):
    from huggingface_hub.errors import EntryNotFoundError

    hub, blobs, snapshot = (tmp_path / name for name in ("hub", "blobs", "snapshot"))
    for folder in (hub, blobs, snapshot):
        folder.mkdir()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(hub / "model.onnx")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "model.onnx_data"
    )
    onnxruntime.InferenceSession(minilm_folder / "onnx/model.onnx", options)
    shutil.copy(minilm_folder / "tokenizer.json", hub)

    def download(source, name):
        """Lay the file out as the hub's cache does: a link to a blob."""
        if not (hub / name).exists():
            raise EntryNotFoundError(name)
        (snapshot / name).symlink_to((hub / name).rename(blobs / name.encode().hex()))
        return snapshot / name

    monkeypatch.setattr("airflow_agent_memory.service.search.embedding.folder.hf_hub_download", download)
    assert cosine(LocalModel("some/model").embed_query(TEXT), plain.embed_query(TEXT)) > 0.999
    assert (snapshot / "model.onnx").stat().st_size < (snapshot / "model.onnx_data").stat().st_size
