"""A stand-in for OpenAI's batch API, whose batches are complete at once."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dev.model_server import Request, local_connection
from dev.processes import LOOPBACK


@contextmanager
def batch_model():
    """Gives the connection, and the list of the requests that were uploaded."""
    requests, results = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path.endswith("/files"):
                lines = [json.loads(line) for line in body.splitlines() if line.startswith(b"{")]
                requests.extend(Request(line["body"]) for line in lines)
                response = {"status_code": 200, "body": {"choices": [{"message": {"content": "Done."}}]}}
                results[:] = [json.dumps({"custom_id": x["custom_id"], "response": response}) for x in lines]
            self.do_GET()

        def do_GET(self):
            counts = {"completed": len(results), "failed": 0, "total": len(results)}
            batch = {"id": "one", "status": "completed", "output_file_id": "out", "request_counts": counts}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(("\n".join(results) if "/content" in self.path else json.dumps(batch)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://{LOOPBACK}:{server.server_port}/v1"
            yield local_connection(url, "stand-in").replace("openai-chat:", "openai:"), requests
        finally:
            server.shutdown()
