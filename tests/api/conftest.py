import pytest

pytest.register_assert_rewrite("tests.api.memory")


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture
def task(api):
    return api.task("etl")
