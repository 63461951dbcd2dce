"""Run one speed benchmark, print its figures and save them for the report."""

from __future__ import annotations

import argparse
from importlib import import_module

from benchmarks.speed import figures

BENCHMARKS = ("peers", "requests", "bulk", "tasks", "parsing", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    args = parser.parse_args()
    measured = []
    for figure in import_module(f"benchmarks.speed.{args.benchmark}").measure(args.database):
        print(figure, flush=True)
        measured.append(figure)
    figures.save(args.benchmark, args.database, measured)


if __name__ == "__main__":
    main()
