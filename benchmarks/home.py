"""An Airflow home for a benchmark that runs in one process."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def throwaway_home(**variables: str) -> Iterator[Path]:
    """Replaces the user's Airflow settings for good, so Airflow must not be imported yet."""
    with tempfile.TemporaryDirectory(prefix="agent-memory-benchmark-") as home:
        for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
            del os.environ[name]
        os.environ.update(
            AIRFLOW_HOME=home,
            AIRFLOW__CORE__LOAD_EXAMPLES="False",
            AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR",
            AIRFLOW__API_AUTH__JWT_SECRET=secrets.token_hex(32),
            **variables,
        )
        yield Path(home)
