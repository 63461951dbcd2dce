"""Fixtures for every test. ``docs/contributing.md`` describes them."""

import os
import secrets
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import hypothesis
import pytest

from dags_examples.demo.model_choice import MODEL_BY_KEY
from tests.harness import databases, servers
from tests.harness.deployment import Deployment
from tests.harness.model import ScriptedModel

ROOT = Path(__file__).parent.parent

pytest.register_assert_rewrite("tests.api.memory")

hypothesis.settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow, hypothesis.HealthCheck.function_scoped_fixture],
)
hypothesis.settings.register_profile(
    "thorough", hypothesis.settings.get_profile("quick"), max_examples=5000, derandomize=False
)
hypothesis.settings.load_profile("quick")


def isolate_from_real_airflow_and_models():
    assert "airflow" not in sys.modules, "Airflow was imported before the tests could give it a temp home."
    for name in [name for name in os.environ if name.startswith("AIRFLOW") or name in MODEL_BY_KEY]:
        del os.environ[name]
    home = tempfile.mkdtemp(prefix="agent-memory-tests-")
    databases.allow_pymysql(Path(home))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each child process would compile Airflow afresh.
    os.environ.update(
        AIRFLOW_HOME=home,
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        AIRFLOW__API_AUTH__JWT_SECRET=secrets.token_hex(32),
    )
    return home


# Airflow reads its home on import, which a conftest further down may do before any hook runs.
AIRFLOW_HOME = isolate_from_real_airflow_and_models()


def pytest_configure():
    # Servers run in sessions of their own, so only the fixtures' teardown stops them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_unconfigure():
    shutil.rmtree(AIRFLOW_HOME, ignore_errors=True)


def fail_a_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with servers.mysql_server() as server:
        yield server


@pytest.fixture(scope="session")
def redis_url():
    with servers.redis_server() as url:
        yield url


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    return databases.SqliteDatabase(tmp_path_factory.mktemp("sqlite"))


@pytest.fixture(scope="session")
def migrated_postgres(postgres):
    return databases.PostgresDatabase(postgres)


@pytest.fixture(scope="session")
def migrated_mysql(mysql):
    return databases.MysqlDatabase(mysql)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def any_database(request):
    with request.getfixturevalue(f"migrated_{request.param}").in_use() as database:
        yield database


@pytest.fixture
def database(request):
    """A fresh SQLite database, unless the test also asks for ``any_database``."""
    if "any_database" in request.fixturenames:
        yield request.getfixturevalue("any_database")
        return
    with request.getfixturevalue("migrated_sqlite").in_use() as database:
        yield database


@pytest.fixture
def api(database):
    from tests.harness.api import Api

    return Api()


@pytest.fixture
def configure():
    """``configure(max_note_length=10)``, or for another section ``configure("core", multi_team=True)``."""
    with pytest.MonkeyPatch.context() as patch:

        def set_options(section="agent_memory", /, **options):
            for name, value in options.items():
                patch.setenv(f"AIRFLOW__{section}__{name}".upper(), str(value))
            databases.invalidate_configuration()

        yield set_options
    databases.invalidate_configuration()


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model_connection(model, monkeypatch):
    """Put the stand-in model behind ``pydanticai_default`` in this process and its children."""
    monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", model.connection)
    return model


@pytest.fixture(scope="session")
def new_airflow(migrated_sqlite, model, tmp_path_factory):
    """``with new_airflow(auth="fab") as airflow:`` runs one of your own. See ``Deployment`` for options."""

    def create(**options):
        home = tmp_path_factory.mktemp("airflow")
        if "database_url" not in options and "migrate" not in options:
            shutil.copyfile(migrated_sqlite.template, home / "airflow.db")
            options["migrate"] = False
        return Deployment(home=home, model_connection=model.connection, **options)

    return create


@pytest.fixture(scope="session")
def airflow(new_airflow):
    """The Airflow that end-to-end tests share."""
    env = {
        "AIRFLOW__AGENT_MEMORY__TRACK_FAILURES": "True",
        "AIRFLOW__AGENT_MEMORY__TRIAGE_DAGS": "failure_triage,memory_upkeep",
    }
    with new_airflow(dag_folders=[ROOT / "tests/e2e/dags", ROOT / "dags_examples"], env=env) as airflow:
        yield airflow
