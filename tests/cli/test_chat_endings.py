import json

import pytest

from dev.model_server import local_connection
from tests.api.conversing import create_agent
from tests.chat.providers import DECLINING, openai_chat, serving


def test_a_reply_that_did_not_finish_fails_the_command_with_its_cause(cli, capsys, monkeypatch, tmp_path):
    create_agent()
    monkeypatch.setenv("_AIRFLOW_PROCESS_CONTEXT", "")  # Chat sets it, and this puts it back.
    with serving() as server:
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", local_connection(server.url, "stand-in"))
        server.reply = openai_chat("The cause", "length")
        with pytest.raises(SystemExit, match="cut off"):
            cli("chat", "scout", "Why?")
        [row] = json.loads(capsys.readouterr().out)
        assert (row["content"], row["reason"]) == ("The cause", "length")

        server.reply = openai_chat(None, refusal=DECLINING)
        with pytest.raises(SystemExit, match=DECLINING):
            cli("chat", "scout", "Why?", output="plain")

        server.reply, server.fault = openai_chat("The cause"), "drops"
        with pytest.raises(SystemExit, match="connection to the model"):
            cli("chat", "scout", "Why?", output="plain")

    cli("export", tmp_path / "export")
    cli("sessions", "delete", "scout", "default")
    cli("import", tmp_path / "export")
    requests = (row for row in cli("sessions", "show", "scout", "default") if row["role"] == "user")
    assert [row["reason"] for row in requests] == ["length", "refused", "connection_lost"]
