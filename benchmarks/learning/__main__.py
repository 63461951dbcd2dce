"""Teach an agent in some runs and ask it in later ones: with no memory, with its tools, and with `learn`."""

from __future__ import annotations

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.learning.cases import Case, load, steps
from benchmarks.learning.scoring import Run, summarize, table

MODES: dict[str, dict[str, Any] | None] = {
    "none": None,
    "tools": {"enabled": True},
    "learn": {"learn": True, "tools": False},
    "learn+tools": {"learn": True},
}
# Bound now, because Airflow's output is later sent to a file.
report = partial(print, file=sys.stderr, flush=True)

Results = dict[str, list[Run]]


def main() -> None:
    cases = load()
    names = sorted({name for case in cases for name in (case.id, case.dag)})
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    add = parser.add_argument
    add("--connection", help="a pydanticai connection, as JSON or a URI; without it, only print the table")
    add("--modes", nargs="+", choices=MODES, default=["none", "tools", "learn"])
    add(
        "--cases", nargs="+", choices=names, default=names, metavar="NAME", help="ids of cases, or their DAGs"
    )
    add(
        "--quick",
        action="store_true",
        help="skip a teaching run's own answer if it has no tools; nothing scores it or learns from it",
    )
    add(
        "--output",
        type=Path,
        default=Path("learning-results.json"),
        help="gets every request, answer and note; DAGs that it already holds for a mode are not run again",
    )
    arguments = parser.parse_args()
    output: Path = arguments.output
    if not arguments.connection and not output.exists():
        parser.error(f"{output} holds no results yet. Give --connection to make them.")

    saved = json.loads(output.read_text()) if output.exists() else {}
    results = {mode: [Run(**run) for run in runs] for mode, runs in saved.items()}
    if arguments.connection:
        chosen = [case for case in cases if {case.id, case.dag} & set(arguments.cases)]
        log = output.with_suffix(".log")
        try:
            with throwaway_airflow(arguments.connection, log):
                for mode in dict.fromkeys(arguments.modes):
                    run_mode(mode, chosen, results, output, quick=arguments.quick)
        except (RuntimeError, subprocess.CalledProcessError) as error:
            sys.exit(f"{error}\nAirflow's log is in {log}.")
    baseline = results.get("none", [])
    print(table({mode: summarize(results[mode], cases, baseline) for mode in MODES if results.get(mode)}))


def run_mode(mode: str, cases: Sequence[Case], results: Results, output: Path, *, quick: bool) -> None:
    """Save after each DAG. No memory is shared between DAGs, so a stopped benchmark can resume there."""
    from benchmarks.learning.running import run_step

    dag_of = {case.id: case.dag for case in load()}
    for dag in dict.fromkeys(case.dag for case in cases):
        plan = steps([case for case in cases if case.dag == dag], with_memory=MODES[mode] is not None)
        earlier = results.get(mode, [])
        if {(case.id, stage) for case, stage in plan} <= {(run.case, run.stage) for run in earlier}:
            continue
        runs = [run for run in earlier if dag_of[run.case] != dag]
        for case, stage in plan:
            run = run_step(f"{dag}_{list(MODES).index(mode)}", case, stage, MODES[mode], quick=quick)
            runs.append(run)
            outcome = "failed" if run.error else "done"
            report(f"{mode} {case.id} {stage}: {outcome}, {len(run.written)} note(s), {run.seconds} s")
        results[mode] = runs
        draft = output.with_suffix(".partial")
        draft.write_text(json.dumps(results, default=asdict, indent=1) + "\n")
        draft.replace(output)


@contextmanager
def throwaway_airflow(connection: str, log_path: Path) -> Iterator[None]:
    """Give this process an Airflow home with a new SQLite database. Airflow must not be imported yet."""
    with tempfile.TemporaryDirectory(prefix="agent-memory-learning-") as home:
        for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
            del os.environ[name]
        os.environ.update(
            AIRFLOW_HOME=home,
            AIRFLOW_CONN_PYDANTICAI_DEFAULT=connection,
            AIRFLOW__CORE__LOAD_EXAMPLES="False",
            # So that the figures do not depend on the speed of the machine that serves the model.
            AIRFLOW__AGENT_MEMORY__LEARN_TIMEOUT="900",
            AIRFLOW__API_AUTH__JWT_SECRET=secrets.token_hex(32),
        )
        log = log_path.open("a", buffering=1)  # Left open: Airflow's log handlers use it until exit.
        subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], stdout=log, stderr=log, check=True)
        with redirect_stdout(log), redirect_stderr(log):
            yield


if __name__ == "__main__":
    main()
