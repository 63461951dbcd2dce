"""Each DAG in dags_examples/, run by the real scheduler."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from airflow.providers.common.ai.utils.hitl_review import XCOM_AGENT_OUTPUT_PREFIX

from airflow_agent_memory.store.tables.notes import revision, scope
from dev import offline_model
from dev.dag_run import DagRun
from dev.local_airflow import MEMORY_API
from tests.harness.model import Call


def notes(airflow, dag_id, **params):
    response = airflow.client().get(f"{MEMORY_API}/dags/{dag_id}/notes", params=params)
    return [note["text"] for note in response.raise_for_status().json()["notes"]]


def test_the_log_reader_recognises_an_error_only_for_the_dag_that_had_it(airflow, model):
    model.script(offline_model.respond, offline_model.respond, when="ORA-00054")
    error = "DatabaseError: ORA-00054: resource busy"
    airflow.run("log_reader", {"failed_dag_id": "orders", "log": f"{error}\nCaused by: the reindex job"})
    (lesson,) = notes(airflow, "log_reader", key="orders")
    assert lesson.startswith(error)
    assert lesson.endswith("Caused by: the reindex job")

    same_dag = airflow.trigger("log_reader", {"failed_dag_id": "orders", "log": error})
    other_dag = airflow.trigger("log_reader", {"failed_dag_id": "billing", "log": error})

    assert f"seen ORA-00054 before. {lesson}" in same_dag.wait().xcom("triage")
    assert "ORA-00054 is new to me" in other_dag.wait().xcom("triage")
    assert notes(airflow, "log_reader", key="billing") == []


def test_a_plain_task_recalls_what_its_failure_callback_saved(airflow):
    failure = "The feed has failed before: it had no column price"
    airflow.trigger("supplier_feed", {"columns": ["sku"]}).wait("failed")
    airflow.wait_for(lambda: notes(airflow, "supplier_feed"), "the callback's note")

    run = airflow.run("supplier_feed", {"columns": ["sku", "price", "colour"]})

    assert failure in run.xcom("check_columns")
    assert notes(airflow, "supplier_feed") == [failure, "The feed may have the extra column colour."]


def test_each_mapped_customer_is_given_only_their_own_notes(airflow, model):
    facts = {"acme": "They pay in euros.", "globex": "They only read PDFs."}

    def tickets(scripts):
        return {"tickets": [{"customer": name, "text": script.prompt} for name, script in scripts.items()]}

    first = {name: model.script(Call("remember", text=fact)) for name, fact in facts.items()}
    airflow.run("customer_replies", tickets(first))
    second = {
        name: model.script("Dear customer", when=f"{name} asks what {{{{ 6*7 }}}} is") for name in facts
    }
    airflow.run("customer_replies", tickets(second))

    for name, fact in facts.items():
        (request,) = second[name].requests
        assert [given for given in facts.values() if given in request.prompt] == [fact]
        assert notes(airflow, "customer_replies", key=name) == [fact]
    assert notes(airflow, "customer_replies") == []


def test_nightly_runs_write_and_backfills_read_memory_as_it_stood(airflow, model):
    admin, dag_id = airflow.client(), "nightly_review"
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    before, after = midnight - timedelta(days=5), midnight - timedelta(days=4)
    old, new = "Refunds arrive a day late.", "The EU feed now includes VAT."
    admin.post(f"{MEMORY_API}/dags/{dag_id}/notes", json={"text": old}).raise_for_status()
    backdate_history(airflow, dag_id, before + timedelta(hours=12))

    def runs(run_type):
        found = admin.get(f"/api/v2/dags/{dag_id}/dagRuns", params={"run_type": run_type}).json()["dag_runs"]
        return [DagRun(airflow, dag_id, run["dag_run_id"]) for run in found]

    nightly = model.script(Call("remember", text=new), when="Review the sales load")
    airflow.unpause(dag_id)
    airflow.wait_for(lambda: runs("scheduled"), "the nightly run")[0].wait()
    scripts = {
        day: model.script("Reviewed.", when=f"sales load of {day:%Y-%m-%d}") for day in (before, after)
    }
    period = {"from_date": before.isoformat(), "to_date": after.isoformat()}
    admin.post("/api/v2/backfills", json={"dag_id": dag_id, **period}).raise_for_status()
    for run in runs("backfill"):
        run.wait()
    admin.patch(f"/api/v2/dags/{dag_id}", json={"is_paused": True}).raise_for_status()

    assert old in nightly.requests[0].prompt
    assert notes(airflow, dag_id) == [old, new]
    for day, expected in [(before, []), (after, [old])]:
        (request,) = scripts[day].requests
        assert [note for note in (old, new) if note in request.prompt] == expected
        assert request.tools == ["recall"]


def backdate_history(airflow, dag_id, moment):
    """A backfill can only cover the past, and no route writes there."""
    scopes = sa.select(scope.c.id).where(scope.c.dag_id == dag_id)
    with sa.create_engine(airflow.database_url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(revision.update().where(revision.c.scope_id.in_(scopes)).values(created_at=moment))


def test_a_rejected_draft_keeps_the_reviewers_correction_and_drops_the_models_note(airflow, model):
    correction = "Status updates always link to the status page."
    script = model.script(Call("remember", text="The dashboard is always late."), "A draft.")
    model.script(offline_model.respond, when=correction)
    run = airflow.trigger("reviewed_update", {"incident": script.prompt})

    def review(draft, action, **body):
        shown = f"{run.path}/taskInstances/draft/xcomEntries/{XCOM_AGENT_OUTPUT_PREFIX}{draft}"
        airflow.wait_for(lambda: airflow.client().get(shown).is_success, f"draft {draft}", timeout=120)
        task = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": "draft"}
        airflow.client().post(f"/hitl-review/sessions/{action}", params=task, json=body).raise_for_status()

    review(1, "feedback", feedback=f"Please remember this:\n{correction}")
    review(2, "reject")
    run.wait("failed")

    assert notes(airflow, "reviewed_update") == [correction]


def test_the_assistants_scripts_sign_in_and_save_a_note_over_mcp(airflow, tmp_path):
    def run(script, *arguments, **env):
        path = Path(__file__).parents[2] / "dags_examples/assistant" / script
        command = [sys.executable, path, airflow.url, *arguments]
        return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)

    login = tmp_path / "login.json"
    login.write_text(json.dumps({"username": "user", "password": "wrong"}))
    assert "Could not sign in" in run("sign_in.py", login).stderr
    login.write_text(json.dumps({"username": "user", "password": airflow.password}))
    token = json.loads(run("sign_in.py", login).stdout)["Authorization"].removeprefix("Bearer ")

    saved = run("call_tool.py", "remember", "text=Set retries=3.", "dag_id=edited", AIRFLOW_TOKEN=token)

    assert "Saved as note" in saved.stdout, saved.stderr
    assert notes(airflow, "edited") == ["Set retries=3."]
