"""A throwaway Airflow database in place of the configured one."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from airflow import configuration, settings
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.models.serialized_dag import SerializedDagModel
from airflow.sdk import DAG
from airflow.sdk import configuration as sdk_configuration
from airflow.serialization.definitions.dag import SerializedDAG
from airflow.serialization.serialized_objects import LazyDeserializedDAG
from airflow.utils.db import initdb

_BUNDLE = "temporary-memory"
# What `configure_orm` sets.
_ORM_ATTRIBUTES = ("engine", "async_engine", "Session", "NonScopedSession", "AsyncSession")


@contextmanager
def temporary_database() -> Iterator[None]:
    """Inside, Airflow uses a new SQLite database, and ``dag.test()`` runs a DAG from wherever it came."""
    content, run_test = _empty_database(), DAG.test

    def register_and_test(dag: DAG, *args: Any, **kwargs: Any) -> Any:
        _register(dag)
        return run_test(dag, *args, **kwargs)

    with TemporaryDirectory(prefix="agent-memory-") as folder:
        file = Path(folder, "airflow.db")
        file.write_bytes(content)
        with _using(file), mock.patch.object(DAG, "test", register_and_test):
            yield


@cache
def _empty_database() -> bytes:
    with TemporaryDirectory(prefix="agent-memory-") as folder:
        file = Path(folder, "airflow.db")
        with _using(file):
            initdb()
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return file.read_bytes()


@contextmanager
def _using(file: Path) -> Iterator[None]:
    """The engine and sessions that were there stay open, and are put back afterwards."""
    url, async_url = f"sqlite:///{file}", f"sqlite+aiosqlite:///{file}"
    dags = file.with_name("dags")
    dags.mkdir()
    bundle = {
        "name": _BUNDLE,
        "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
        "kwargs": {"path": str(dags)},
    }
    options = {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url,
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC": async_url,
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([bundle]),
    }
    replaced = {"SQL_ALCHEMY_CONN": url, "SQL_ALCHEMY_CONN_ASYNC": async_url}
    orm: dict[str, Any] = dict.fromkeys(_ORM_ATTRIBUTES) | replaced
    with _configured(options), mock.patch.multiple(settings, create=True, **orm):
        settings.configure_orm()
        try:
            yield
        finally:
            settings.get_session().remove()
            settings.get_engine().dispose()


@contextmanager
def _configured(options: dict[str, str]) -> Iterator[None]:
    # Not mock.patch.dict, which would also undo what a test's own fixtures set meanwhile.
    before = {name: os.environ.get(name) for name in options}
    _set_options(dict(options))
    try:
        yield
    finally:
        _set_options(before)


def _set_options(options: dict[str, str | None]) -> None:
    for name, value in options.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    configuration.conf.invalidate_cache()
    sdk_configuration.conf.invalidate_cache()


def _register(dag: DAG) -> None:
    """``dag.test()`` runs only a DAG that is in a bundle's files, or already in the database."""
    DagBundlesManager().sync_bundles_to_db()
    with mock.patch.object(dag, "relative_fileloc", dag.relative_fileloc or Path(dag.fileloc).name):
        serialized = LazyDeserializedDAG.from_dag(dag)
    SerializedDAG.bulk_write_to_db(_BUNDLE, None, [serialized])
    SerializedDagModel.write_dag(serialized, bundle_name=_BUNDLE)
