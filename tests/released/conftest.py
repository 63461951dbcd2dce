import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.released.stored import GIT_URL, git


@pytest.fixture
def origin(tmp_path, monkeypatch, configure):
    """An empty bare repository to sync with. Sync state is tied to the URL, so git maps a fixed one to it."""
    git(tmp_path, "init", "--bare", "--initial-branch=main", "origin.git")
    (tmp_path / "gitconfig").write_text(f'[url "{tmp_path / "origin.git"}"]\ninsteadOf = {GIT_URL}\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    configure(git_url=GIT_URL)
    return tmp_path / "origin.git"


class Embeddings(BaseHTTPRequestHandler):
    """OpenAI's embeddings route. The stored vectors came from it, so its answers must not change."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = [[1.0, 0.0] if "lorry" in text or "truck" in text else [0.0, 1.0] for text in texts]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data, "model": "small", "usage": {"prompt_tokens": 1}}).encode())


@pytest.fixture
def use_embeddings(monkeypatch, configure):
    """Call it to turn on search by meaning."""
    with HTTPServer(("127.0.0.1", 0), Embeddings) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        port = server.server_port
        connection = {
            "conn_type": "pydanticai",
            "host": f"http://127.0.0.1:{port}/v1",
            "password": "stand-in",
        }
        monkeypatch.setenv(f"AIRFLOW_CONN_EMBED_{port}", json.dumps(connection))
        yield lambda: configure(embedding_conn_id=f"embed_{port}", embedding_model="openai:small")
        server.shutdown()
