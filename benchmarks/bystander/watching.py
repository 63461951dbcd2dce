"""The bystanders: a client of Airflow's Variable route, a running task, and the server's memory."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil

from benchmarks.speed.server import VARIABLE
from dev.local_airflow import LocalAirflow
from dev.processes import LOOPBACK

DAG = """
import time
from pathlib import Path
from airflow.sdk import DAG, task

with DAG("bystander"):
    @task
    def wait():
        while not Path(__file__).with_name("finish").exists():
            time.sleep(0.5)

    wait()
"""
NO_ANSWER = 599


@dataclass
class Timings:
    """The seconds and status of each request."""

    answers: list[tuple[float, int]] = field(default_factory=list)

    def send(self, client: httpx.Client, request: httpx.Request) -> httpx.Response:
        started = time.perf_counter()
        try:
            response = client.send(request)
        except httpx.TransportError:
            response = httpx.Response(NO_ANSWER)
        self.answers.append((time.perf_counter() - started, response.status_code))
        return response


class HeartbeatTimer(ThreadingHTTPServer):
    """A proxy on loopback between tasks and the execution API, which times heartbeats as a task sees them."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Forwarder)
        self.url = f"http://{LOOPBACK}:{self.server_port}/execution/"
        self.upstream = httpx.Client(timeout=120, trust_env=False)
        self.heartbeats = Timings()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Forwarder(BaseHTTPRequestHandler):
    server: HeartbeatTimer

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        client, headers = self.server.upstream, self.headers.items()
        timings = self.server.heartbeats if self.path.endswith("/heartbeat") else Timings()
        response = timings.send(
            client, client.build_request(self.command, self.path, content=body, headers=headers)
        )
        with suppress(ConnectionError):  # The task has given up.
            self.send_response(response.status_code)
            for name, value in response.headers.items():
                if name not in ("content-length", "content-encoding", "transfer-encoding"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

    do_PUT = do_POST = do_PATCH = do_GET

    def log_message(self, *_: object) -> None:
        pass


@dataclass
class Seen:
    variable: Timings = field(default_factory=Timings)
    heartbeats: Timings = field(default_factory=Timings)
    most_bytes: int = 0


def server_bytes(airflow: LocalAirflow) -> int:
    """The resident memory of the API server and its children."""
    server, total = psutil.Process(airflow.services["api-server"].pid), 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


@contextmanager
def watching(airflow: LocalAirflow, timer: HeartbeatTimer) -> Iterator[Seen]:
    seen, stop, client = Seen(), threading.Event(), airflow.client()
    earlier = len(timer.heartbeats.answers)

    def read_variable() -> None:
        seen.variable.send(client, client.build_request("GET", VARIABLE))

    def weigh() -> None:
        seen.most_bytes = max(seen.most_bytes, server_bytes(airflow))

    def repeat(step: Callable[[], None]) -> None:
        step()
        while not stop.wait(0.1):
            step()

    threads = [threading.Thread(target=repeat, args=[step]) for step in (read_variable, weigh)]
    for thread in threads:
        thread.start()
    try:
        yield seen
        # The last heartbeat of the crowd's time may still be under way.
        so_far = len(timer.heartbeats.answers)
        airflow.wait_for(lambda: len(timer.heartbeats.answers) > so_far, "the task's next heartbeat", 120)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    seen.heartbeats.answers = timer.heartbeats.answers[earlier:]
