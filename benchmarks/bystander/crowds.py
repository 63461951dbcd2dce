"""The crowds. Each prepares its data, and returns the part that is watched."""

from __future__ import annotations

import hashlib
import json
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any, TypeVar

import httpx

from benchmarks.bystander import archives
from benchmarks.bystander.watching import Timings
from benchmarks.speed import corpus
from benchmarks.speed.figures import medians
from benchmarks.speed.server import scope
from dev.local_airflow import MEMORY_API, LocalAirflow
from dev.processes import Process

T = TypeVar("T")
Crowd = Callable[[], None]

_MB = 1_000_000
_RETRY_SECONDS = 120
_RATE_ROUNDS = 3
# Airflow checks a user's token against the database on its event loop. Once its Variable writes hold all 15
# pooled connections, that check waits 30 s for one and fails, as releasing one needs the loop too.
_MOST_VARIABLE_WRITES = 12


@dataclass
class Stage:
    """An Airflow, and what its crowds have met."""

    airflow: LocalAirflow
    scale: float
    timings: Timings = field(default_factory=Timings)
    faults: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=128)
        self.http = httpx.Client(base_url=self.airflow.url, timeout=120, trust_env=False, limits=limits)
        self.admin, self.viewer = (
            self.airflow.client(one).headers["Authorization"] for one in ("admin", "viewer")
        )

    def sized(self, full: int) -> int:
        return max(2, round(full * self.scale))

    def tasks(self, dag_id: str, number: int) -> list[str]:
        """The ``Authorization`` headers of running tasks."""
        from tests.harness.api import start_task

        return [start_task(dag_id, map_index=index).authorization for index in range(number)]

    def call(
        self, caller: str, method: str, path: str, *, expect: Sequence[int] = (200, 201), **arguments: Any
    ) -> httpx.Response:
        """Like the hook, repeat a request for as long as the server asks for that."""
        headers = {
            "Authorization": caller,
            "Content-Type": "application/json",
            "Idempotency-Key": uuid.uuid4().hex,
        }
        request = self.http.build_request(method, path, headers=headers, **arguments)
        deadline = time.monotonic() + _RETRY_SECONDS
        response = self.timings.send(self.http, request)
        while (
            response.status_code not in expect
            and "Retry-After" in response.headers
            and time.monotonic() < deadline
        ):
            time.sleep(int(response.headers["Retry-After"]))
            response = self.timings.send(self.http, request)
        if response.status_code not in expect:
            self.faults[f"{response.status_code} from {method} {path}: {response.text[:200]}"] += 1
        return response

    def command(self, *arguments: str) -> None:
        command = [sys.executable, "-m", "airflow", "agent-memory", *arguments]
        Process(command, self.airflow.home / "commands.log", self.airflow.environment).finish()

    def archive(self, records: Iterable[archives.Record]) -> str:
        return str(archives.write(self.airflow.home / "archive.jsonl", records))

    def count_lost(self, acknowledged: Iterable[str], stored: Iterable[str]) -> None:
        self.faults["lost"] += len(set(acknowledged) - set(stored))

    def remember_during(
        self, dag_id: str, tasks: Sequence[str], event: Callable[[], object], pause: float = 0
    ) -> None:
        """Have each task add notes until ``event`` returns, and check that all are kept."""
        acknowledged: list[str] = []
        path, numbers = f"{scope(dag_id)}/notes", count()

        def remember(task: str) -> None:
            text = f"Batch {next(numbers)} of the ledger arrived late."
            if self.call(task, "POST", path, json={"text": text}).is_success:
                acknowledged.append(text)
            time.sleep(pause)

        repeat_during(event, remember, tasks)
        if acknowledged:
            stored = self.call(self.admin, "GET", scope(dag_id)).json()["content"]
            self.count_lost(acknowledged, (line.removeprefix("- ") for line in stored.splitlines()))


def at_once(work: Callable[[T], object], each: Sequence[T]) -> None:
    with ThreadPoolExecutor(len(each)) as threads:
        list(threads.map(work, each))


def repeat_during(event: Callable[[], object], step: Callable[[T], object], each: Sequence[T]) -> None:
    over = threading.Event()

    def repeat(one: T) -> None:
        while not over.is_set():
            step(one)

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(at_once, repeat, each)
        try:
            event()
        finally:
            over.set()
        repeating.result()


def import_beside_writers(stage: Stage) -> Crowd:
    """Import 50,000 run records while 64 tasks remember in that DAG"""
    imported = archives.scope("imported", [list(islice(corpus.notes(), 5))])
    file = stage.archive([imported, *archives.tries(imported, stage.sized(50_000))])
    tasks = stage.tasks("imported", 64)

    def crowd() -> None:
        stage.remember_during("imported", tasks, lambda: stage.command("import", file), pause=2)

    return crowd


def appends(stage: Stage) -> Crowd:
    """64 appends to a 5 MB file"""
    agent = f"{MEMORY_API}/agents/appender"
    stage.call(stage.admin, "PUT", f"{agent}/files/log.md", content=_text(stage.sized(5 * _MB)))
    tasks = stage.tasks("appending", 64)

    def crowd() -> None:
        acknowledged = []

        def append(number: int) -> None:
            edit = {"path": "log.md", "new_text": f"\nLine {number}\n"}
            if stage.call(tasks[number], "POST", f"{agent}/edit", json=edit).is_success:
                acknowledged.append(f"Line {number}")

        at_once(append, range(len(tasks)))
        stage.count_lost(
            acknowledged, stage.call(stage.admin, "GET", f"{agent}/files/log.md").text.splitlines()
        )

    return crowd


def cold_loads(stage: Stage) -> Crowd:
    """48 loads of a cold scope of 100,000 notes"""
    notes = list(islice(corpus.notes(), stage.sized(100_000)))
    stage.command("import", stage.archive([archives.scope("cold", [notes])]))
    tasks, query = stage.tasks("cold", 48), {"q": next(corpus.queries())}
    return lambda: at_once(lambda task: stage.call(task, "POST", f"{scope('cold')}/load", json=query), tasks)


def nested_json(stage: Stage) -> Crowd:
    """A viewer, then an admin, PUTs 56 MB of nested JSON lists"""
    body = b'{"content": [' + b"[[[]]]," * stage.sized(8 * _MB) + b"[]]}"

    def crowd() -> None:
        stage.call(stage.viewer, "PUT", scope("nested"), content=body, expect=[403])
        stage.call(stage.admin, "PUT", scope("nested"), content=body, expect=[400, 413])

    return crowd


def locked_scope(stage: Stage) -> Crowd:
    """A scope's row is locked, five writers wait, and another DAG loads"""
    from airflow import settings

    writers, [loader] = stage.tasks("locked", 5), stage.tasks("unlocked", 1)
    stage.call(stage.admin, "PUT", scope("locked"), json={"content": "- First.\n"})

    def lock_and_load() -> None:
        with settings.get_engine().begin() as connection:
            connection.exec_driver_sql("SELECT 1 FROM agent_memory_scope WHERE dag_id = 'locked' FOR UPDATE")
            for _ in range(stage.sized(24)):  # At full size, for longer than `lock_timeout`.
                time.sleep(0.5)
                response = stage.call(loader, "POST", f"{scope('unlocked')}/load", json={}, expect=[200, 503])
                stage.faults["Another DAG's load got 503"] += response.is_error

    def crowd() -> None:
        stage.remember_during("locked", writers, lock_and_load)

    return crowd


def long_history(stage: Stage) -> Crowd:
    """24 reads of the history of a note corrected 20,000 times"""
    wordings = [[f"The watermark is {number}."] for number in range(stage.sized(20_000))]
    stage.command("import", stage.archive([archives.scope("corrected", wordings)]))
    return lambda: at_once(
        lambda _: stage.call(stage.admin, "GET", f"{scope('corrected')}/history"), range(24)
    )


def clean_beside_writers(stage: Stage) -> Crowd:
    """`clean` over 300,000 versions while 8 tasks remember in that DAG"""
    wordings = [[f"Table {n} has {day} rows." for n in range(stage.sized(10_000))] for day in range(31)]
    stage.command("import", stage.archive([archives.scope("cleaned", wordings, days_ago=400)]))
    tasks = stage.tasks("cleaned", 8)

    def crowd() -> None:
        stage.remember_during(
            "cleaned", tasks, lambda: stage.command("clean", "--keep-days", "90"), pause=0.5
        )

    return crowd


def seeding_beside_writers(stage: Stage) -> Crowd:
    """Import 90,000 notes of Markdown, `move` them into a DAG in use, and `clear` it"""
    file = stage.airflow.home / "seed.md"
    file.write_text(corpus.document(stage.sized(90_000)))
    seeded, merged = stage.tasks("seeded", 8), stage.tasks("merged", 8)

    def crowd() -> None:
        stage.remember_during("seeded", seeded, lambda: stage.command("import", str(file), "-d", "seeded"), 2)
        stage.remember_during("merged", merged, lambda: stage.command("move", "seeded", "merged"), 2)
        stage.command("clear", "-d", "merged", "--yes")

    return crowd


def costly_documents(stage: Stage) -> Crowd:
    """A 20 MB Chinese paragraph; 20 MB of `- a`; 299,000 headings"""
    size = stage.sized(20 * _MB)
    documents = ("数据仓库每天凌晨加载" * (size // 30), "- a\n" * (size // 4), "# a\n" * stage.sized(299_000))
    bodies = [json.dumps({"content": document}).encode() for document in documents]

    def crowd() -> None:
        for number, body in enumerate(bodies):  # Scaled down, they may be within the limits.
            expect = [413] if stage.scale == 1 else [200, 413]
            stage.call(stage.admin, "PUT", scope(f"costly_{number}"), content=body, expect=expect)

    return crowd


def uploads(stage: Stage) -> Crowd:
    """Eight uploads of 49 MB of text"""
    data = _text(stage.sized(49 * _MB))

    def upload(number: int) -> None:
        files = f"{MEMORY_API}/agents/uploader-{number}/files"
        if stage.call(stage.admin, "PUT", f"{files}/large.txt", content=data).is_success:
            stored = stage.call(stage.admin, "GET", files).json()["files"]
            stage.count_lost([hashlib.sha256(data).hexdigest()], (file["digest"] for file in stored))

    return lambda: at_once(upload, range(8))


def write_rates(stage: Stage) -> tuple[float, float]:
    """Acknowledged writes per second by 32 writers: of notes to one scope, and of new Variables."""
    tasks, seconds, numbers = stage.tasks("rate", 32), max(1, 4 * stage.scale), count()
    under_way = threading.Semaphore(_MOST_VARIABLE_WRITES)

    def remember(task: str) -> httpx.Response:
        note = {"text": f"Batch {next(numbers)} of the ledger arrived late."}
        return stage.call(task, "POST", f"{scope('rate')}/notes", json=note)

    def set_variable(_: str) -> httpx.Response:
        variable = {"key": f"v{next(numbers)}", "value": "1"}
        with under_way:
            return stage.call(stage.admin, "POST", "/api/v2/variables", json=variable)

    def rate(write: Callable[[str], httpx.Response]) -> float:
        answers, started = [], time.perf_counter()
        repeat_during(lambda: time.sleep(seconds), lambda task: answers.append(write(task)), tasks)
        return sum(answer.is_success for answer in answers) / (time.perf_counter() - started)

    rates = medians({write: partial(rate, write) for write in (remember, set_variable)}, _RATE_ROUNDS)
    return rates[remember], rates[set_variable]


def _text(size: int) -> bytes:
    lines = "".join(f"{note}\n" for note in islice(corpus.notes(), 997)).encode("ascii", "ignore")
    return (lines * (size // len(lines) + 1))[:size]


CROWDS = {
    crowd.__name__: crowd
    for crowd in (
        import_beside_writers,
        appends,
        cold_loads,
        nested_json,
        locked_scope,
        long_history,
        clean_beside_writers,
        seeding_beside_writers,
        costly_documents,
        uploads,
    )
}
