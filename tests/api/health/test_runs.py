"""The runs that were given a note, and the notes whose runs ended badly."""

from airflow.models.xcom import XComModel
from airflow.providers.common.ai.utils.hitl_review import XCOM_HUMAN_ACTION

from airflow_agent_memory.service.health import note_runs
from tests.api.health.checkup import EARLY, LATE, OTHER, findings, run_task, save
from tests.api.memory import ETL, B, forget, found, load, ok, refused
from tests.harness.api import create_dag


def runs_of(client, note_id, scope=ETL, **params):
    return ok(client.get(f"{scope}/notes/{note_id}/runs", params=params))


def reject(task):
    where = {name: getattr(task, name) for name in ("dag_id", "task_id", "run_id")}
    XComModel.set(XCOM_HUMAN_ACTION, {"action": "reject"}, **where)


def test_a_note_lists_each_try_that_was_given_it_and_how_that_ended(any_database, api, admin):
    note, other = save(admin, EARLY, OTHER)
    first = api.task("etl", run_id="retried")
    load(first, q="Acme")
    second = api.client_of(first.task.retry())
    found(second, "Acme")
    second.task.end()
    run_task(api, "unrelated", "Globex")
    ok(admin.patch(f"{ETL}/notes/{note}", json={"text": LATE}))
    reject(run_task(api, "rejected", "Acme", "failed"))
    load(api.task("etl", run_id="busy"), q="Globex")

    answer = runs_of(admin, note)
    fields = ("run_id", "try_number", "outcome", "reason", "earlier_text")
    assert [tuple(map(one.get, fields)) for one in answer["runs"]] == [
        ("busy", 1, "running", "filler", False),
        ("rejected", 1, "rejected", "matched", False),
        ("retried", 2, "success", "recalled", True),
        ("retried", 1, "failed", "matched", True),
    ]
    assert answer["outcomes"] == {"running": 1, "rejected": 1, "success": 1, "failed": 1}
    page = runs_of(admin, note, limit=1, offset=1)
    assert (page["runs"], page["total_entries"]) == (answer["runs"][1:2], 4)
    forget(admin, other)
    assert "unrelated" in [one["run_id"] for one in runs_of(admin, other)["runs"]]


def test_an_id_that_the_scope_never_had_is_not_found(admin):
    [elsewhere] = save(admin, EARLY, scope=B)
    for note_id in (elsewhere, "nonsense", "%00"):
        refused(admin.get(f"{ETL}/notes/{note_id}/runs"), 404, "No note with that id")


def test_the_runs_of_a_global_note_are_those_that_the_caller_may_read(api, admin, configure):
    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    create_dag("ledger", team="finance")
    [note] = save(admin, EARLY, scope=B)
    for dag_id in ("etl", "ledger"):
        run_task(api, "monday", "Acme", dag_id=dag_id)
    assert [one["dag_id"] for one in runs_of(admin, note, B)["runs"]] == ["ledger", "etl"]
    assert [one["dag_id"] for one in runs_of(api("op", teams=["sales"]), note, B)["runs"]] == ["etl"]


def test_the_list_says_when_older_tries_were_not_searched(api, admin, monkeypatch):
    [note] = save(admin, EARLY)
    for number in range(3):
        run_task(api, f"run_{number}", "Acme")
    assert runs_of(admin, note)["searched_from"] is None
    monkeypatch.setattr(note_runs, "TRIES_SEARCHED", 2)
    assert runs_of(admin, note)["searched_from"] is not None


def test_a_note_is_suspect_only_after_enough_runs_and_until_it_is_reworded(any_database, api, admin):
    note, _ = save(admin, EARLY, OTHER)
    [wider] = save(admin, "Umbrella ships by sea.", scope=B)
    for number in range(7):
        run_task(api, f"good_{number}", "Globex")
    for number in range(4):
        run_task(api, f"bad_{number}", "Acme Umbrella", "failed")
    assert findings(admin) == []

    reject(run_task(api, "rejected", "Acme Umbrella", "failed"))
    [suspect] = findings(admin)
    assert (suspect["kind"], [one["id"] for one in suspect["notes"]]) == ("suspect", [note])
    assert suspect["reason"] == (
        "5 of 5 runs of etl.agent that were given this note failed or were rejected, against 0 of its 7 "
        "other runs. That is a coincidence to look into, not a cause."
    )
    assert [one["notes"][0]["id"] for one in findings(admin, B)] == [wider]
    ok(admin.patch(f"{ETL}/notes/{note}", json={"pinned": True}))
    assert len(findings(admin)) == 1
    ok(admin.patch(f"{ETL}/notes/{note}", json={"text": LATE}))
    assert findings(admin) == []


def test_other_tasks_and_failures_that_a_retry_cured_make_no_note_suspect(api, admin):
    save(admin, EARLY, OTHER)
    for number in range(6):
        run_task(api, f"run_{number}", "Acme", "failed", task_id="always_fails")
        run_task(api, f"run_{number}", "Globex")
        flaky = api.task("etl", run_id=f"flaky_{number}")
        load(flaky, q="Acme", filler=False)
        flaky.task.fail_for_retry()
        run_task(api, f"flaky_{number}", "Acme")
    assert findings(admin) == []
