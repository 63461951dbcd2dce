"""The README's first command, as a user runs and stops it."""

import os
import re
import signal
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from pydantic_ai import Agent, Tool
from pydantic_ai.exceptions import ModelHTTPError

from dags_examples.demo.model_choice import MODEL_BY_KEY, choose_model
from dev.model_server import Failure, ModelServer
from dev.processes import Process, is_alive, wait_for

ROOT = Path(__file__).parents[2]


class Demo(Process):
    def __init__(self, folder):
        self.users_home = folder / "users-airflow"
        self.users_home.mkdir()
        env = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "AIRFLOW_HOME": str(self.users_home),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{self.users_home / 'airflow.db'}",
        }
        super().__init__([sys.executable, "-m", "dags_examples.demo"], folder / "demo.log", env)

    def wait_for(self, check, what):
        return wait_for(lambda: self.check_running() or check(), what, timeout=400)

    def read(self, pattern):
        return self.wait_for(lambda: re.search(pattern, self.log.read_text()), pattern)[1]

    def assert_ctrl_c_leaves_nothing(self):
        home = Path(self.read(r"until you stop: (.+)"))
        family = psutil.Process(self.pid).children(recursive=True)
        assert home.exists()

        # A terminal signals the whole group, and `uv run` or an impatient user may do it again.
        os.killpg(self.pid, signal.SIGINT)
        os.killpg(self.pid, signal.SIGINT)
        self.finish()

        wait_for(lambda: not any(map(is_alive, family)), "Airflow's processes to end", timeout=30)
        assert self.log.read_text().endswith("Stopped Airflow and removed its home.\n")
        assert not home.exists()
        assert list(self.users_home.iterdir()) == []


@pytest.fixture
def demo(tmp_path):
    process = Demo(tmp_path)
    yield process
    process.stop()


def test_an_agent_learns_a_failed_task_is_told_its_fix_and_the_login_works(demo):
    password = demo.read(r"Sign in as admin, with the password (\S+)\n")
    first, second = demo.log.read_text().split("Run 2 of")
    saved = demo.read(r"Run 1 saved:\n +(.+)")

    assert "an offline stand-in, not an LLM" in first
    assert "the 02:00 purge of ORDERS" in saved
    assert f"[offline stand-in] I have seen ORA-01555 before. {saved}" in second
    assert saved in second.split("Run 2 was given")[1]
    before, after = second.split("Someone writes the fix")
    assert "unexpected end of file" in before
    assert "It has no fix yet" in before
    assert re.search(r"seen 2 times.* Known fix: The vendor was still uploading", after)
    page = httpx.URL(demo.read(r"Airflow is at (\S+)"))
    with httpx.Client(trust_env=False, timeout=60) as browser:
        assert browser.get(page).status_code == 200
        login = browser.post(page.join("/auth/token"), json={"username": "admin", "password": password})
        assert login.status_code == 201
    demo.assert_ctrl_c_leaves_nothing()


def test_ctrl_c_during_the_start_leaves_nothing(demo):
    demo.wait_for(psutil.Process(demo.pid).children, "the first child process")
    demo.assert_ctrl_c_leaves_nothing()


def test_a_local_model_is_asked_by_its_name_and_not_sent_the_providers_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with ModelServer(lambda request: request.body["model"]) as server:
        with choose_model("tiny:1.7b", server.url) as chosen:
            monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", chosen.connection)
        model = PydanticAIHook(llm_conn_id="pydanticai_default").get_conn()

        assert Agent(model).run_sync("Hello").output == "tiny:1.7b"
    assert model.client.api_key != "not-a-real-key"


@pytest.mark.parametrize("key", MODEL_BY_KEY)
def test_a_provider_key_selects_a_model_that_can_be_offered_tools(monkeypatch, key):
    requests = []
    with ModelServer(lambda request: requests.append(request.body) or Failure()) as provider:
        monkeypatch.setenv(key, "not-a-real-key")
        monkeypatch.setenv(key.replace("API_KEY", "BASE_URL"), provider.url)
        with choose_model() as chosen:
            monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", chosen.connection)
        model = PydanticAIHook(llm_conn_id="pydanticai_default").get_conn()
        with pytest.raises(ModelHTTPError):
            Agent(model, tools=[Tool(lambda: "", name="remember")]).run_sync("Hello")

    assert chosen.label == f"{MODEL_BY_KEY[key]}, as {key} is set"
    assert "not-a-real-key" not in chosen.connection
    assert MODEL_BY_KEY[key].endswith(f":{requests[0]['model']}")
    assert [tool["name"] for tool in requests[0]["tools"]] == ["remember"]
