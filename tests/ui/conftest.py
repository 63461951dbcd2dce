"""The pages in this process, and in a real browser."""

import functools
import subprocess
import warnings

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.servers import find_program
from tests.ui.visitors import Client, Visitor

# Without these, Chromium calls its maker's hosts at every start.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@functools.cache
def flask_app():
    from airflow.providers.fab.www.app import create_app

    with warnings.catch_warnings(action="ignore"):
        return create_app(enable_plugins=True)


@pytest.fixture
def ui(api):
    """``ui("viewer")`` is a client of the pages with that role's cookie, or with ``None`` no cookie."""
    from airflow import plugins_manager
    from fastapi.middleware.wsgi import WSGIMiddleware

    for plugin in plugins_manager.get_fastapi_plugins()[1]:
        api.app.add_middleware(plugin["middleware"])
    api.app.mount("/pluginsv2", WSGIMiddleware(flask_app()))
    return lambda role, **options: Client(api.app, role and api.token(role, **options))


@pytest.fixture
def routes(ui):
    """Every (method, path) of our views."""
    rules = [rule for rule in flask_app().url_map.iter_rules() if rule.endpoint.startswith("AgentMemory")]
    assert len(rules) > 30
    return [
        ("POST" if "POST" in rule.methods else "GET", rule.rule.removeprefix("/agent-memory/"))
        for rule in rules
    ]


@pytest.fixture
def repository(tmp_path, configure):
    """An empty Git repository that memory syncs with."""
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "memory.git"], check=True)
    configure(git_url=tmp_path / "memory.git")
    return tmp_path / "memory.git"


# Playwright runs an event loop in this thread, which tests that call asyncio.run must not meet.
@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium")
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as one,
    ):
        yield one


@pytest.fixture
def visit(browser):
    """``visit(airflow, "viewer")`` signs in, in a new browser. No script may fail, nor reach another host."""
    visitors = []

    def sign_in(airflow, user="admin"):
        visitors.append(Visitor(browser, airflow, user))
        return visitors[-1]

    yield sign_in
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
