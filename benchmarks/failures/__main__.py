"""Measure how errors are grouped into kinds, and which notes are taken for their fixes."""

from __future__ import annotations

import sys

from benchmarks.failures.grouping import HELD_OUT, LEAST_RIGHT, TUNING, group, match, read


def main() -> int:
    is_met = True
    for path in (TUNING, HELD_OUT):
        kinds = read(path)
        grouping, matching = group(kinds), match(kinds)
        share = grouping.right / grouping.errors
        is_met &= share >= LEAST_RIGHT
        print(
            f"{path.name}: {grouping.right} of {grouping.errors} errors right ({share:.1%}), {len(kinds)} kinds"
        )
        print(f"  Split: {grouping.split}\n  Merged: {grouping.merged}")
        print(f"  Notes found: {matching.found} of {sum(bool(kind.note) for kind in kinds)}")
        print(f"  Missed: {matching.missed}\n  Shown another kind's note: {matching.wrong}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
