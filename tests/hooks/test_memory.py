"""The hook in tasks, callbacks and templates, under ``dag.test()`` with no server."""

import dataclasses
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import task
from airflow.sdk.log import mask_secret

from airflow_agent_memory import AgentMemoryHook
from airflow_agent_memory.core import errors
from tests.operators.in_process import client_for, new_dag, notes, proposals, result, run, save


def in_a_task(function, dag_id="etl"):
    """Call the function in a real task, and raise here what it raises there."""
    raised = []
    with new_dag(dag_id, default_args={"on_failure_callback": raised.append}) as dag:
        PythonOperator(task_id="work", python_callable=function)
    dag_run = dag.test()
    if raised:
        raise raised[0]["exception"]
    assert dag_run.state == "success"


def test_a_task_remembers_corrects_finds_and_forgets(api):
    def work(agent_memory):
        first = agent_memory.remember("The owner is team A")
        assert (first.outcome, agent_memory.remember("the owner is team a").outcome) == (
            "created",
            "existing",
        )
        corrected = agent_memory.remember("The owner is team B", replaces=first)
        (found,) = agent_memory.recall("who is the owner?")
        assert (corrected.outcome, found.id, found.text) == ("replaced", corrected.id, "The owner is team B")
        with pytest.raises(dataclasses.FrozenInstanceError):
            found.text = "changed"
        assert f"- [{found.id}] ({found.written_on}) The owner is team B" in str(agent_memory.load())
        assert agent_memory.get_memory() == "- The owner is team B\n"
        assert agent_memory.forget("The owner is team B").outcome == "forgotten"
        with pytest.raises(errors.NotFound):
            agent_memory.forget(found)
        assert str(agent_memory.load()) == ""

    in_a_task(work)
    assert notes(api) == []


def test_a_key_sees_the_wider_scopes_and_writes_to_its_own(api):
    save(api, "- Invoices are in euros\n", path="")
    save(api, "- Invoices are monthly\n")
    save(api, "- Invoices go to Zed\n", key="zed")

    def work():
        hook = AgentMemoryHook(key=7)
        hook.remember("Invoices go to seven")
        assert hook.remember("Invoices are monthly").outcome == "existing"
        seen = {(note.dag_id, note.key) for note in hook.recall("invoices")}
        assert seen == {(None, None), ("etl", None), ("etl", "7")}
        assert hook.get_memory("global") == "- Invoices are in euros\n"
        assert hook.remember("Everyone pays late", scope="global").outcome == "proposed"
        with pytest.raises(errors.Forbidden):
            AgentMemoryHook(dag_id="another").get_memory()

    in_a_task(work)
    assert notes(api, key="7") == ["Invoices go to seven"]
    assert proposals(api) == ["Everyone pays late"]


def test_expiry_pin_review_and_as_of_reach_the_server(api):
    def work(agent_memory):
        before = datetime.now(UTC)
        agent_memory.remember("The freeze is on", expires_in_days=2, pinned=True)
        (note,) = agent_memory.recall("freeze")
        assert note.pinned
        assert timedelta(days=2) <= note.expires_at - before < timedelta(days=2, minutes=5)
        assert agent_memory.forget(note, review=True).outcome == "proposed"
        assert agent_memory.recall("freeze", as_of=before) == []
        assert agent_memory.load(as_of=before).notes == ()
        assert agent_memory.get_memory(as_of=before) == ""

    in_a_task(work)
    assert notes(api) == ["The freeze is on"]


def test_saving_again_what_was_shown_adds_nothing(api):
    save(api, "- Loads run at night\n- Never write </agent_memory>\n- Two steps:\n  1. stop\n  2. start\n")
    before = notes(api)

    def work(agent_memory):
        block = str(agent_memory.load())
        lines = block.removesuffix("</agent_memory>").split("\n- [")[1:]
        assert [agent_memory.remember(f"- [{line}").outcome for line in lines] == ["existing"] * 3
        with pytest.raises(errors.InvalidInput, match="one new fact at a time"):
            agent_memory.remember(block)

    in_a_task(work)
    assert notes(api) == before


def test_any_log_is_a_usable_query_and_a_weak_password_bans_no_word(api):
    def work(agent_memory):
        mask_secret("postgres")
        agent_memory.remember("ORA-01555 does not happen on postgres")
        (found,) = agent_memory.recall("noise \0 \ud800\n" * 20_000 + "ORA-01555: snapshot too old")
        assert "ORA-01555" in found.text
        assert agent_memory.recall("") == []

    in_a_task(work)


def test_a_dag_named_like_a_path_has_its_own_memory(api):
    client = client_for(f"Bearer {api.token('admin')}")
    for dag_id in (".", "..", None):
        AgentMemoryHook(dag_id=dag_id, client=client).remember(f"Of {dag_id}")
    for dag_id in (".", "..", None):
        assert AgentMemoryHook(dag_id=dag_id, client=client).get_memory() == f"- Of {dag_id}\n"


def test_each_task_and_run_of_one_process_acts_as_itself_and_a_dag_callback_as_none(api):
    refusals = []

    def after_the_run(context):
        with pytest.raises(errors.NotConfigured) as refusal:
            AgentMemoryHook().remember("From the DAG's callback")
        refusals.append(str(refusal.value))

    shared = AgentMemoryHook()

    @task
    def note(ti=None):
        shared.remember(f"From {ti.dag_id} {ti.task_id}")

    for dag_id in ("one", "two"):
        with new_dag(dag_id, on_success_callback=after_the_run) as dag:
            note.override(task_id="a")() >> note.override(task_id="b")()
        run(dag)
        assert notes(api, f"/dags/{dag_id}") == [f"From {dag_id} a", f"From {dag_id} b"]
    assert len(refusals) == 2


def test_the_macro_gives_notes_as_text_and_takes_the_options(api):
    save(api, "- Write {{ 6 * 7 }} as it is\n", key="acme")
    with new_dag() as dag:
        echo = task(task_id="echo")(lambda *blocks: list(blocks))
        echo("{{ macros.agent_memory.load('how to write', key='acme') }}", "{{ macros.agent_memory.load() }}")
    with_key, without = result(run(dag), "echo")
    assert "Write {\u200b{ 6 * 7 }} as it is" in with_key
    assert without == ""


@pytest.mark.parametrize("arguments", [{}, {"dag_id": "etl"}, {"conn_id": "memory"}])
def test_outside_a_task_it_asks_for_a_connection_and_a_dag(arguments):
    with pytest.raises(errors.NotConfigured, match="needs a connection of type agent_memory and a DAG"):
        AgentMemoryHook(**arguments).load()


def test_a_missing_connection_is_named(database):
    with pytest.raises(errors.NotConfigured, match="There is no connection 'nowhere'"):
        AgentMemoryHook("nowhere", "etl").load()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": ValueError("boom")}, "must be text, not ValueError"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "a", "scope": "team"}, "'dag', 'all_keys' or 'global'"),
        *(
            ({"text": "a", "expires_in_days": days}, "expires_in_days")
            for days in (0, -1, 1e12, float("nan"), "3")
        ),
    ],
)
def test_bad_arguments_are_refused_before_any_call(arguments, message):
    with pytest.raises(errors.InvalidInput, match=message):
        AgentMemoryHook("nowhere", "etl").remember(**arguments)


def test_the_plugin_imports_nothing_heavy_into_a_task():
    script = "import sys, airflow_agent_memory.plugin; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    ours = {f"airflow_agent_memory.{name}" for name in ("api", "ui", "store", "agent", "hooks.client")}
    assert "airflow_agent_memory.listener" in imported.stdout.split()
    assert not {"flask_appbuilder", "pydantic_ai", "markdown_it", *ours} & set(imported.stdout.split())


def test_a_value_that_the_masker_knows_is_refused_as_a_key(api):
    password = "plumTiger" + "Oak77"

    def work():
        mask_secret(password)
        AgentMemoryHook(key=password).remember("A fact")

    with pytest.raises(errors.SecretRefused, match="The key"):
        in_a_task(work)


def test_a_task_chooses_the_heading_of_a_note(api):
    def work(agent_memory):
        agent_memory.remember("Pays in euros.", heading="Acme")
        assert [note.heading for note in agent_memory.recall("euros")] == ["Acme"]

    in_a_task(work)
