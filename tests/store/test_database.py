"""Time-outs and failures on each database, and what we leave behind on Airflow's connections."""

import gc
import sqlite3
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import writing
from airflow_agent_memory.store import bulk, scopes, sqlite_locks
from airflow_agent_memory.store import database as ours

ADMIN, ETL = Trusted("admin"), Scope("etl")
ENDLESS = {
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
    "postgresql": "SELECT pg_sleep(600)",
    "mysql": "SELECT 1 FROM agent_memory_scope WHERE SLEEP(600)",
}
# SQLite really runs out of room. The servers are made to report that they have.
FILL_DISK = {
    "sqlite": ["PRAGMA max_page_count = 1", "CREATE TABLE filler AS SELECT zeroblob(50000000)"],
    "postgresql": ["DO $$ BEGIN RAISE disk_full; END $$"],
    "mysql": ["SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114"],
}
TIME_LIMITS = {
    "sqlite": "PRAGMA busy_timeout",
    "postgresql": "SELECT current_setting('lock_timeout'), current_setting('statement_timeout')",
    "mysql": "SELECT @@innodb_lock_wait_timeout, @@lock_wait_timeout, @@max_execution_time",
}


def limits_of_the_pool(database):
    with database.engine.connect() as one, database.engine.connect() as other:
        return {
            connection.exec_driver_sql(TIME_LIMITS[database.dialect]).one() for connection in (one, other)
        }


def test_a_lock_a_slow_statement_and_a_full_disk_each_have_their_own_message(any_database, configure):
    def run(*statements):
        with ours.writing() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement).close()

    usual = limits_of_the_pool(any_database)
    writing.remember(ADMIN, ETL, "First.")
    configure(lock_timeout=1)
    with ours.time_limited():
        with any_database.engine.begin() as holder:
            holder.exec_driver_sql("UPDATE agent_memory_scope SET size = size")
            with pytest.raises(Unavailable, match=r"locked by another change.*lock_timeout"):
                writing.remember(ADMIN, ETL, "Second.")
        configure(statement_timeout=1)
        with pytest.raises(Unavailable, match=r"ran past its time limit.*statement_timeout"):
            run(ENDLESS[any_database.dialect])
        configure(statement_timeout=0)
        assert writing.remember(ADMIN, ETL, "Second.").outcome == "created"
        with pytest.raises(Unavailable, match="disk of Airflow's database is full"):
            run(*FILL_DISK[any_database.dialect])
    assert limits_of_the_pool(any_database) == usual


def test_a_bulk_read_that_passes_the_time_limit_after_its_first_rows_says_so(database, configure):
    endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 5)"
    configure(statement_timeout=1)
    with (
        pytest.raises(Unavailable, match="ran past its time limit"),
        ours.time_limited(),
        ours.reading() as connection,
    ):
        bulk.read(connection, sa.select(sa.column("i")).select_from(sa.text(endless)))


def test_a_lookup_finds_its_rows_for_short_and_long_lists(any_database):
    every = [Scope("etl", f"key {number}") for number in range(7)]
    for scope in every[:6]:
        writing.remember(ADMIN, scope, "A fact.")
    with ours.reading() as connection:
        for size in range(8):
            counts = [state.note_count for state in scopes.get_chain(connection, every[:size])]
            assert counts == [1, 1, 1, 1, 1, 1, 0][:size]


@contextmanager
def without_garbage_collection():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@pytest.mark.parametrize("in_a_statement", [False, True])
def test_an_interrupted_write_leaves_sqlite_unlocked(database, in_a_statement):
    def interrupt(*_):
        raise KeyboardInterrupt

    def write(unfinished):
        with ours.writing() as connection:
            unfinished.append(connection.exec_driver_sql("SELECT name FROM sqlite_master"))
            if in_a_statement:
                sa.event.listen(database.engine, "do_execute", interrupt)
                connection.execute(sa.select(sa.literal(1)))
            interrupt()

    unfinished = []
    with without_garbage_collection():
        with pytest.raises(KeyboardInterrupt):
            write(unfinished)
        if in_a_statement:
            sa.event.remove(database.engine, "do_execute", interrupt)
        with closing(sqlite3.connect(database.engine.url.database, timeout=0)) as another_process:
            another_process.execute("CREATE TABLE theirs (a)")
        with database.engine.begin() as airflows:
            assert airflows.exec_driver_sql("INSERT INTO theirs VALUES (1)").rowcount == 1


def test_sqlite_writers_leave_a_gap_after_each_burst(monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(sqlite_locks, "time", clock := Clock())
    writers, starts = sqlite_locks.Writers(), []
    for _ in range(6):
        with writers.turn(timeout=0):
            starts.append(round(clock.now - 100, 3))
            clock.sleep(0.2)
    assert starts == [0, 0.2, 0.52, 0.72, 1.04, 1.24]
