"""Airflow databases that are migrated once, and put back as they were for each test."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import sqlalchemy as sa

URL_VARIABLE = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"


class Database:
    """A migrated database. While it is in use, ``airflow.settings.engine`` and ``Session`` lead to it."""

    def __init__(self, url):
        self.url = url
        self.dialect = sa.make_url(url).get_backend_name()
        # Not in this process: Airflow chooses MySQL's collation when its models are imported.
        migration = subprocess.run(
            [sys.executable, "-m", "airflow", "db", "migrate"],
            env={**os.environ, URL_VARIABLE: url},
            capture_output=True,
            text=True,
        )
        assert migration.returncode == 0, migration.stdout + migration.stderr
        self._save()

    @property
    def engine(self):
        from airflow import settings

        return settings.engine

    def reset(self):
        """Back to just after the migration, with a new engine. Call it for each hypothesis example."""
        from airflow import settings
        from airflow.models.dag import clear_team_name_cache

        settings.dispose_orm(do_log=False)
        self._restore()
        settings.configure_orm()
        clear_team_name_cache()

    @contextmanager
    def in_use(self):
        try:
            with mock.patch.dict(os.environ, {URL_VARIABLE: self.url}):
                _reconfigure_orm()
                self.reset()
                yield self
        finally:
            _reconfigure_orm()

    def _save(self):
        raise NotImplementedError

    def _restore(self):
        raise NotImplementedError


class SqliteDatabase(Database):
    def __init__(self, folder):
        self._live = folder / "airflow.db"
        self.template = folder / "template.db"
        super().__init__(f"sqlite:///{self._live}")

    def _save(self):
        with closing(sqlite3.connect(self._live)) as live, closing(sqlite3.connect(self.template)) as copy:
            live.backup(copy)

    def _restore(self):
        for file in self._live.parent.glob(f"{self._live.name}*"):
            file.unlink(missing_ok=True)
        shutil.copyfile(self.template, self._live)


class PostgresDatabase(Database):
    def __init__(self, server):
        self._server = server
        url = server.create_database()
        self._name = sa.make_url(url).database
        super().__init__(url)

    def _save(self):
        self._server.execute(f"CREATE DATABASE {self._name}_template TEMPLATE {self._name}")

    def _restore(self):
        self._server.execute(f"DROP DATABASE {self._name} WITH (FORCE)")
        self._server.execute(f"CREATE DATABASE {self._name} TEMPLATE {self._name}_template")


class MysqlDatabase(Database):
    """MySQL cannot copy a database, and takes seconds to create Airflow's tables, so they are emptied."""

    def __init__(self, server):
        url = server.create_database()
        self._admin = sa.create_engine(url, poolclass=sa.NullPool)
        super().__init__(url)

    def _save(self):
        with self._admin.connect() as connection:
            run = connection.exec_driver_sql
            self._tables = {
                table: (run(f"SHOW CREATE TABLE `{table}`").one()[1], run(f"SELECT * FROM `{table}`").all())
                for table in run("SHOW TABLES").scalars().all()
            }

    def _restore(self):
        with self._admin.begin() as connection:
            run = connection.exec_driver_sql
            run("SET foreign_key_checks = 0")
            present = set(run("SHOW TABLES").scalars())
            for table, (definition, rows) in self._tables.items():
                run(f"DELETE FROM `{table}`" if table in present else definition)
                for row in rows:
                    run(f"INSERT INTO `{table}` VALUES ({', '.join(['%s'] * len(row))})", tuple(row))


def _reconfigure_orm():
    from airflow import settings

    settings.dispose_orm(do_log=False)
    invalidate_configuration()
    settings.configure_vars()
    settings.configure_adapters()
    settings.configure_orm()


def invalidate_configuration():
    """Make Airflow read its environment variables again."""
    from airflow import configuration
    from airflow.sdk import configuration as sdk_configuration

    configuration.conf.invalidate_cache()
    sdk_configuration.conf.invalidate_cache()


def allow_pymysql(airflow_home):
    shutil.copytree(Path(__file__).parent / "config", airflow_home / "config", dirs_exist_ok=True)
