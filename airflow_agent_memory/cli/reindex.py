"""Make the missing embeddings now."""

from __future__ import annotations

import sys
from argparse import Namespace

from airflow_agent_memory.cli.console import Rows, command
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.search.embedding import indexing


@command
def reindex(caller: Trusted, args: Namespace) -> Rows:
    shown = -1

    def report(done: int, total: int) -> None:
        nonlocal shown
        if (percent := 100 * done // total) > shown:
            print(f"{percent:3}%  {done:,} of {total:,} notes", file=sys.stderr)
            shown = percent

    return [{"embedded": indexing.reindex(report)}]
