"""A DAG that ``triage_dags`` names reads other DAGs' notes, and proposes to them as itself."""

import pytest

from airflow_agent_memory import AgentOperator, settings
from airflow_agent_memory.core.errors import NotConfigured
from tests.api.memory import ETL, B, forget, load, ok, pending, refused, remember, stored_anywhere, texts
from tests.harness.model import Call
from tests.operators.in_process import new_dag, run

RUN = f"{B}/dags/triage_night/runs/run_1"
NOTE, FIX = "Refunds arrive late.", "Rerun the load after 09:00."


@pytest.fixture
def admin(api, configure):
    configure(triage_dags="on_call, triage_*")
    client = api("admin")
    remember(client, NOTE)
    return client


def test_a_triage_task_reads_another_dags_notes_and_only_proposes_changes(api, admin):
    task = api.task("triage_night")
    assert NOTE in load(task)["block"]
    changes = [remember(task, FIX), remember(task, "Refunds are on time.", replaces=NOTE), forget(task, NOTE)]
    assert [change["outcome"] for change in changes] == ["proposed"] * 3
    assert {(one["dag_id"], one["author"]["dag_id"]) for one in pending(admin)} == {("etl", "triage_night")}
    [note] = ok(task.get(f"{ETL}/notes"))["notes"]
    for response in (
        task.put(ETL, json={"content": ""}),
        task.delete(ETL),
        task.patch(f"{ETL}/notes/{note['id']}", json={"pinned": True}),
        task.delete(f"{ETL}/notes/{note['id']}", params={"purge": True}),
        task.post(f"{ETL}/rollback", json={"revision": 0}),
    ):
        refused(response, 403)
    assert texts(admin) == [NOTE]


@pytest.mark.parametrize("dag_id", ["sales", "Triage_night", "on_call_2"])
def test_any_other_dag_is_refused_with_the_name_of_the_setting(api, admin, dag_id):
    task = api.task(dag_id)
    refused(task.post(f"{ETL}/load", json={}), 403, "[agent_memory] triage_dags", repr(dag_id))
    refused(task.post(f"{ETL}/notes", json={"text": FIX}), 403, "[agent_memory] triage_dags")


def test_the_run_record_has_what_it_did_and_undo_takes_it_back(api, admin):
    task = api.task("triage_night")
    load(task)
    approved = remember(task, FIX)
    remember(task, "Ask the vendor.")
    ok(admin.post(f"{B}/proposals/{approved['id']}/approve"))
    [attempt] = ok(admin.get(RUN))["tries"]
    assert [(note["dag_id"], note["text"]) for note in attempt["loaded"][0]["notes"]] == [("etl", NOTE)]
    assert (len(attempt["proposed"]), len(attempt["wrote"])) == (2, 1)
    undone = ok(admin.post(f"{RUN}/undo"))
    assert ([note["text"] for note in undone["reverted"]], undone["withdrawn_proposals"]) == ([FIX], 1)
    assert (texts(admin), pending(admin)) == ([NOTE], [])


def test_a_held_change_to_another_dag_becomes_a_proposal(api, admin):
    task = api.task("triage_night")
    remember(task, FIX, hold="run")
    task.task.end()
    assert ok(task.post(f"{B}/held/apply", json={}))["proposed"] == 1
    assert texts(admin) == [NOTE]


def test_purge_reaches_what_a_triage_run_holds_and_said(database, api, admin):
    task = api.task("triage_night")
    note = remember(task, "Refunds are on time.", replaces=NOTE, hold="run")
    assert note["outcome"] == "held"
    said = {"role": "user", "content": NOTE, "created_at": "2026-01-01T00:00:00Z"}
    ok(task.post(f"{B}/agents/bot/turns", json={"key": "a", "messages": [said], "dag_id": "etl"}))
    [note] = ok(admin.get(f"{ETL}/notes"))["notes"]
    ok(admin.delete(f"{ETL}/notes/{note['id']}", params={"purge": True}))
    assert stored_anywhere(database, NOTE) == []


def test_a_triage_task_does_not_get_another_dags_conversations(api, admin):
    agent = f"{B}/agents/bot"
    ok(admin.put(agent, json={"admitted_dags": None}))
    said = [{"role": "user", "content": "For etl only", "created_at": "2026-01-01T00:00:00Z"}]
    own, task = api.task("etl"), api.task("triage_night")
    turn = ok(own.post(f"{agent}/turns", json={"session": "s", "key": "a", "messages": said}))["turn"]
    ok(own.put(f"{agent}/turns/{turn}", json={"session": "s", "status": "done", "messages": said}))
    refused(task.get(f"{agent}/sessions/s", params={"dag_id": "etl"}), 403, "conversations")
    refused(task.post(f"{agent}/sessions/search", json={"q": "etl", "dag_id": "etl"}), 403, "conversations")
    begun = task.post(f"{agent}/turns", json={"session": "s", "key": "a", "messages": said, "dag_id": "etl"})
    assert ok(begun)["history"] == []


def test_a_wrong_pattern_names_the_setting(configure):
    configure(triage_dags="triage/*")
    with pytest.raises(NotConfigured, match=r"triage_dags: 'triage/\*' is not a DAG id or a glob"):
        settings.triage_dags()


def test_the_dag_id_option_gives_an_agent_the_failing_dags_notes(admin, model, model_connection):
    script = model.script(Call("remember", text=FIX), "Proposed.")
    with new_dag("triage_night", params={"failed": "etl"}) as dag:
        AgentOperator(task_id="triage", prompt=script.prompt, memory={"dag_id": "{{ params.failed }}"})
    run(dag)
    assert NOTE in script.requests[0].prompt
    assert [(one["dag_id"], one["text"]) for one in pending(admin)] == [("etl", FIX)]
