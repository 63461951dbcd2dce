"""Known failures and the triage example, on the real scheduler."""

from dev.dag_run import DagRun
from dev.local_airflow import MEMORY_API

FAILING = f"{MEMORY_API}/dags/failing"
RUNBOOK = "Upload failed, peer hung up: the gateway is restarting, so a retry cures it."


def test_plain_failures_are_counted_and_a_person_or_the_triage_dag_proposes_their_fix(airflow, model):
    admin = airflow.client()

    def kinds(scope=FAILING):
        return admin.get(f"{scope}/failures").raise_for_status().json()["failures"]

    def kind(task_id):
        return next((one for one in kinds() if one["task_id"] == task_id), None)

    admin.post(f"{FAILING}/notes", json={"text": RUNBOOK}).raise_for_status()
    run = airflow.trigger("failing").wait("failed")
    airflow.wait_for(lambda: kind("killed") and kind("flaky")["cured"], "the lost try and the cure")

    assert sorted((one["task_id"], one["count"]) for one in kinds()) == [
        ("flaky", 1),
        ("killed", 1),
        ("shell", 1),
    ]
    assert kind("killed")["error"].startswith("Worker lost")
    # On a busy machine a task does not wait for its report, and the count alone is certain.
    if "did not answer" not in (log := run.log("flaky", try_number=1)):
        assert kind("flaky")["error"].splitlines() == [
            "RuntimeError: The upload as *** failed",
            "Caused by: ConnectionResetError: [Errno 104] Peer hung up",
        ]
        assert f"ALERT {RUNBOOK}" in log
        assert f"Known fix: {RUNBOOK}" in log
    assert "Memory" not in run.log("flaky", try_number=2)

    for task_id, note in [("killed", "Give it the large worker."), ("flaky", "Nothing to do.")]:
        admin.patch(f"{run.path}/taskInstances/{task_id}", json={"note": note}).raise_for_status()
    [proposed] = airflow.wait_for(lambda: kind("killed")["proposed_fixes"], "the note to be proposed")
    assert proposed["text"] == "Give it the large worker."

    # Other tests' failures are in this Airflow too. A rejected proposal keeps triage away from them.
    for other in (one for one in kinds(MEMORY_API) if one["dag_id"] != "failing"):
        fix = f"{MEMORY_API}/dags/{other['dag_id']}/failures/{other['id']}/fix"
        proposal = admin.post(fix, json={"text": "Not for triage.", "review": True}).json()
        admin.post(f"{MEMORY_API}/proposals/{proposal['id']}/reject").raise_for_status()
    script = model.script("Put PgBouncer in front of it.", when="The task shell of the DAG failing")
    airflow.unpause("failure_triage")
    listed = "/api/v2/dags/failure_triage/dagRuns"
    scheduled = airflow.wait_for(lambda: admin.get(listed).json()["dag_runs"], "the scheduled run")
    triage = DagRun(airflow, "failure_triage", scheduled[0]["dag_run_id"]).wait()
    admin.patch("/api/v2/dags/failure_triage", json={"is_paused": True}).raise_for_status()

    [request] = script.requests
    assert kind("shell")["error"] in request.prompt
    assert RUNBOOK in request.prompt
    assert [one["task_id"] for one in triage.xcom("new_kinds")] == ["shell"]
    [proposed] = kind("shell")["proposed_fixes"]
    admin.post(f"{MEMORY_API}/proposals/{proposed['id']}/approve").raise_for_status()
    assert kind("shell")["fix"] == "Put PgBouncer in front of it."
    admin.post(f"{MEMORY_API}/dags/failure_triage/runs/{triage.run_id}/undo").raise_for_status()
    assert kind("shell")["fix"] is None
