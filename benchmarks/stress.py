"""Write to one scope from many threads while the API server is killed, and check what it kept."""

from __future__ import annotations

import argparse
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from dev.local_airflow import MEMORY_API
from dev.processes import wait_for
from tests.harness.deployment import Deployment
from tests.harness.servers import postgres_server

SCOPE = f"{MEMORY_API}/dags/stress"
#: Every so many writes, a writer corrects its first note in place of adding one.
CORRECTION_EVERY = 5
CUT_OFF = "cut off"


@dataclass
class Writer:
    """One client. Like the hook, it repeats a write until that is acknowledged."""

    number: int
    writes: int
    #: The id of each acknowledged note that has not been corrected since, by its text.
    acknowledged: dict[str, str] = field(default_factory=dict)
    #: The body of the write that is not acknowledged yet.
    pending: dict[str, str] = field(default_factory=dict)
    answers: Counter[int | str] = field(default_factory=Counter)
    outcomes: list[str] = field(default_factory=list)

    def run(self, client: httpx.Client, may_write: threading.Event) -> None:
        corrected = ""
        for step in range(self.writes):
            text = f"Writer {self.number} saw batch {step}"
            self.pending = {"text": text}
            if step % CORRECTION_EVERY == 0:
                self.pending |= {"replaces": corrected} if corrected else {}
                corrected = text
            note = self._send(client, may_write)
            self.acknowledged.pop(self.pending.get("replaces", ""), None)
            self.acknowledged[text] = note["id"]
            self.outcomes.append(note["outcome"])
            self.pending = {}

    def _send(self, client: httpx.Client, may_write: threading.Event) -> Any:
        while True:
            may_write.wait()
            try:
                response = client.post(f"{SCOPE}/notes", json=self.pending)
            except httpx.TransportError:
                self.answers[CUT_OFF] += 1
                continue
            self.answers[response.status_code] += 1
            if not response.is_server_error:
                return response.raise_for_status().json()
            time.sleep(0.1)


def audit(writers: Sequence[Writer], notes: Sequence[dict[str, str]]) -> Counter[str]:
    """Count the faults in a scope's notes. A pending write may be there or not, but never in part."""
    stored = {note["text"]: note["id"] for note in notes}
    faults = Counter({"Notes doubled": len(notes) - len(stored)})
    unexplained = set(stored)
    for writer in writers:
        old, new = writer.pending.get("replaces"), writer.pending.get("text")
        faults["Acknowledged writes lost"] += sum(
            text != old and stored.get(text) != note_id for text, note_id in writer.acknowledged.items()
        )
        faults["Corrections that left both or neither"] += bool(old) and (old in stored) == (new in stored)
        unexplained -= {*writer.acknowledged, new}
    faults["Corrected notes that came back"] = len(unexplained)
    return faults


def stress(airflow: Deployment, writers: Sequence[Writer], kills: int) -> tuple[dict[str, int], Counter[str]]:
    """Returns what happened, and the faults."""
    client, total = airflow.client("op"), sum(writer.writes for writer in writers)
    faults: Counter[str] = Counter()
    corrections_cut_off, downtime = 0, 0.0
    may_write = threading.Event()

    def read(route: str, limit: int) -> Any:
        return client.get(f"{SCOPE}/{route}", params={"limit": limit}).raise_for_status().json()

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(len(writers)))
        # On an error, the writers wake to closed clients and end.
        stack.callback(may_write.set)
        options = {"base_url": airflow.url, "headers": client.headers, "timeout": 120, "trust_env": False}
        running = [
            pool.submit(writer.run, stack.enter_context(httpx.Client(**options)), may_write)
            for writer in writers
        ]
        start = time.monotonic()
        for kill in range(1, kills + 1):
            may_write.set()
            _wait_for_writes(airflow, writers, running, total * kill // (kills + 1))
            # Writers wait until the audit is over, or their retries would hide a half-made write.
            may_write.clear()
            killed = time.monotonic()
            airflow.kill_api_server()
            airflow.start_api_server()
            faults.update(audit(writers, read("notes", 100_000)["notes"]))
            corrections_cut_off += sum("replaces" in writer.pending for writer in writers)
            downtime += time.monotonic() - killed
            print(f"Killed and restarted {kill} of {kills} times", file=sys.stderr)
        may_write.set()
        _wait_for_writes(airflow, writers, running, total)
        seconds = time.monotonic() - start - downtime

    faults.update(audit(writers, read("notes", 100_000)["notes"]))
    faults["Revisions more or fewer than writes"] = abs(read("history", 1)["total_entries"] - total)
    answers = sum((writer.answers for writer in writers), Counter())
    faults["Answers of 500"] = answers[500]
    figures = {
        "Writes acknowledged": sum(len(writer.outcomes) for writer in writers),
        "Retries after a lost connection": answers[CUT_OFF],
        "Retries after a 503": answers[503],
        "Retries that found their write already made": sum(w.outcomes.count("existing") for w in writers),
        "Corrections in flight at a kill": corrections_cut_off,
        "Writes per second, restarts left out": round(total / seconds),
    }
    return figures, faults


def _wait_for_writes(
    airflow: Deployment, writers: Sequence[Writer], running: Sequence[Future[None]], count: int
) -> None:
    def reached() -> bool:
        airflow.check_running()
        for future in running:
            if future.done():
                future.result()
        return sum(len(writer.outcomes) for writer in writers) >= count

    wait_for(reached, f"{count} writes", timeout=60 + count, interval=0.05)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stress", description=__doc__)
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--writers", type=int, default=32)
    parser.add_argument("--writes", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=5)
    args = parser.parse_args()
    if not (1 <= args.writers <= args.writes <= 100_000 and args.kills >= 0):
        parser.error("give 1 <= writers <= writes <= 100000, and kills >= 0")
    writers = [Writer(n, len(range(n, args.writes, args.writers))) for n in range(args.writers)]

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = f"sqlite:///{home / 'airflow.db'}"
        if args.database == "postgres":
            url = stack.enter_context(postgres_server()).create_database()
        airflow = stack.enter_context(Deployment(home=home, database_url=url, preload=False))
        figures, faults = stress(airflow, writers, args.kills)
    print(f"| | {args.database} |\n|---|---|")
    for name, figure in {**figures, **faults}.items():
        print(f"| {name} | {figure:,} |")
    sys.exit(1 if faults.total() else 0)


if __name__ == "__main__":
    main()
