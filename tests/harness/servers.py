"""Throwaway Postgres, MySQL and Redis servers on loopback."""

import os
import shutil
import signal
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis
import sqlalchemy as sa

from dev.processes import LOOPBACK, Process, free_port, wait_for

USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "opt/agent-memory-ci/mysql/bin",
    "usr/sbin",
)


def find_program(name):
    """The program's path. Without one, the test is skipped."""
    places = [str(place) for usual in USUAL_PLACES for place in sorted(Path("/").glob(usual), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *places]))
    return Path(found) if found else pytest.skip(f"{name} is not installed")


class SqlServer:
    def __init__(self, admin_url):
        self.admin = sa.create_engine(admin_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)

    def execute(self, statement):
        with self.admin.connect() as connection:
            connection.exec_driver_sql(statement)

    def create_database(self, options=""):
        """The URL of a new, empty database."""
        name = f"airflow_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.admin.url.set(database=name).render_as_string(hide_password=False)


@contextmanager
def postgres_server():
    initdb = find_program("initdb")
    port = free_port()
    with _folder("postgres") as folder:
        owner = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "nobody")
            owner = {"user": "nobody"}
        data, log = folder / "data", folder / "postgres.log"
        setup = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        Process([initdb, *setup, data], log, **owner).finish()
        command = [initdb.resolve().with_name("postgres"), "-D", data, "-h", LOOPBACK, "-p", str(port)]
        command += ["-k", "", "-c", "fsync=off", "-c", "max_connections=300"]
        server = SqlServer(f"postgresql+psycopg2://postgres@{LOOPBACK}:{port}/postgres")
        with _serving(Process(command, log, **owner), lambda: server.execute("SELECT 1"), signal.SIGQUIT):
            yield server


@contextmanager
def mysql_server():
    mysqld = find_program("mysqld")
    port = free_port()
    with _folder("mysql") as folder:
        log = folder / "mysql.log"
        command = [mysqld, "--no-defaults", f"--datadir={folder / 'data'}", "--innodb-doublewrite=OFF"]
        command += ["--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--skip-log-bin"]
        command += ["--performance-schema=OFF", *(["--user=root"] if os.geteuid() == 0 else [])]
        Process([*command, "--initialize-insecure"], log).finish()
        command += [f"--bind-address={LOOPBACK}", f"--port={port}", f"--socket={folder / 'socket'}"]
        server = SqlServer(f"mysql+pymysql://root@{LOOPBACK}:{port}/mysql?charset=utf8mb4")
        process = Process([*command, "--mysqlx=OFF"], log)
        with _serving(process, lambda: server.execute("SELECT 1"), signal.SIGKILL):
            yield server


@contextmanager
def redis_server():
    program = find_program("redis-server")
    port = free_port()
    url = f"redis://{LOOPBACK}:{port}/0"
    with _folder("redis") as folder, redis.Redis.from_url(url) as client:
        command = [program, "--bind", LOOPBACK, "--port", str(port), "--save", ""]
        with _serving(Process(command, folder / "redis.log"), client.ping, signal.SIGTERM):
            yield url


@contextmanager
def _folder(name):
    # Not under pytest's temp folder, which only its owner may enter and whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix=f"agent-memory-{name}-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def _serving(process, ping, stop_signal):
    def answers():
        process.check_running()
        try:
            ping()
        except (sa.exc.OperationalError, redis.ConnectionError):
            return False
        return True

    try:
        wait_for(answers, f"{process.log.stem} to answer")
        yield
    finally:
        process.stop(stop_signal)
