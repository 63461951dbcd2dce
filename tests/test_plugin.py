"""Whatever goes wrong in the plugin, Airflow's API server starts."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from airflow.api_fastapi.app import create_app as create_airflow_app
from airflow.plugins_manager import get_fastapi_plugins, get_flask_plugins, get_plugin_info
from airflow.utils.session import create_session
from starlette.testclient import TestClient

from airflow_agent_memory import plugin
from airflow_agent_memory.api import app
from airflow_agent_memory.store import manager
from airflow_agent_memory.store.manager import AgentMemoryDBManager
from tests.api.memory import ETL, refused, remember, texts


@pytest.fixture(autouse=True)
def not_built_yet():
    caches = (plugin._server_parts, get_fastapi_plugins, get_flask_plugins)
    for cached in caches:
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


def start_and_stop():
    with TestClient(plugin.AgentMemoryPlugin().fastapi_apps[0]["app"]) as client:
        return client.get("/memory").status_code


def drop_our_tables():
    with create_session() as session:
        AgentMemoryDBManager(session).drop_tables(session.connection())


def test_airflow_serves_without_any_part_of_a_plugin_that_cannot_be_imported(database, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "airflow_agent_memory.ui.views", None)
    client = TestClient(create_airflow_app("core"))
    assert client.get("/api/v2/version").is_success
    assert client.get(ETL).status_code == 404
    assert "Airflow runs without its API and pages" in caplog.text


def test_listing_plugins_does_not_build_the_app_again(monkeypatch):
    built, create_app = [], app.create_app
    monkeypatch.setattr(app, "create_app", lambda: built.append(1) or create_app())
    get_plugin_info()
    get_plugin_info()
    assert len(built) == 1


@pytest.mark.parametrize("setting", ["auto_migrate", "git_sync_interval"])
def test_a_bad_setting_is_logged_and_the_server_starts(database, configure, caplog, setting):
    configure(**{setting: "sometimes"})
    assert start_and_stop() == 401
    assert f"Correct the setting [agent_memory] {setting}" in caplog.text


def test_the_server_makes_the_tables_only_with_auto_migrate(api, configure):
    drop_our_tables()
    start_and_stop()
    refused(api("admin").get(ETL), 503, "airflow db migrate")
    configure(auto_migrate=True)
    start_and_stop()
    remember(api("admin"), "It works.")


def test_auto_migrate_upgrades_what_a_downgrade_left(any_database, api, configure):
    remember(api("admin"), "Stays.")
    with create_session() as session:
        AgentMemoryDBManager(session).downgrade(to_revision="0001")
    with create_session() as session:
        assert AgentMemoryDBManager(session).get_current_revision() == "0001"
    configure(auto_migrate=True)
    start_and_stop()
    assert texts(api.task()) == ["Stays."]


@pytest.mark.parametrize("any_database", ["postgres", "mysql"], indirect=True)
def test_replicas_that_migrate_together_take_turns(any_database, api):
    with create_session() as session:
        AgentMemoryDBManager(session).downgrade(to_revision="0001")
    with ThreadPoolExecutor(3) as replicas:
        for started in [replicas.submit(manager.migrate) for _ in range(3)]:
            started.result()
    remember(api.task(), "It works.")
