"""Known failures over the API: counts, fixes, rights and bounds."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity

from airflow_agent_memory.service import clock
from airflow_agent_memory.service.failures import recording
from tests.api.failing import ERROR, FIX, OTHER, counts, fail, fix, kinds, post_fix, report
from tests.api.memory import AWS_KEY, ETL, B, forget, ok, pending, refused, remember, stored_anywhere, texts
from tests.api.test_shared import S, share

RUNBOOK = "On ORA-01555, wait for the purge to end."


@pytest.fixture(autouse=True)
def tracking(configure):
    configure(track_failures=True)


def look_up(client, error=ERROR, **body):
    return client.post(f"{B}/failures/lookup", json={"error": error, **body})


def test_each_try_is_counted_once_in_its_tasks_kind(any_database, api, admin, task):
    first = report(task)
    assert report(task)["count"] == 1
    latest = ERROR.replace("9", "31")
    second = report(api.client_of(task.task.retry()), latest)
    assert (second["id"], second["count"], second["first_seen"]) == (first["id"], 2, first["first_seen"])
    assert second["last_seen"] > first["last_seen"]
    assert (second["trend"][-1], second["latest_try"]["try_number"]) == (2, 2)
    assert fail(api, task_id="other")["id"] != first["id"]
    fail(api, OTHER, "sales")
    assert counts(admin) == [(latest, 2), (ERROR, 1)]
    assert counts(admin, B) == [(latest, 2), (OTHER, 1), (ERROR, 1)]


def test_mapped_tasks_that_fail_at_once_make_one_kind(any_database, api, admin):
    tasks = [api.task(map_index=index) for index in range(12)]
    with ThreadPoolExecutor(len(tasks)) as threads:
        told = list(threads.map(lambda one: report(one, f"{ERROR}{one.task.map_index}"), tasks))
    assert sorted(one["count"] for one in told) == list(range(1, 13))
    assert [kind["count"] for kind in kinds(admin)] == [12]


def test_a_report_is_kept_if_its_task_stops_waiting_while_the_server_is_busy(api, admin, task):
    body = json.dumps({"error": ERROR}).encode()
    headers = {"authorization": task.task.authorization, "content-type": "application/json"}
    headers["content-length"] = str(len(body))
    scope = {"type": "http", "method": "POST", "path": f"{B}/failures/report", "query_string": b""}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]

    async def send_and_leave():
        # The client leaves as soon as the server waits for something. uvicorn then drops the body.
        message = {"type": "http.request", "body": body}
        asyncio.get_running_loop().call_soon(message.update, {"type": "http.disconnect"})

        async def receive():
            return dict(message)

        await api.app(scope, receive, asyncio.Queue().put)

    asyncio.run(send_and_leave())
    assert counts(admin) == [(ERROR, 1)]


def test_a_fix_is_a_note_that_the_next_failure_is_told_and_that_follows_edits(api, admin):
    kind = fail(api)
    assert kind["fix"] is None
    note = fix(admin, kind)
    assert (texts(admin), fail(api)["fix"]) == ([FIX], FIX)
    remember(admin, "Rerun it at noon.", replaces=note["id"])
    assert fail(api)["fix"] == "Rerun it at noon."
    forget(admin, note["id"])
    assert fail(api)["fix"] is None


def test_an_approved_fix_stays_tied_when_its_first_wording_is_proposed_again(api, admin):
    proposal = fix(admin, fail(api), review=True)
    ok(admin.post(f"{B}/proposals/{proposal['id']}/approve"))
    remember(admin, "Rerun it at noon.", replaces=FIX)
    assert remember(admin, FIX, review=True)["outcome"] == "proposed"
    assert fail(api)["fix"] == "Rerun it at noon."


def test_a_fix_that_a_task_was_told_counts_as_used_and_shows_no_comment(api, admin):
    fix(admin, fail(api), f"{FIX} <!-- Ann doubts this. -->")
    remember(admin, "Nobody reads this.")
    assert fail(api)["fix"] == FIX
    assert texts(admin, sort="least_used")[0] == "Nobody reads this."


def test_kinds_with_no_fix_come_first_and_lists_can_be_narrowed(api, admin):
    fail(api)
    fix(admin, fail(api))
    newest = fail(api, OTHER)
    assert counts(admin) == [(OTHER, 1), (ERROR, 2)]
    assert counts(admin, unfixed=True) == counts(admin, new_since=newest["first_seen"]) == [(OTHER, 1)]
    assert counts(admin, limit=1, offset=1) == [(ERROR, 2)]
    fix(admin, newest, "Add the column.", review=True)
    assert counts(admin, unfixed=True, unproposed=True) == []


@pytest.mark.parametrize("scope", [ETL, S, B])
def test_a_note_that_clearly_matches_is_the_fix(api, admin, scope):
    share(admin, "et?")
    remember(admin, "The snapshot of orders is taken at night.", scope)
    assert fail(api)["fix"] is None
    remember(admin, RUNBOOK, scope)
    told = fail(api)
    assert (told["fix"], told["fix_note"]["tied"]) == (RUNBOOK, False)
    fix(admin, told)
    assert fail(api)["fix"] == FIX


def test_no_fix_comes_from_a_memory_that_the_dag_cannot_read(api, admin):
    share(admin, "sales")
    remember(admin, RUNBOOK, S)
    remember(admin, RUNBOOK, key="acme")
    remember(admin, RUNBOOK, review=True)
    fix(admin, fail(api, dag_id="sales"), RUNBOOK)
    kind = fail(api)
    assert kind["fix"] is None
    refused(post_fix(admin, kind, scope="shared:warehouse"), 400, "would not find a fix")


def test_a_fix_in_a_common_memory_serves_other_dags_unless_the_error_says_nothing(api, admin):
    exited = "AirflowException: Bash command failed. The command returned a non-zero exit code 1."
    share(admin, "*")
    fix(admin, fail(api), scope="shared:warehouse")
    fix(admin, fail(api, exited), "Mount the disk.", scope="global")
    assert (fail(api, dag_id="sales")["fix"], fail(api, exited, "sales")["fix"]) == (FIX, None)


def test_a_fix_is_hidden_from_a_person_who_may_not_read_its_memory(api, admin):
    kind = fail(api)
    fix(admin, kind, scope="global")
    fix(admin, kind, "A private proposal.", scope="global", review=True)
    [seen] = kinds(api("user"))
    assert (seen["fix"], seen["proposed_fixes"]) == (None, [])
    assert ok(look_up(api("user")))["fix"] is None


def test_a_pasted_error_finds_its_kind_and_fix_and_records_nothing(api, admin):
    fix(admin, fail(api))
    pasted = f'Traceback (most recent call last):\n  File "a.py", line 1, in load\noracledb.{ERROR}7'
    found = ok(look_up(admin, pasted))
    assert (found["fix"], [kind["count"] for kind in found["failures"]]) == (FIX, [1])
    assert ok(look_up(admin, OTHER)) == {"failures": [], "fix": None, "fix_note": None}
    refused(look_up(admin, " \n"), 400, "empty")


def test_a_person_needs_the_right_to_read_the_dags_logs(api, monkeypatch):
    kind, user = fail(api), api("user")
    assert counts(api("viewer")) == [(ERROR, 1)]
    refused(post_fix(api("viewer"), kind), 403)
    manager = type(api.app.state.auth_manager)
    stock = manager.is_authorized_dag

    def all_but_logs(self, *, access_entity=None, **asked):
        return access_entity != DagAccessEntity.TASK_LOGS and stock(
            self, access_entity=access_entity, **asked
        )

    # The simple auth manager has no role that reads a DAG and not its logs.
    monkeypatch.setattr(manager, "is_authorized_dag", all_but_logs)
    refused(user.get(f"{ETL}/failures"), 403, "Task Logs")
    refused(post_fix(user, kind), 403, "Task Logs")
    assert kinds(user, B) == ok(look_up(user))["failures"] == []


def test_another_team_sees_none_even_after_the_dag_is_deleted(database, api, configure):
    configure("core", multi_team=True)
    fail(api, team="sales")
    member, outsider = api("op", teams=["sales"]), api("op", teams=["finance"])
    for _ in ("registered", "deleted"):
        assert (counts(member, B), counts(outsider, B)) == ([(ERROR, 1)], [])
        refused(outsider.get(f"{ETL}/failures"), 403)
        with database.engine.begin() as connection:
            connection.exec_driver_sql("DELETE FROM dag")


def test_a_task_reads_its_own_dags_and_a_triage_task_all_and_proposes(api, admin, configure):
    configure(triage_dags="triage")
    kind, other, triage = fail(api), api.task("sales"), api.task("triage")
    assert (counts(api.task("etl"), B), counts(other, B), counts(triage, B)) == (
        [(ERROR, 1)],
        [],
        [(ERROR, 1)],
    )
    refused(other.get(f"{ETL}/failures"), 403, "triage_dags")
    refused(post_fix(other, kind), 403)
    assert (fix(triage, kind)["outcome"], fail(api)["fix"]) == ("proposed", None)
    ok(admin.post(f"{B}/proposals/{pending(admin)[0]['id']}/approve"))
    assert fail(api)["fix"] == FIX


def test_a_triage_task_cannot_make_an_existing_note_the_fix_without_review(api, admin, configure):
    configure(triage_dags="triage")
    remember(admin, FIX)
    assert fix(api.task("triage"), fail(api))["outcome"] == "proposed"
    assert fail(api)["fix"] is None


def test_secrets_are_masked_in_an_error_and_refused_in_a_fix(database, api, admin):
    kind = fail(api, f"ClientError: {AWS_KEY} was refused by postgres://etl:Zq8vN2xw41@db/orders")
    assert kind["error"].startswith("ClientError: *** was refused")
    refused(post_fix(admin, kind, f"Use {AWS_KEY}."), 400)
    assert stored_anywhere(database, AWS_KEY) == stored_anywhere(database, "Zq8vN2xw41") == []


def test_a_dag_keeps_its_latest_kinds_and_those_with_a_fix(api, admin, configure):
    configure(max_failure_kinds=3)
    fix(admin, fail(api))
    fail(api, dag_id="sales")
    for name in ("one", "two", "three", "four"):
        fail(api, f"KeyError: '{name}'")
    assert {error for error, _ in counts(admin)} == {ERROR, "KeyError: 'three'", "KeyError: 'four'"}
    assert counts(admin, f"{B}/dags/sales") == [(ERROR, 1)]


def test_a_dag_keeps_its_latest_tries_and_the_whole_count(any_database, api, admin, monkeypatch):
    monkeypatch.setattr(recording, "MAX_TRIES_PER_DAG", 2)
    monkeypatch.setattr(recording, "_TRIM_EVERY", 2)
    for days_ago in (20, 3, 3, 2, 1):
        with monkeypatch.context() as patch:
            patch.setattr(clock, "now", lambda ago=days_ago: datetime.now(UTC) - timedelta(days=ago))
            fail(api)
    [kind] = kinds(admin)
    assert (kind["count"], kind["trend"]) == (5, [0] * 10 + [2, 1, 1, 0])
    with any_database.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM agent_memory_failed_try").scalar() == 2


def test_bad_requests_are_refused_and_record_nothing(api, admin, task, configure):
    kind, path = fail(api), f"{B}/failures/report"
    for error in ("", "x" * 10_001, "a\x00b", None):
        refused(task.post(path, json={"error": error}), 400)
    refused(admin.post(path, json={"error": ERROR}), 403, "Only a task")
    refused(api(None).get(f"{B}/failures"), 401)
    for wrong in ({"dag_id": "sales"}, {"id": "0" * 12}, {"id": "%00"}):
        refused(post_fix(admin, kind | wrong), 404, "no failure with that id")
    refused(post_fix(admin, kind, " "), 400)
    refused(admin.get(f"{B}/failures", params={"new_since": "soon"}), 400, "new_since")
    refused(admin.get(f"{B}/dags/a%00b/failures"), 400)
    refused(look_up(admin, dag_id="a\x00b"), 400)
    configure(track_failures=False)
    refused(task.post(path, json={"error": ERROR}), 503, "track_failures")
    assert (counts(admin, B), texts(admin)) == ([(ERROR, 1)], [])
