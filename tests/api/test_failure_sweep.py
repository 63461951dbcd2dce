"""What the API server reads from Airflow's tables: lost tries, retries and people's notes."""

import json
import threading

import pytest
from airflow.models import Log, TaskInstance
from airflow.state import TaskScope, get_state_backend
from airflow.utils.session import create_session

from airflow_agent_memory.core.failures.report import signature_key
from airflow_agent_memory.core.failures.signature import signature
from airflow_agent_memory.service.failures.sweep import Sweep
from tests.api.failing import ERROR, FIX, OTHER, counts, fail, kinds, report
from tests.api.memory import AWS_KEY, B, ok, pending, remember


@pytest.fixture
def sweep(api, configure):
    """Each call is one round on each of two replicas."""
    configure(track_failures=True)
    replicas = [Sweep(), Sweep()]
    return lambda: [replica.run(threading.Event()) for replica in replicas]


def log(task, *events):
    """As Airflow writes its audit log."""
    place = {name: getattr(task, name) for name in ("dag_id", "run_id", "task_id", "map_index", "try_number")}
    with create_session() as session:
        session.add_all(Log(event, **place) for event in events)


def end_failed(task, *causes):
    task.end(state="failed")
    log(task, *causes, "failed")


def write_note(task, text, user="ann"):
    with create_session() as session:
        session.get(TaskInstance, task.id).note = (text, user)


def test_a_lost_try_is_counted_once_with_its_cause(any_database, api, admin, sweep):
    for index, causes in enumerate([["heartbeat timeout"], ["heartbeat timeout"], ["state mismatch"], []]):
        end_failed(api.task(map_index=index).task, *causes)
    reported = api.task(task_id="reported")
    report(reported)
    end_failed(reported.task)
    sweep()
    sweep()
    assert sorted((error[:34], count) for error, count in counts(admin)) == [
        (ERROR[:34], 1),
        ("Worker lost: the executor saw the ", 1),
        ("Worker lost: the heartbeats of the", 2),
        ("Worker lost: the task's process en", 1),
    ]


def test_nothing_is_counted_while_tracking_is_off_or_of_the_time_before(api, admin, task, sweep, configure):
    configure(track_failures=False)
    end_failed(task.task)
    sweep()
    configure(track_failures=True)
    Sweep().run(threading.Event())
    assert kinds(admin) == []


def test_a_try_whose_report_did_not_arrive_is_counted_by_the_signature_that_it_left(api, admin, task, sweep):
    scope = TaskScope("etl", task.task.run_id, task.task.task_id, -1)
    get_state_backend().set(scope, signature_key(str(task.task.id)), json.dumps(signature(ERROR)))
    end_failed(task.task)
    sweep()
    assert "did not reach memory" in kinds(admin)[0]["error"]
    assert kinds(admin, unproposed=True) == []  # Triage would have nothing to go on.
    fail(api)
    assert counts(admin, unproposed=True) == [(ERROR, 2)]


def test_a_late_report_moves_a_try_that_was_taken_for_lost(admin, task, sweep):
    end_failed(task.task)
    sweep()
    report(task)
    assert counts(admin) == [(ERROR, 1)]


def test_it_counts_how_often_a_retry_cured_a_kind(any_database, api, admin, sweep):
    cured, twice, last, running = (api.task(map_index=index) for index in range(4))
    for one in (cured, twice, last, running):
        report(one)
    cured.task.retry().end()
    again = api.client_of(twice.task.retry())
    report(again, OTHER)
    again.task.retry().end()
    last.task.end(state="failed")
    running.task.retry()
    sweep()
    assert [(kind["count"], kind["retried"], kind["cured"]) for kind in kinds(admin)] == [
        (4, 2, 1),
        (1, 1, 1),
    ]


def test_a_note_on_a_failed_task_instance_is_proposed_once_as_its_fix(any_database, api, admin, task, sweep):
    report(task)
    end_failed(task.task)
    write_note(task.task, FIX)
    write_note(api.task(task_id="healthy").task, "Nothing is wrong here.")
    sweep()
    sweep()
    [proposal] = pending(admin)
    assert (proposal["text"], proposal["author"]["user"]) == (FIX, "ann")
    [kind] = kinds(admin)
    assert (kind["fix"], [one["id"] for one in kind["proposed_fixes"]]) == (None, [proposal["id"]])
    ok(admin.post(f"{B}/proposals/{proposal['id']}/approve"))
    assert fail(api)["fix"] == FIX


def test_a_note_is_masked_and_one_that_is_too_long_does_not_stop_the_others(api, admin, sweep, configure):
    configure(max_note_length=50)
    for index, text in enumerate([f"Rotate {AWS_KEY} first.", "Too long. " * 10]):
        report(task := api.task(map_index=index))
        write_note(task.task, text)
    sweep()
    assert [one["text"] for one in pending(admin)] == ["Rotate *** first."]


def test_a_note_that_is_written_later_moves_its_kind_among_the_fixed(api, admin, sweep):
    for error in (ERROR, ERROR, OTHER):
        fail(api, error)
    sweep()
    remember(admin, "On ORA-01555, wait for the purge to end.", B)
    sweep()
    assert counts(admin, limit=1) == [(OTHER, 1)]
