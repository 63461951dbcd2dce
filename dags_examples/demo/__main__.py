"""Start a throwaway Airflow, and show an agent that learns and a failed task that is told its fix."""

from __future__ import annotations

import argparse
import math
import re
import signal
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import httpx

from dags_examples.demo.model_choice import Model, choose_model
from dags_examples.demo.seed import git_settings, seed
from dev.dag_run import DagRun
from dev.local_airflow import MEMORY_API, LocalAirflow
from dev.processes import kill_own_children

EXAMPLES = Path(__file__).resolve().parent.parent
DAG_ID = "log_reader"
FAILED_DAG_ID = "orders_load"
FIRST_LOG = (
    "ERROR - DatabaseError: ORA-01555: snapshot too old\n"
    "Caused by: the export overlapping the 02:00 purge of ORDERS. Rerun it after 03:00."
)
SECOND_LOG = "ERROR - Task failed: ORA-01555: snapshot too old: rollback segment number 9"
PLAIN_DAG_ID = "vendor_drop"
FIX = "The vendor was still uploading. Wait until its .done file is there, then clear the task."

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STARTED = time.monotonic()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m dags_examples.demo", description=__doc__)
    parser.add_argument("--model", help="a pydantic-ai model name, such as anthropic:claude-sonnet-5-5")
    parser.add_argument(
        "--base-url",
        help="a local OpenAI-compatible server, such as http://127.0.0.1:11434/v1; --model is its name there",
    )
    arguments = parser.parse_args()
    if arguments.base_url and not arguments.model:
        parser.error("--base-url needs --model, the name of a model on that server.")
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    try:
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agent-memory-demo-")))
            stack.callback(kill_own_children)
            model = stack.enter_context(choose_model(arguments.model, arguments.base_url))
            step(f"Model: {model.label}")
            step(f"Airflow's home, until you stop: {home}")
            options = {"dag_folders": [EXAMPLES], "model_connection": model.connection, "report": step}
            env = {
                **git_settings(home),
                "AIRFLOW__AGENT_MEMORY__TRACK_FAILURES": "True",
                "AIRFLOW__AGENT_MEMORY__TRIAGE_DAGS": "failure_triage,memory_upkeep",
                "LOG_READER_SMALL_MODEL": str(model.is_local).lower(),
            }
            airflow = stack.enter_context(LocalAirflow(home=home, env=env, **options))
            demonstrate(airflow, model)
            airflow.wait_for(lambda: False, "Ctrl-C", timeout=math.inf)
    except KeyboardInterrupt:
        print("\nStopped Airflow and removed its home.")
    except (RuntimeError, TimeoutError, httpx.HTTPError) as error:
        print(f"\nThe demo failed: {error}", file=sys.stderr)
        return 1
    return 0


def demonstrate(airflow: LocalAirflow, model: Model) -> None:
    step("Adding a few notes, proposals and an agent to look at")
    seed(airflow, chat=not model.is_local)
    step("Parsing the example DAGs")
    airflow.wait_for_dag(DAG_ID)

    step(f"Run 1 of {DAG_ID}: a log that shows its cause")
    triage(airflow, FIRST_LOG)
    saved = airflow.client().get(f"{MEMORY_API}/dags/{DAG_ID}/notes", params={"key": FAILED_DAG_ID})
    show("Run 1 saved", (note["text"] for note in saved.raise_for_status().json()["notes"]))

    step(f"Run 2 of {DAG_ID}: the same error, with no cause in the log")
    show("Run 2 was given", notes_given(triage(airflow, SECOND_LOG)))

    step(f"A plain shell task in {PLAIN_DAG_ID} fails. It uses no model, and no memory")
    fail(airflow)
    failures = f"{MEMORY_API}/dags/{PLAIN_DAG_ID}/failures"
    [kind] = airflow.client().get(failures).raise_for_status().json()["failures"]
    step("Someone writes the fix, as in the task's Memory tab")
    airflow.client().post(f"{failures}/{kind['id']}/fix", json={"text": FIX}).raise_for_status()
    show("The fix", [FIX])
    step("The task fails again, on another file")
    fail(airflow)

    print(f"\nAirflow is at {airflow.url}/dags/{DAG_ID}")
    print("Its Memory tab shows these notes, and Admin > Agent Memory everything else.")
    print(f"The failure and its fix are at {airflow.url}/dags/{PLAIN_DAG_ID}, under Memory > Failures.")
    print(f"Sign in as admin, with the password {airflow.password}")
    print("Press Ctrl-C to stop.", flush=True)


def triage(airflow: LocalAirflow, log: str) -> DagRun:
    show("The log", [log])
    run = airflow.run(DAG_ID, {"failed_dag_id": FAILED_DAG_ID, "log": log})
    show("The agent answered", [run.xcom("triage")])
    return run


def fail(airflow: LocalAirflow) -> None:
    log = airflow.trigger(PLAIN_DAG_ID).wait("failed").log("check_file")
    show("Its log says", re.findall(r"^(?:gzip: |Memory).*", log, re.MULTILINE))


def notes_given(run: DagRun) -> list[str]:
    record = run.airflow.client().get(f"{MEMORY_API}/dags/{run.dag_id}/runs/{run.run_id}")
    tries = record.raise_for_status().json()["tries"]
    return [note["text"] for attempt in tries for load in attempt["loaded"] for note in load["notes"]]


def step(text: str) -> None:
    print(f"[{time.monotonic() - STARTED:3.0f} s] {text}", flush=True)


def show(title: str, lines: Iterable[str]) -> None:
    body = textwrap.indent("\n".join(lines) or "(nothing)", "  ")
    print(textwrap.indent(f"{title}:\n{body}", " " * 8), flush=True)


def interrupt(*_: object) -> None:
    for number in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    sys.exit(main())
