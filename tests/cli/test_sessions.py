import io
from datetime import UTC, datetime

import pytest

from tests.api.conversing import contents, create_agent, listed, messages, talk
from tests.harness.model import Call


@pytest.fixture(autouse=True)
def agent(database, monkeypatch):
    monkeypatch.setenv("_AIRFLOW_PROCESS_CONTEXT", "")  # Chat sets it, and this puts it back.
    create_agent()


def test_chat_continues_a_session_that_the_other_commands_reach(api, cli, model_connection, monkeypatch):
    talk(api("admin"), "My zebra is private.", session="default")
    talk(api.task("etl"), "The zebra feed is late.")
    first = model_connection.script(Call("remember", text="Loads run at night"), "Saved\x1b[2J.")
    assert cli("chat", "scout", first.prompt, "-d", "etl", output="plain") == "Saved\\x1b[2J.\n"
    assert [note["text"] for note in cli("show", "-d", "etl")] == ["Loads run at night"]

    second = model_connection.script("Yes.")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(second.prompt.encode())))
    assert cli("chat", "scout") == [{"content": "Yes."}]
    assert first.prompt in second.requests[0].prompt

    assert [row["name"] for row in cli("sessions", "list", "scout")] == ["default", "daily"]
    assert [row["content"] for row in cli("sessions", "show", "scout", "default", "--limit", 1)] == ["Yes."]
    assert [row["dag_id"] for row in cli("sessions", "search", "scout", "zebra")] == ["etl"]
    cli("sessions", "delete", "scout", "default")
    assert listed(api("admin")) == [("daily", "etl"), ("default", None)]


def test_move_and_clean_cover_conversations(any_database, api, cli):
    admin = api("admin")
    talk(api.task("old"), "Of the old.")
    talk(api.task("old"), "Alone.", session="weekly")
    talk(admin, "Private.")
    cutoff = datetime.now(UTC).isoformat()
    talk(api.task("new"), "Of the new.")
    cli("move", "old", "new")
    assert contents(admin, dag_id="new")[::2] == ["Of the old.", "Of the new."]
    assert listed(admin, dag_id="old") == []

    counts = {row["kind"]: int(row["would_drop"]) for row in cli("clean", "--before", cutoff, "--dry-run")}
    assert (counts["conversations"], counts["turns"], len(listed(admin))) == (2, 3, 3)
    cli("clean", "--before", cutoff)
    assert (listed(admin), contents(admin)) == ([("daily", "new")], ["Of the new.", "Noted."])


def test_export_and_import_carry_conversations_once_and_to_the_same_person(api, cli, database, tmp_path):
    from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser

    from airflow_agent_memory.service.callers import Person
    from airflow_agent_memory.service.conversations import sessions

    class SameIdElsewhere(SimpleAuthManagerUser):
        def get_name(self):
            return "Anatole"

    stranger = Person(SameIdElsewhere(username="ana", role="ADMIN"))
    ana = api("op", username="ana")
    talk(api.task("etl"), "Nightly.")
    talk(ana, "Private.")
    before = messages(ana), messages(ana, dag_id="etl")
    cli("export", tmp_path / "export")
    cli("import", tmp_path / "export")
    assert (messages(ana), messages(ana, dag_id="etl")) == before

    database.reset()
    for _ in range(2):
        cli("import", tmp_path / "export")
        assert (messages(ana), messages(ana, dag_id="etl")) == before
    assert [one.dag_id for one in sessions.page(stranger, "scout", 10).sessions] == ["etl"]
    assert len(talk(ana, "More.")["history"]) == 2
