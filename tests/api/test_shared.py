"""A shared memory is a scope with a name, which admits some DAGs and may belong to a team."""

import json
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser

from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import shared
from airflow_agent_memory.service.callers import Person, Trusted
from airflow_agent_memory.service.notes import writing
from airflow_agent_memory.service.upkeep.move import move
from tests.api.failing import fail, fix
from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    forget,
    found,
    history,
    load,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)
from tests.harness.api import MOUNT, create_dag

S = f"{B}/shared/warehouse"
USE = {"shared": ["warehouse"], "inherit": True}
NOTE, NEW = "The warehouse closes at noon.", "The warehouse closes at one."
RUN = f"{ETL}/runs/run_1"


def share(client, *patterns, scope=S, **settings):
    return ok(client.put(f"{scope}/access", json={"admitted_dags": patterns, **settings}))


@pytest.fixture
def admin(api):
    client = api("admin")
    share(client, "etl", "sales_*")
    remember(client, NOTE, S)
    return client


@pytest.fixture
def teams(configure, database):
    configure("core", multi_team=True)
    create_dag("sales_daily", team="sales")
    create_dag("sales_copy", team="finance")


def test_it_has_every_route_that_global_memory_and_a_dag_both_have(admin):
    paths = ok(admin.get(f"{MOUNT}/openapi.json"))["paths"]

    def routes(prefix):
        under = (path for path in paths if path.startswith(prefix))
        return {(path.removeprefix(prefix), method) for path in under for method in paths[path]}

    # Failures belong to a DAG, and the route without one lists those of all DAGs.
    common = routes("/memory/dags/{dagName}") & routes("/memory") - {("/failures", "get")}
    assert len(common) > 12
    assert common - routes("/memory/shared/{name}") == set()


def test_its_document_history_and_search_are_its_own(any_database, admin):
    before, first = datetime.now(UTC).isoformat(), history(admin, S)[0]["id"]
    put(admin, f"- {NEW}\n", S)
    share(admin, scope=f"{B}/shared/Warehouse")
    assert ok(admin.get(S)) == {"name": "warehouse", "content": f"- {NEW}\n"}
    assert (found(admin, "closes", S), found(admin, "closes", S, as_of=before)) == ([NEW], [NOTE])
    for other in (B, f"{B}/dags/warehouse", f"{B}/shared/Warehouse"):
        assert content(admin, other) == ""
    assert (ok(admin.get(B))["dagMemories"], ok(admin.get(f"{B}/dags"))["dags"]) == ([], [])
    ok(admin.post(f"{S}/rollback", json={"revision": first}))
    listed = ok(admin.get(f"{B}/shared"))["shared"]
    assert [(one["name"], one["note_count"]) for one in listed] == [("Warehouse", 0), ("warehouse", 1)]
    assert listed[1] == ok(admin.get(f"{S}/access"))
    assert (listed[1]["admitted_dags"], listed[1]["write"]) == (["etl", "sales_*"], "review")


@pytest.mark.parametrize("dag_id", ["etl", "sales_daily"])
def test_an_admitted_task_gets_its_notes_only_when_it_names_it(api, admin, dag_id):
    own, task = f"{B}/dags/{dag_id}", api.task(dag_id)
    remember(admin, "Global.", B)
    remember(admin, "Its own.", own)
    loaded = load(task, own, shared=["warehouse"])
    assert [(one["shared"], one["text"]) for one in loaded["notes"]] == [
        (None, "Global."),
        ("warehouse", NOTE),
        (None, "Its own."),
    ]
    assert "\n## Shared: warehouse\n" in loaded["block"]
    assert found(task, "closes", own, shared="warehouse") == [NOTE]
    assert NOTE not in load(task, own)["block"]
    assert found(task, "closes", own, inherit=True) == []


@pytest.mark.parametrize("dag_id", ["etl_2", "Sales_daily", "my_sales_daily"])
def test_any_other_task_is_told_that_it_is_not_admitted(api, admin, dag_id):
    own, task = f"{B}/dags/{dag_id}", api.task(dag_id)
    for response in (
        task.post(f"{own}/load", json={"shared": ["warehouse"]}),
        task.post(f"{own}/search", json={"q": "closes", **USE}),
        task.post(f"{own}/notes", json={"text": NOTE, **USE}),
        task.post(f"{own}/forget", json={"note": NOTE, **USE}),
        task.post(f"{S}/notes", json={"text": NEW}),
        task.get(S),
    ):
        refused(response, 403, "'warehouse'", f"does not admit DAG {dag_id!r}")


def test_using_one_that_does_not_exist_creates_nothing(api, admin, database):
    typo = f"{B}/shared/wharehouse"
    refused(api.task().post(f"{ETL}/load", json={"shared": ["wharehouse"]}), 403, "no shared memory")
    refused(api.task().post(f"{typo}/notes", json={"text": NEW}), 403, "no shared memory 'wharehouse'")
    for response in (admin.get(typo), admin.put(typo, json={"content": NEW}), admin.delete(f"{typo}/access")):
        refused(response, 404, "no shared memory 'wharehouse'")
    assert stored_anywhere(database, "wharehouse") == []


def test_a_tasks_changes_are_proposals(api, admin):
    task = api.task()
    changes = [
        remember(task, "Added.", S),
        remember(task, NEW, replaces=NOTE, **USE),
        forget(task, NOTE, **USE),
    ]
    assert [(one["outcome"], one["shared"]) for one in changes] == [("proposed", "warehouse")] * 3
    refused(task.put(S, json={"content": ""}), 403, "only propose")
    refused(task.delete(S), 403, "only propose")
    assert texts(admin, S) == [NOTE]
    assert [one["shared"] for one in pending(admin)] == ["warehouse"] * 3
    assert ok(admin.get(f"{S}/access"))["pending_proposals"] == 3
    ok(admin.post(f"{B}/proposals/{changes[1]['id']}/approve"))
    assert texts(admin, S) == [NEW]


def test_direct_changes_take_effect_are_recorded_and_can_be_undone(api, admin):
    share(admin, "etl", write="direct")
    task = api.task()
    load(task, shared=["warehouse"])
    assert remember(task, NOTE, **USE)["outcome"] == "existing"
    assert remember(task, NEW, replaces=NOTE, **USE)["outcome"] == "replaced"
    assert remember(task, "Added.", S)["outcome"] == "created"
    assert (texts(admin, S), texts(admin)) == ([NEW, "Added."], [])
    [attempt] = ok(admin.get(RUN))["tries"]
    assert [one["shared"] for one in (*attempt["loaded"][0]["notes"], *attempt["wrote"])] == ["warehouse"] * 3
    # Someone who may edit the DAG, but has no rights on Variables.
    assert "warehouse" not in api("user").get(RUN).text
    assert ok(api("user").post(f"{RUN}/undo"))["skipped"] == [
        "You may not change the shared memory 'warehouse'."
    ]
    assert len(ok(admin.post(f"{RUN}/undo"))["reverted"]) == 2
    assert texts(admin, S) == [NOTE]


def test_a_change_from_a_partition_or_under_require_review_is_a_proposal_even_so(api, admin, configure):
    share(admin, "etl", write="direct")
    task = api.task()
    assert remember(task, NEW, key="acme", replaces=NOTE, **USE)["outcome"] == "proposed"
    configure(require_review=True)
    assert remember(task, "Added.", S)["outcome"] == "proposed"


def test_a_task_cannot_see_or_change_who_has_access(api, admin):
    share(admin, "etl", write="direct")
    task = api.task()
    for path in (f"{S}/access", f"{B}/shared/new/access"):
        refused(task.put(path, json={"admitted_dags": ["*"]}), 403, "A task may not")
    for response in (task.get(f"{B}/shared"), task.get(f"{S}/access"), task.delete(f"{S}/access")):
        refused(response, 403, "A task may not")


@pytest.mark.parametrize(
    ("admitted", "write", "applied", "proposed"),
    [("etl", "direct", 2, 0), ("etl", "review", 0, 2), ("other", "direct", 0, 0)],
)
def test_held_changes_follow_the_access_at_the_tasks_end(api, admin, admitted, write, applied, proposed):
    share(admin, "etl", write="direct")
    task = api.task()
    remember(task, "Added.", S, hold="run")
    forget(task, NOTE, hold="run", **USE)
    assert texts(admin, S) == [NOTE]
    share(admin, admitted, write=write)
    task.task.end()
    result = ok(task.post(f"{B}/held/apply", json={}))
    assert (result["applied"], result["proposed"]) == (applied, proposed)
    assert ("may no longer use" in str(result["remarks"])) == (admitted == "other")
    assert texts(admin, S) == (["Added."] if applied else [NOTE])


def test_a_proposal_can_be_moved_between_it_and_a_dag(api, admin):
    task = api.task()
    for text, origin, target in (
        ("Narrowed.", S, {"dag_id": "etl"}),
        ("Widened.", ETL, {"shared": "warehouse"}),
    ):
        proposal = remember(task, text, origin, review=True)
        ok(admin.post(f"{B}/proposals/{proposal['id']}/approve", json={"scope": {"dag_id": None, **target}}))
    assert (texts(admin), texts(admin, S)) == (["Narrowed."], [NOTE, "Widened."])


def test_a_person_has_the_rights_of_a_variable_of_its_team(api, admin, teams):
    share(admin, "sales_*", team="sales")
    remember(api.task("sales_daily"), NEW, S)
    member = api("op", teams=["sales"])
    assert (texts(member, S), len(pending(member))) == ([NOTE], 1)
    assert share(member, "sales_daily")["team"] == "sales"
    for outsider in (api("op", teams=["finance"]), api("op"), api("user", teams=["sales"])):
        assert (ok(outsider.get(f"{B}/shared"))["shared"], pending(outsider)) == ([], [])
        for response in (
            outsider.get(S),
            outsider.post(f"{S}/notes", json={"text": NEW}),
            outsider.post(f"{ETL}/load", json={"shared": ["warehouse"]}),
            outsider.put(f"{S}/access", json={"admitted_dags": ["*"], "team": None}),
            outsider.delete(f"{S}/access", params={"with_notes": True}),
        ):
            refused(response, 403, "Variables")
    for path in (S, f"{B}/shared/new"):
        refused(member.put(f"{path}/access", json={"admitted_dags": [], "team": "finance"}), 403, "'finance'")
    assert share(member, team=None)["team"] is None
    assert texts(api("op"), S) == [NOTE]


def test_another_teams_dag_is_admitted_by_its_id_but_not_by_a_glob(api, admin, teams):
    def admitted():
        every = ("sales_daily", "sales_copy", "sales_of_no_team")
        by_route = [dag_id for dag_id in every if api.task(dag_id).get(S).status_code == 200]
        assert by_route == [dag_id for dag_id in every if shared.admitting(dag_id)]
        return by_route

    share(admin, "sales_*", team="sales")
    assert admitted() == ["sales_daily", "sales_of_no_team"]
    share(admin, "sales_copy")
    assert admitted() == ["sales_copy"]


def test_a_renamed_dag_stays_admitted_where_the_mover_manages_access(api, admin, teams):
    share(admin, "etl", scope=f"{B}/shared/ledger", team="finance")
    move(Person(SimpleAuthManagerUser(username="ann", role="OP", teams=["sales"])), "etl", "elt")
    listed = ok(admin.get(f"{B}/shared"))["shared"]
    assert [one["admitted_dags"] for one in listed] == [["etl"], ["elt", "sales_*"]]


def test_deleting_it_leaves_nothing_for_a_later_one_of_that_name(any_database, api, admin):
    task = api.task()
    load(task, shared=["warehouse"])
    remember(task, NEW, S)
    remember(task, "The warehouse closes early.", S, hold="run")
    refused(admin.delete(f"{S}/access"), 409, "1 note(s)", "with_notes")
    ok(admin.delete(f"{S}/access", params={"with_notes": True}))
    assert stored_anywhere(any_database, "warehouse closes") == []
    assert ok(admin.get(RUN))["tries"][0]["loaded"][0]["hidden"] == 1
    share(admin, "etl")
    assert history(admin, S) == []
    remember(admin, "It closes no more.", S)
    assert found(task, "closes", S) == ["It closes no more."]


def test_a_write_that_a_deletion_overtakes_is_refused(admin, database, monkeypatch):
    screen = writing.screening.screen_note

    def delete_then_screen(text):
        shared.delete(Trusted("admin"), "warehouse", with_notes=True)
        return screen(text)

    monkeypatch.setattr(writing.screening, "screen_note", delete_then_screen)
    with pytest.raises(NotFound):
        writing.remember(Trusted("admin"), Scope(shared="warehouse"), NEW)
    assert stored_anywhere(database, NEW) == []


def test_purge_reaches_what_any_admitted_dag_holds_or_said(database, api, admin):
    task = api.task("sales_daily")
    remember(task, NEW, S, replaces=NOTE, hold="run")
    said = {"role": "user", "content": NOTE, "created_at": "2026-01-01T00:00:00Z"}
    ok(task.post(f"{B}/agents/bot/turns", json={"key": "a", "messages": [said]}))
    [note] = ok(admin.get(f"{S}/notes"))["notes"]
    ok(admin.delete(f"{S}/notes/{note['id']}", params={"purge": True}))
    assert stored_anywhere(database, NOTE) == []


def test_the_audit_log_names_it_and_its_settings(database, admin):
    share(admin, "etl", write="direct")
    share(admin, "etl", write="direct")
    ok(admin.delete(f"{S}/access", params={"with_notes": True}))
    with database.engine.connect() as connection:
        rows = connection.execute(sa.text("SELECT event, extra FROM log ORDER BY id")).all()
    events = {event.removeprefix("agent_memory."): json.loads(extra) for event, extra in rows}
    assert (list(events), len(rows)) == (["create_shared", "remember", "share", "delete_shared"], 4)
    assert {one["shared"] for one in events.values()} == {"warehouse"}
    assert (events["share"]["dags"], events["share"]["write"]) == (["etl"], "direct")


def test_bad_settings_are_refused_and_change_nothing(admin, configure):
    before = ok(admin.get(f"{B}/shared"))
    for name, body, status, cause in (
        ("-a", {}, 400, "not the name of a shared memory"),
        ("a" * 101, {}, 400, "not the name of a shared memory"),
        (AWS_KEY, {}, 400, "The shared memory's name"),
        ("warehouse", {"admitted_dags": ["a b"]}, 400, "not a DAG id or a glob"),
        ("warehouse", {"admitted_dags": None}, 400, "admitted_dags"),
        ("warehouse", {"admitted_dags": [*map(str, range(1001))]}, 413, "Use a glob"),
        ("warehouse", {"write": "always"}, 400, "write"),
        ("warehouse", {"team": "sales"}, 400, "multi_team"),
    ):
        refused(admin.put(f"{B}/shared/{name}/access", json={"admitted_dags": [], **body}), status, cause)
    configure("core", multi_team=True)
    refused(admin.put(f"{S}/access", json={"admitted_dags": [], "team": "sales"}), 400, "no team 'sales'")
    refused(admin.get(S, params={"key": "acme"}), 400, "'key'")
    refused(admin.post(f"{B}/load", json={"shared": ["warehouse"]}), 400, "Name a DAG")
    assert ok(admin.get(f"{B}/shared")) == before


def test_a_proposal_is_not_moved_to_where_it_would_do_nothing(api, admin, configure):
    configure(track_failures=True)
    proposed = fix(api.task(), fail(api), review=True)["id"]
    approve = f"{B}/proposals/{proposed}/approve"
    refused(admin.post(approve, json={"scope": {"dag_id": "etl", "key": "acme"}}), 400, "every key")
    share(admin, "other")
    refused(admin.post(approve, json={"scope": {"dag_id": None, "shared": "warehouse"}}), 400, "Admit it")
    ok(admin.post(approve))
