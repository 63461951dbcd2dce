"""Draw the saved results: for each target, its worst case as a share of what the target allows."""

from __future__ import annotations

import re
from pathlib import Path

from matplotlib import pyplot
from matplotlib.ticker import PercentFormatter

from benchmarks.speed import figures

_IMAGE = Path(__file__).parents[2] / "docs" / "images" / "speed.png"
#: A bar's label, its benchmark, and a pattern for the figures that it stands for.
_BARS = (
    ("Search by words / faster peer", "peers", "words"),
    ("Search with embeddings / faster peer", "peers", "embeddings"),
    ("Search and load, 10,000 notes / Variable GET", "requests", "at 10,000"),
    ("Search and load, 100,000 notes / Variable GET", "requests", "(Search|Load) at 100,000"),
    ("Remember, 100,000 / 1,000 notes", "requests", "Remember"),
    ("PUT, GET, first search, 100,000 / 10,000 notes", "bulk", "beside"),
    ("Task with memory / stock operator", "tasks", "stock"),
    ("Parsing / stock operator", "parsing", ""),
    ("Plugin at a task's start", "tasks", "plugin"),
    ("Server memory for 100,000 notes", "memory", "100,000"),
)


def main() -> None:
    picture, axes = pyplot.subplots(figsize=(9.5, 4.6), layout="constrained")
    for label, benchmark, pattern in _BARS:
        cases = [one for one in figures.load(benchmark, "sqlite") if re.search(pattern, one.work)]
        worst = max(cases, key=lambda one: one.judged)
        assert worst.most
        bar = axes.barh(
            label, worst.judged / worst.most, 0.6, color="#c8502d" if worst.is_missed else "#2f6fb0"
        )
        unit = "x" if worst.beside else f" {worst.unit}"
        text = f"{worst.judged:.3g}{unit} (target {worst.most:g}{unit}{', missed' * worst.is_missed})"
        axes.bar_label(bar, [text], padding=4, bbox={"color": "white", "pad": 1})
    axes.axvline(1, color="#444444", linestyle="--", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.6)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Share of what the target allows (shorter is better)")
    axes.set_title("The worst case of each speed target, on SQLite", loc="left", fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    _IMAGE.parent.mkdir(exist_ok=True)
    picture.savefig(_IMAGE, dpi=120)


if __name__ == "__main__":
    main()
