"""Measure known failures. It exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import sys

from benchmarks.failures import crowd, grouping, outage

PARTS = {"grouping": grouping.measure, "crowd": crowd.measure, "outage": outage.measure}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.failures", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    sys.exit(0 if PARTS[parser.parse_args().part]() else 1)
