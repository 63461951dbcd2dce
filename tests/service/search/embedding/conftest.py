import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

MINILM = "Xenova/all-MiniLM-L6-v2"
TOPICS = [("car", "automobile"), ("disk", "storage"), ("invoice", "bill")]


class Provider(ThreadingHTTPServer):
    """OpenAI's embeddings route, with one dimension for each topic."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.texts = []
        self.keys = set()
        self.is_down = False
        self.most_characters = 10_000
        self.before_answering = lambda: None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.texts += request["input"]
        self.server.keys.add(self.headers["Authorization"])
        self.server.before_answering()
        padding = [0.0] * len(request["model"])  # So that models differ in size, as real ones do.
        data = [
            {"index": number, "embedding": [float(any(map(text.count, words))) for words in TOPICS] + padding}
            for number, text in enumerate(request["input"])
        ]
        body = json.dumps({"data": data, "model": request["model"], "usage": {"prompt_tokens": 1}}).encode()
        is_too_long = max(map(len, request["input"])) > self.server.most_characters
        self.send_response(400 if self.server.is_down or is_too_long else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def provider(monkeypatch, configure):
    """A stand-in for a provider's API, configured as the embedding model."""
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}/v1"
        connection = {"conn_type": "pydanticai", "host": host, "password": "stand-in"}
        monkeypatch.setenv(f"AIRFLOW_CONN_EMBED_{server.server_port}", json.dumps(connection))
        configure(embedding_conn_id=f"embed_{server.server_port}", embedding_model="openai:small")
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def minilm_folder():
    try:
        hf_hub_download(MINILM, "onnx/model.onnx")
        return Path(hf_hub_download(MINILM, "tokenizer.json")).parent
    except OSError as error:
        pytest.skip(f"{MINILM} could not be downloaded: {error}")
