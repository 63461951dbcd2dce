"""Compare the cost of requests and upkeep on some data and on ten times as much."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack

from benchmarks.home import throwaway_home
from tests.harness import databases, servers

MOST_FOR_A_REQUEST = 2
MOST_FOR_THE_WHOLE_STORE = 12
MOST_BYTES_PER_TRY = 1000
_LEAST_SIZE = 10


def run(target: databases.Database, size: int, repeats: int) -> list[str]:
    """Print the table, and return the targets that were missed."""
    from benchmarks.year.measuring import at_size

    at_size(target, _LEAST_SIZE, 1)  # Otherwise only the smaller size would pay for first uses.
    *small, _ = at_size(target, size, repeats)
    *large, bytes_per_try = at_size(target, 10 * size, repeats)
    missed = []
    print(f"| Case | At {size:,}, ms | At {10 * size:,}, ms | Ratio | Target |\n|---|---|---|---|---|")
    for before, after, most in zip(small, large, (MOST_FOR_A_REQUEST, MOST_FOR_THE_WHOLE_STORE), strict=True):
        for name in before:
            ratio = after[name] / before[name]
            print(f"| {name} | {before[name]:,.0f} | {after[name]:,.0f} | {ratio:.1f} | {most} |")
            if ratio > most:
                missed.append(name)
    print(f"\nA try that loads 40 notes stores {bytes_per_try:,.0f} bytes, with indexes.")
    return missed + ["bytes per try"] * (bytes_per_try >= MOST_BYTES_PER_TRY)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.year", description=__doc__)
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--size", type=int, default=2000, help="Tries, corrections and proposals at 1x.")
    parser.add_argument("--repeats", type=int, default=15, help="How often each request is timed.")
    args = parser.parse_args()
    if args.size < _LEAST_SIZE or args.repeats < 1:
        parser.error(f"give a size of at least {_LEAST_SIZE}, and at least one repeat")
    with ExitStack() as stack:
        home = stack.enter_context(throwaway_home())
        target: databases.Database
        if args.database == "postgres":
            target = databases.PostgresDatabase(stack.enter_context(servers.postgres_server()))
        else:
            target = databases.SqliteDatabase(home)
        stack.enter_context(target.in_use())
        missed = run(target, args.size, args.repeats)
    for name in missed:
        print(f"Missed: {name}")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
