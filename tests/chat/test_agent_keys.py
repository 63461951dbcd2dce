from tests.api.conversing import SCOUT, create_agent
from tests.api.memory import B, ok, pending, refused, remember, texts
from tests.api.workspace.test_keys import ACME, ADDRESS, GLOBEX
from tests.harness.api import create_dag
from tests.harness.model import Call


def test_a_chat_with_one_key_tells_a_chat_with_another_nothing(api, model, model_connection):
    create_agent()
    create_dag("etl")
    ana, path = api("op"), f"{SCOUT}/sessions/daily/messages"
    saves = [Call("remember", text=ADDRESS), Call("workspace_write", path="address.md", content=ADDRESS)]
    looks = [Call(tool, query="lane") for tool in ("recall", "workspace_search", "session_search")]
    told, other = model.script(saves, ADDRESS), model.script(looks, "Unknown.")
    ok(ana.post(path, params=ACME, json={"content": told.prompt, "dag_id": "etl"}))
    ok(ana.post(path, params=GLOBEX, json={"content": other.prompt, "dag_id": "etl"}))
    assert len(other.tool_results) == 3
    assert "Harbour" not in str([request.body for request in other.requests])
    assert (texts(ana, **ACME), texts(ana), texts(ana, B)) == ([ADDRESS], [], [])
    refused(ana.post(path, params=ACME, json={"content": "Hi."}), 400, "needs a DAG")


def test_a_chat_with_a_key_only_proposes_to_forget_a_note_of_all_keys(api, model, model_connection):
    create_agent()
    create_dag("etl")
    ana, rule = api("op"), "Refunds need a receipt."
    remember(ana, rule)
    script = model.script(Call("forget", note=rule), "Done.")
    body = {"content": script.prompt, "dag_id": "etl"}
    ok(ana.post(f"{SCOUT}/sessions/daily/messages", params=ACME, json=body))
    assert (texts(ana), [one["action"] for one in pending(ana)]) == ([rule], ["forget"])
