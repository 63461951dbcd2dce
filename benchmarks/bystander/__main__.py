"""Send crowds of memory requests to a real Airflow, and measure what a task and a client beside them see."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.bystander import watching
from benchmarks.bystander.crowds import CROWDS, Stage, write_rates
from benchmarks.bystander.watching import HeartbeatTimer, Timings
from benchmarks.speed import server

MOST_SECONDS = 2
MOST_GROWTH_MB = 600
LEAST_SHARE_OF_VARIABLE_RATE = 0.5
_RATE = "rate"
_COLUMNS = "Crowd", "Took, s", "Worst Variable, s", "Worst heartbeat, s", "Growth, MB", "503s", "500s", "Lost"


def measure(stage: Stage, timer: HeartbeatTimer, name: str, bytes_at_start: int) -> list[str]:
    """Print one crowd's row, and return the targets that it missed."""
    crowd = CROWDS[name](stage)
    stage.timings = Timings()
    with watching.watching(stage.airflow, timer) as seen:
        started = time.perf_counter()
        crowd()
        took = time.perf_counter() - started
    variable, heartbeat = (max(one.answers)[0] for one in (seen.variable, seen.heartbeats))
    growth = round((seen.most_bytes - bytes_at_start) / 1e6)
    airflows = [status for _, status in seen.variable.answers + seen.heartbeats.answers]
    ours = [status for _, status in stage.timings.answers]
    failed = sum(status >= 400 for status in airflows) + sum(
        status >= 500 and status != 503 for status in ours
    )
    lost = stage.faults.pop("lost", 0)
    row = CROWDS[name].__doc__, f"{took:.0f}", f"{variable:.2f}", f"{heartbeat:.2f}", growth
    print("|", " | ".join(map(str, (*row, ours.count(503), failed, lost))), "|", flush=True)
    missed = {
        f"Airflow took more than {MOST_SECONDS} s": max(variable, heartbeat) > MOST_SECONDS,
        f"the server grew by {MOST_GROWTH_MB} MB or more": growth >= MOST_GROWTH_MB,
        "requests failed": failed,
        "acknowledged writes were lost": lost,
    }
    return [f"{name}: {target}" for target, is_missed in missed.items() if is_missed]


def run(database: str, scale: float, names: list[str]) -> list[str]:
    """Returns the targets that were missed."""
    with ExitStack() as stack:
        dags = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (dags / "bystander.py").write_text(watching.DAG)
        timer = stack.enter_context(HeartbeatTimer())
        stack.callback(timer.shutdown)
        env = {
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": timer.url,
            "AIRFLOW__CORE__PARALLELISM": "1",
            "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
        }
        airflow = stack.enter_context(server.running(database, dag_folders=[dags], env=env))
        timer.upstream.base_url = airflow.url
        server.join(airflow)
        # Airflow builds its execution API on the first request, which can outlast a task's patience.
        timer.upstream.get("/execution/health/ping")
        bystander = airflow.trigger("bystander")
        try:
            airflow.wait_for(lambda: timer.heartbeats.answers, "the task's first heartbeat", 120)
        except TimeoutError as error:  # The logs are deleted with Airflow's home.
            error.add_note((airflow.home / "scheduler.log").read_text()[-8000:])
            raise
        stage, bytes_at_start, missed = Stage(airflow, scale), watching.server_bytes(airflow), []

        print("|", " | ".join(_COLUMNS), "|\n" + "|---" * len(_COLUMNS) + "|")
        for name in names:
            # SQLite has no row locks: the benchmark would itself be locking all of Airflow's database.
            if name != _RATE and (name, database) != ("locked_scope", "sqlite"):
                missed += measure(stage, timer, name, bytes_at_start)

        (dags / "finish").touch()
        airflow.wait_for(lambda: bystander.state in ("success", "failed"), "the task to end")
        print(f"\nThe task beside them ended as {bystander.state}.")
        if bystander.state != "success":
            missed.append("the task failed")
        # On SQLite, Airflow's own Variable writes fail with a few writers, with or without this plugin.
        if _RATE in names and database == "postgres":
            notes, variables = write_rates(stage)
            print(f"32 writers made {notes:.0f} notes or {variables:.0f} Variables a second.")
            if notes < LEAST_SHARE_OF_VARIABLE_RATE * variables:
                missed.append("remember was less than half as fast as Variable writes")
        return missed + [f"{fault} ({times} times)" for fault, times in (+stage.faults).items()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bystander", description=__doc__)
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--scale", type=float, default=1, help="Shrinks the data, not the number of callers.")
    parser.add_argument("--only", nargs="+", choices=[*CROWDS, _RATE], default=[*CROWDS, _RATE])
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("give a scale above 0 and at most 1")
    missed = run(args.database, args.scale, args.only)
    for target in missed:
        print(f"Missed: {target}")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
