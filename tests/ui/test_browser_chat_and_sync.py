"""
Chat and Git sync in Chromium: what the page says when a reply or a sync does not simply succeed.

A test that changes a setting or stops the server uses a server in this process, and not the shared Airflow.
"""

import re
import socket
import threading
import uuid
from types import SimpleNamespace

import pytest
import uvicorn
from playwright.sync_api import expect

from dev.model_server import local_connection
from dev.processes import LOOPBACK
from tests.api.conversing import contents, create_agent
from tests.chat.providers import DECLINING, openai_chat, serving
from tests.sync.repositories import (
    ETL,
    GLOBAL,
    ORDERS,
    OWNER,
    REFUNDS,
    SECRET,
    STOCK,
    TEAM_B,
    TEAM_C,
    Memory,
    Reviewer,
)
from tests.ui.visitors import API, Visitor


class Server:
    """Serves the app on one port, over any number of starts."""

    def __init__(self, app):
        self._app, self.port = app, 0

    def start(self):
        listener = socket.create_server((LOOPBACK, self.port))
        self.port = listener.getsockname()[1]
        self._server = uvicorn.Server(
            uvicorn.Config(self._app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=0)
        )
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join(60)


@pytest.fixture
def server(api, ui):
    server = Server(api.app)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def admin(api, browser, server):
    url = f"http://{LOOPBACK}:{server.port}"

    class WithCookie(Visitor):
        def sign_in(self):
            self.page.context.add_cookies([{"name": "_token", "value": api.token("admin"), "url": url}])

    visitor = WithCookie(browser, SimpleNamespace(url=url, port=server.port), "admin")
    yield visitor
    visitor.page.context.close()
    assert visitor.faults == []


@pytest.fixture
def agent(airflow):
    name = f"ui_{uuid.uuid4().hex[:8]}"
    airflow.client().put(f"{API}/agents/{name}", json={"admitted_dags": None}).raise_for_status()
    return name


@pytest.fixture
def memory(api):
    return Memory(api)


@pytest.fixture
def reviewer(memory, tmp_path, configure):
    reviewer = Reviewer(tmp_path)
    configure(git_url=reviewer.origin)
    memory.put(OWNER + REFUNDS)
    memory.sync("publish")
    return reviewer


def send(visitor, text):
    visitor.field("Message").fill(text)
    visitor.button("Send").click()


def log(visitor):
    return visitor.frame.get_by_role("log")


def discard(visitor, label):
    visitor.button(label).click()
    visitor.frame.get_by_role("dialog").get_by_role("button", name="Discard", exact=True).click()


def test_on_a_phone_a_reply_that_hangs_shows_that_it_waits_and_is_stopped(airflow, visit, model, agent):
    released = threading.Event()
    script = model.script(lambda _: released.wait(120) and "Too late.")
    typed = f"*/5 */2 * * *  __init__.py\n# <b>{script.prompt}</b>"
    admin = visit(airflow)
    admin.page.set_viewport_size({"width": 390, "height": 844})
    admin.open("chat", agent=agent)
    admin.field("Name").fill("daily")
    send(admin, typed)
    expect(admin.frame.locator("#waiting")).to_contain_text(re.compile(r"Waiting for the model… \d+ s"))
    admin.open("chat", agent=agent, session="daily")  # Stop also works from a page that did not send it.
    admin.button("Stop").wait_for()
    admin.button("Stop").click()
    expect(log(admin)).to_contain_text("Stopped.")
    released.set()
    expect(admin.button("Stop")).to_be_hidden()

    message = admin.frame.locator(".message.user .prose")
    assert message.inner_text() == typed
    for shown in (message, admin.button("Send")):
        expect(shown).to_be_in_viewport(ratio=1)
    assert message.bounding_box()["width"] > 150


def test_an_unknown_dag_id_gets_a_warning_and_suggestions(airflow, visit, agent):
    admin = visit(airflow)
    admin.open("chat", agent=agent)
    admin.field("DAG").fill("custommer_replies")
    expect(admin.main).to_contain_text("No DAG has the id custommer_replies")
    admin.button("customer_replies").click()
    expect(admin.field("DAG")).to_have_value("customer_replies")
    expect(admin.main).not_to_contain_text("No DAG has")

    admin.open("agents/settings", agent=agent)
    admin.field("Only these DAGs").check()
    admin.field("Admitted DAGs").fill("failure_triage\ncustommer_replies")
    admin.button("Save").click()
    expect(admin.frame.locator(".alert.warning")).to_have_text(
        [re.compile("Did you mean 'customer_replies'")]
    )


def test_a_refusal_a_cut_off_reply_and_a_lost_connection_look_different(admin, monkeypatch):
    create_agent()
    endings = [
        (openai_chat(None, refusal=DECLINING), None, f"^Declined.*{DECLINING}"),
        (openai_chat("The cause", "length"), None, "^Cut off"),
        (openai_chat("The cause", "content_filter"), None, "^Filtered"),
        (openai_chat("The cause"), "drops", "^Connection lost"),
    ]
    expected = []
    admin.open_alone("chat")
    with serving() as provider:
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", local_connection(provider.url, "stand-in"))
        for provider.reply, provider.fault, words in endings:
            expected.append(re.compile(words))
            send(admin, "Why?")
            expect(log(admin).locator(".alert")).to_have_text(expected)
    admin.page.reload()
    expect(log(admin).locator(".alert")).to_have_text(expected)


def test_the_page_outlasts_a_server_that_stops_during_a_reply(admin, server, model_connection):
    from airflow_agent_memory.chat.replies import ending_replies_on_exit

    def pieces():
        yield "First half. "
        released.wait(120)

    create_agent()
    released = threading.Event()
    admin.open_alone("chat")
    send(admin, model_connection.script(pieces()).prompt)
    expect(log(admin)).to_contain_text("First half.")
    with ending_replies_on_exit():
        server.stop()
    released.set()
    expect(admin.main).to_contain_text(re.compile("First half.*connection to Airflow was lost", re.DOTALL))
    admin.field("Message").fill("Typed meanwhile.")
    server.start()
    expect(log(admin)).to_contain_text(re.compile("First half.*Interrupted. The server stopped", re.DOTALL))
    expect(admin.field("Message")).to_have_value("Typed meanwhile.")


def test_with_no_model_the_message_is_shown_and_stored_once(api, admin, configure):
    configure(chat_conn_id="missing")
    create_agent()
    admin.open_alone("chat")
    admin.field("Name").fill("daily")
    admin.field("Message").fill("Hello?")
    for _ in range(2):
        with admin.page.expect_event("load"):
            admin.button("Send").click()
        expect(log(admin)).to_contain_text("Not answered. Chat needs a model")
        expect(log(admin).locator(".message .prose")).to_have_text(["Hello?"])
    assert contents(api("admin")) == ["Hello?"]


def test_a_sync_that_left_files_out_says_so_and_why(admin, memory, reviewer):
    reviewer.push({ETL: f"- Use {SECRET}\n", "memory/dags/sales/memory.md": ORDERS})
    memory.remember(STOCK)
    admin.open_alone("sync")
    admin.button("Publish All").click()
    expect(admin.main).to_contain_text(re.compile("Publish incomplete.*Nothing was published"))
    expect(admin.main).to_contain_text(
        re.compile("Skipped in Git.*memory.md is not in the layout", re.DOTALL)
    )
    expect(admin.main).to_contain_text("Not everything was synced")
    expect(admin.toast).to_be_empty()


def test_a_pull_into_a_conflict_is_not_called_a_success(admin, memory, reviewer):
    reviewer.push({ETL: TEAM_C + REFUNDS})
    memory.put(TEAM_B + REFUNDS)
    admin.open_alone("sync")
    admin.button("Pull All").click()
    expect(admin.main).to_contain_text("Pull incomplete")
    expect(admin.frame.locator("tbody .badge")).to_have_text(["Conflict"])
    expect(admin.toast).to_be_empty()


def test_discard_says_what_it_empties_and_what_it_brings_back(admin, memory, reviewer):
    memory.call("PUT", "/agents/scout", json={"admitted_dags": ["etl"]})
    memory.admin.put(f"{API}/agents/scout/files/SOUL.md", content="Be brief.").raise_for_status()
    memory.sync("publish")
    memory.admin.delete(f"{API}/agents/scout").raise_for_status()
    memory.put(ORDERS, dag_id=None)
    admin.open_alone("sync")
    discard(admin, "Discard All")
    expect(admin.main).to_contain_text("'scout' is back, and admits no DAG")

    admin.link(GLOBAL).click()
    expect(admin.frame.locator("dialog#discard")).to_contain_text("removes everything in it")
    discard(admin, "Discard")
    expect(admin.main).to_contain_text("so it was emptied")


def test_a_conflict_in_publish_all_is_shown_and_settled_by_hand_while_a_task_writes(admin, memory, reviewer):
    reviewer.push({ETL: TEAM_C + REFUNDS})
    memory.put(TEAM_B + REFUNDS)
    admin.open_alone("sync")
    admin.button("Publish All").click()
    expect(admin.frame.locator("tbody .badge")).to_have_text(["Conflict"])
    expect(admin.main).to_contain_text("Publish failed")
    expect(admin.button("Publish All")).to_have_count(0)

    admin.link(ETL).click()
    admin.button("Edit by Hand").click()
    admin.field("The whole file").fill(TEAM_C + REFUNDS.replace("one day", "two days"))
    late = REFUNDS.replace("one day", "a week")
    memory.put(TEAM_B + late)
    memory.remember(STOCK)
    admin.button("Save as Live Memory").click()
    admin.button("Keep Theirs").click()
    expect(admin.main).to_contain_text("Resolve succeeded")
    assert memory.get() == TEAM_C + late + STOCK
