"""Time the admin view's pages for a scope of 100,000 notes against one of 100, on a real API server."""

from __future__ import annotations

import statistics
import tempfile
import time
from pathlib import Path

from dev.local_airflow import MEMORY_API, LocalAirflow

SIZES = (100, 100_000)
NOTES_ON_A_PAGE = 25
SAMPLES = 40
PAGES = "/pluginsv2/agent-memory"


def addresses(size: int) -> dict[str, str]:
    scope = f"dag_id=notes_{size}"
    return {
        "Notes, first page": f"{PAGES}/notes?{scope}",
        "Notes, middle page": f"{PAGES}/notes?{scope}&page={size // NOTES_ON_A_PAGE // 2}",
        "Notes, last page": f"{PAGES}/notes?{scope}&page={size // NOTES_ON_A_PAGE}",
        "Notes, a search": f"{PAGES}/notes?{scope}&q=late+feed",
        "History": f"{PAGES}/history?{scope}",
    }


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="agent-memory-paging-") as home,
        LocalAirflow(home=Path(home), report=print) as airflow,
    ):
        client = airflow.client()
        for size in SIZES:
            content = "".join(
                f"- The feed of `table_{n}` is late on day {n % 28 + 1}.\n" for n in range(size)
            )
            client.put(f"{MEMORY_API}/dags/notes_{size}", json={"content": content}).raise_for_status()

        def milliseconds(address: str) -> float:
            started = time.perf_counter()
            client.get(address).raise_for_status()
            return 1000 * (time.perf_counter() - started)

        print(f"| Page | {SIZES[0]:,} notes | {SIZES[1]:,} notes | Ratio |\n|---|---|---|---|")
        for page in addresses(0):
            # In turns, so that other load on the machine falls on both alike. The first round warms up.
            rounds = [[milliseconds(addresses(size)[page]) for size in SIZES] for _ in range(SAMPLES + 1)]
            small, large = map(statistics.median, zip(*rounds[1:], strict=True))
            print(f"| {page} | {small:.0f} ms | {large:.0f} ms | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main()
