"""Search, load and remember over HTTP."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product

import httpx

from benchmarks.speed import corpus, server
from benchmarks.speed.figures import Figure, medians
from benchmarks.speed.server import call, scope

_ROUNDS = 100
_new_notes = corpus.notes(seed=1)


def measure(database: str) -> Iterator[Figure]:
    with server.running(database, env={"AIRFLOW__AGENT_MEMORY__MAX_SCOPE_NOTES": "110000"}) as airflow:
        user = airflow.client()
        callers = {}
        for size in (1000, 10_000, 100_000):
            server.put(user, f"notes_{size}", corpus.document(size))
            callers[size] = {"user": user, "task": server.task_client(airflow, f"notes_{size}")}
        yield from _reads(callers[10_000], 10_000, most=2)
        yield from _reads(callers[100_000], 100_000, most=5)
        yield from _reads(callers[100_000], 100_000, most=5, after_a_write=True)
        for who in ("user", "task"):
            small, large = medians(
                {size: _remembering(callers[size][who], size) for size in (1000, 100_000)}, _ROUNDS
            ).values()
            yield Figure(f"Remember at 100,000 notes beside 1,000, {who}", large, small, 1.5)


def _remembering(client: httpx.Client, size: int) -> Callable[[], float]:
    return lambda: call(client, "POST", f"{scope(f'notes_{size}')}/notes", json={"text": next(_new_notes)})


def _reads(
    callers: dict[str, httpx.Client], size: int, most: float, after_a_write: bool = False
) -> Iterator[Figure]:
    write = _remembering(callers["user"], size) if after_a_write else lambda: None

    def reading(route: str, who: str, length: str) -> Callable[[], float]:
        queries = corpus.queries(long=length == "8 KB")

        def read() -> float:
            write()
            body = {"q": next(queries)}
            return call(callers[who], "POST", f"{scope(f'notes_{size}')}/{route}", json=body)

        return read

    sides = {case: reading(*case) for case in product(("search", "load"), callers, ("short", "8 KB"))}
    times = medians(sides | {None: lambda: call(callers["user"], "GET", server.VARIABLE)}, _ROUNDS, 10)
    when = " after a write" if after_a_write else ""
    for route, who, length in sides:
        work = f"{route.title()} at {size:,} notes{when}, {who}, {length} query"
        yield Figure(work, times[route, who, length], times[None], most)
