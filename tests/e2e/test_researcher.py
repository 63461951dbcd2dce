"""The nightly researcher example, run by the real scheduler, and the morning's chat with it."""

from dev.dag_run import DagRun
from dev.local_airflow import MEMORY_API
from tests.harness.model import Call

DAG_ID = "nightly_researcher"
AGENT = f"{MEMORY_API}/agents/researcher"
ADD_FINDING = (
    "CREATE TABLE IF NOT EXISTS findings (day, subject, confidence); "
    "INSERT INTO findings VALUES (date(), 'partitioning', 0.8)"
)


def test_what_the_night_finds_is_in_the_chat_and_what_the_chat_asks_reaches_the_next_run(airflow, model):
    admin = airflow.client()
    admin.put(f"{AGENT}/files/PURPOSE.md", content="Make the loads faster.").raise_for_status()
    night = model.script(
        Call("workspace_write", path="TASKS.md", content="- [x] Partitioning\n"),
        Call("workspace_write", path="research/partitioning.md", content="Partition orders by day."),
        Call("workspace_sql", database="findings", sql=ADD_FINDING),
        when="ways to make our nightly loads faster",
    )
    airflow.unpause(DAG_ID)
    [scheduled] = airflow.wait_for(
        lambda: admin.get(f"/api/v2/dags/{DAG_ID}/dagRuns").json()["dag_runs"], "the nightly run"
    )
    first = DagRun(airflow, DAG_ID, scheduled["dag_run_id"]).wait()

    chat = model.script(
        Call("workspace_search", query="partition"),
        Call("workspace_sql", database="findings", sql="SELECT subject FROM findings"),
        Call("workspace_edit", path="TASKS.md", old_text="", new_text="- [ ] Compression\n"),
    )
    admin.post(f"{AGENT}/sessions/morning/messages", json={"content": chat.prompt}).raise_for_status()
    next_night = model.script(
        Call("workspace_read", path="TASKS.md"), Call("workspace_sql", database="findings", sql=ADD_FINDING)
    )
    second = airflow.run(DAG_ID, {"topic": next_night.prompt})

    assert all("Make the loads faster." in script.requests[0].prompt for script in (night, chat, next_night))
    assert "Partition orders by day." in chat.tool_results[0]
    assert "partitioning" in chat.tool_results[1]
    assert next_night.tool_results[0] == "- [x] Partitioning\n- [ ] Compression\n"
    assert (first.xcom("count_findings"), second.xcom("count_findings")) == (1, 2)
    assert "file 'research/partitioning.md' of agent 'researcher': created" in first.log("research")
