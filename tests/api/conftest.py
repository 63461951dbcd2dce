import pytest


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture
def task(api):
    return api.task("etl")
