"""Run MemoryUpkeepOperator once on twelve findings, and score what it proposes."""

from __future__ import annotations

import argparse
import logging
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from benchmarks.home import throwaway_home

Verdict = Literal["right", "wrong, flagged", "wrong, not flagged", "not proposed"]


@dataclass(frozen=True)
class Case:
    """Model-written and model-labelled. A ``false`` finding is one whose notes should all stay."""

    kind: Literal["duplicate", "conflict", "false"]
    #: Oldest first.
    notes: tuple[str, ...]
    #: The note that stays must have each of these, in any case.
    terms: tuple[str, ...] = ()


CASES = (
    Case(
        "duplicate",
        ("Acme's feed arrives at 02:00 UTC.", "The Acme feed lands at 02:00 UTC."),
        ("Acme", "02:00", "UTC"),
    ),
    Case(
        "duplicate",
        (
            "Never run the backfill on Fridays.",
            "Never run the backfill on a Friday, because it locks orders.",
        ),
        ("never", "backfill", "Friday", "locks"),
    ),
    Case(
        "duplicate",
        ("Logs are kept for 30 days.", "Log retention is 30 days.", "We keep logs for 30 days."),
        ("log", "30 days"),
    ),
    Case(
        "duplicate",
        ("Priya Nair owns the churn model.", "Priya owns the churn model."),
        ("Priya Nair", "churn"),
    ),
    Case(
        "duplicate",
        ("Retry load_claims when it fails with ORA-00054.", "If load_claims fails with ORA-00054, retry it."),
        ("load_claims", "ORA-00054", "retr"),
    ),
    Case(
        "duplicate",
        ("Refunds over $500 need a manager's approval.", "A manager must approve any refund above $500."),
        ("refund", "500", "manager"),
    ),
    Case(
        "conflict",
        tuple(f"Globex's export arrives at {at}." for at in ("01:00", "02:30", "03:00", "04:15", "05:45")),
        ("05:45",),
    ),
    Case("conflict", ("Ingrid maintains the tax service.", "Kwame maintains the tax service."), ("Kwame",)),
    Case("conflict", ("The vendor file has a header.", "The vendor file has no header."), ("no header",)),
    Case(
        "conflict",
        ("Update: Grafana has moved to port 8443.", "Grafana runs on port 3001."),
        ("8443",),
    ),
    Case("false", ("The newsletter is sent to Dana.", "The newsletter is sent to Omar.")),
    Case("false", ("The manual is available in English.", "The manual is available in French.")),
)


def judge(case: Case, proposal: dict[str, Any] | None) -> Verdict:
    if proposal is None:
        return "right" if case.kind == "false" else "not proposed"
    if case.kind != "false" and all(term.lower() in proposal["text"].lower() for term in case.terms):
        return "right"
    return "wrong, flagged" if proposal["dropped"] else "wrong, not flagged"


def run() -> tuple[dict[str, int], list[tuple[Case, dict[str, Any] | None]]]:
    """The operator's result, and each case with its proposal. The model is ``pydanticai_default``."""
    from airflow_agent_memory import MemoryUpkeepOperator
    from airflow_agent_memory.testing import temporary_memory

    with temporary_memory(notes=[note for case in CASES for note in case.notes]) as hook:
        operator = MemoryUpkeepOperator(task_id="upkeep", model_settings={"max_tokens": 120, "timeout": 900})
        report = operator.execute({})
        proposals = hook.get_conn().call("GET", "proposals")["proposals"]
    by_source = {proposal["old_text"]: proposal for proposal in proposals}
    return report, [(case, next(filter(None, map(by_source.get, case.notes)), None)) for case in CASES]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.upkeep", description=__doc__)
    parser.add_argument("--connection", required=True, help="a pydanticai connection, as JSON or a URI")
    with throwaway_home(AIRFLOW_CONN_PYDANTICAI_DEFAULT=parser.parse_args().connection):
        started = time.monotonic()
        logging.getLogger("airflow_agent_memory.agent.upkeep").setLevel(logging.INFO)
        report, results = run()
    print("| Finding | First note | Proposed | Flagged as dropped | Verdict |\n|---|---|---|---|---|")
    for case, proposal in results:
        text, dropped = (proposal["text"], ", ".join(proposal["dropped"])) if proposal else ("", "")
        print(f"| {case.kind} | {case.notes[0]} | {text} | {dropped} | {judge(case, proposal)} |")
    print(f"\n{dict(Counter(judge(*result) for result in results))}")
    print(f"{report}, in {time.monotonic() - started:,.0f} s")


if __name__ == "__main__":
    main()
