"""The weekly upkeep example, on the real scheduler."""

import json

from dev.dag_run import DagRun
from dev.local_airflow import MEMORY_API
from tests.api.memory import ok, pending, texts
from tests.harness.mailbox import mailbox

NOTES = ["Vandelay's ledger closes at 17:00.", "The Vandelay ledger closes at 5 pm."]
MERGED = "Vandelay closes its ledger at 17:00."


def test_the_weekly_run_proposes_a_merge_and_tells_people_that_it_waits(airflow, model):
    admin, dag = airflow.client(), "/api/v2/dags/memory_upkeep"
    ids = [ok(admin.post(f"{MEMORY_API}/notes", json={"text": text}), 201)["id"] for text in NOTES]
    model.script(json.dumps({"merged": MERGED, "same_subject": True}), when=NOTES[1])
    with mailbox() as (connection, messages):
        ok(admin.post("/api/v2/connections", json={"connection_id": "smtp_default", **connection}), 201)
        airflow.unpause("memory_upkeep")
        [first] = airflow.wait_for(lambda: ok(admin.get(f"{dag}/dagRuns"))["dag_runs"], "the scheduled run")
        run = DagRun(airflow, "memory_upkeep", first["dag_run_id"]).wait()
        ok(admin.patch(dag, json={"is_paused": True}))
        [message] = airflow.wait_for(lambda: messages, "the email")
    assert message["Subject"] == f"Agent memory: {run.xcom('count_waiting')} proposal(s) wait for review"

    [proposal] = [one for one in pending(admin) if one["text"] == MERGED]
    assert f"proposal {proposal['id']} merges" in run.log("tidy")
    ok(admin.post(f"{MEMORY_API}/proposals/{proposal['id']}/approve"))
    assert [text for text in texts(admin, MEMORY_API) if "Vandelay" in text] == [MERGED]
    ok(admin.post(f"{MEMORY_API}/dags/memory_upkeep/runs/{run.run_id}/undo"))
    assert [text for text in texts(admin, MEMORY_API) if "Vandelay" in text] == NOTES
    # Global notes would be given to the tasks of other tests.
    ok(admin.post(f"{MEMORY_API}/notes/forget", json={"notes": ids}))
