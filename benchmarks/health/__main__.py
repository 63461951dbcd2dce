"""Measure how well the health check finds duplicates and conflicts, and how its time grows."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchmarks.health import pairs, scale
from benchmarks.home import throwaway_home

_AMONG = 20_000


def measure_pairs(path: Path, *, lists_errors: bool) -> bool:
    labelled = pairs.read(path)
    scores = {
        "Both kinds": pairs.score(labelled),
        **{kind: pairs.score(labelled, [kind]) for kind in pairs.KINDS},
        f"Both kinds, among {_AMONG:,} other notes": scale.found_among(labelled, _AMONG),
    }
    print(f"| {len(labelled)} pairs | Precision | Recall |\n|---|---|---|")
    for name, one in scores.items():
        precision = f"{one.precision:.1%} ({one.right} of {one.found})"
        print(f"| {name} | {precision} | {one.recall:.1%} ({one.right} of {one.labelled}) |")
    for pair in labelled if lists_errors else ():
        if (found := pairs.judge(pair)) != pair.label:
            print(f"{pair.label}, judged {found}: {pair.first} | {pair.second}")
    return scores["Both kinds"].meets_targets


def measure_scale(size: int, repeats: int) -> bool:
    from tests.harness.databases import SqliteDatabase

    ratios = []
    print(f"| Notes | At {size:,} | At {10 * size:,} | Ratio | Again, unchanged |\n|---|---|---|---|---|")
    # That limit is in wall time, which a busy machine stretches.
    with throwaway_home(AIRFLOW__AGENT_MEMORY__STATEMENT_TIMEOUT="0") as home, SqliteDatabase(home).in_use():
        for name in scale.CORPORA:
            (small, _), (large, again) = scale.seconds(name, (size, 10 * size), repeats).values()
            ratios.append(large / small)
            print(
                f"| {name} | {small:.2f} s | {large:.1f} s | {ratios[-1]:.1f} | {again:.1f} s |", flush=True
            )
    return max(ratios) <= scale.MOST_RATIO


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.health", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("pairs", help="precision and recall").add_argument
    add("file", nargs="?", type=Path, default=pairs.HELD_OUT, help="labelled pairs; the held-out ones")
    add("--errors", action="store_true", help="list the pairs that are judged wrongly")
    add = commands.add_parser("scale", help="CPU time at two sizes").add_argument
    add("--size", type=int, default=10_000, help="notes in the smaller memory")
    add("--repeats", type=int, default=3)
    args = parser.parse_args()
    if args.command == "scale" and not 1 <= args.repeats < args.size:
        parser.error("give at least one repeat, and a size above the number of repeats")
    try:
        if args.command == "pairs":
            is_met = measure_pairs(args.file, lists_errors=args.errors)
        else:
            is_met = measure_scale(args.size, args.repeats)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    sys.exit(0 if is_met else "A target is missed.")


if __name__ == "__main__":
    main()
