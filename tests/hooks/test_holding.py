"""Lessons, held changes and the end of a task, under ``dag.test()``."""

from datetime import timedelta

import pytest
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk.log import mask_secret

from airflow_agent_memory import AgentMemoryHook
from airflow_agent_memory.core import errors
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.hooks.task import current_task
from tests.api.memory import history, pending, stored_anywhere
from tests.api.workspace.agent_files import read
from tests.hooks.test_memory import in_a_task
from tests.operators.in_process import new_dag, notes, run, save


def test_a_lesson_adds_corrects_or_forgets_and_its_quote_is_checked_for_secrets(api):
    def work(agent_memory):
        evidence = Evidence("tool", "From the log")
        first = agent_memory._learn("Owner is A", None, evidence)
        agent_memory._learn("Owner is B", first.id, evidence)
        agent_memory._learn(None, first.id, evidence)
        mask_secret("medlar-Stair-71")
        with pytest.raises(errors.SecretRefused):
            agent_memory._learn("It works", None, Evidence("prompt", "Tried medlar-Stair-71"))

    in_a_task(work)
    revisions = [(one["action"], one["evidence"]["quote"]) for one in history(api("admin"))]
    assert revisions == [(action, "From the log") for action in ("forget", "replace", "remember")]


def test_all_keys_proposes_a_note_for_the_dag(api):
    save(api, "- Ship on Monday\n")
    save(api, "- Pay in euros\n", key="acme")

    def work():
        hook = AgentMemoryHook(key="acme")
        assert hook.remember("Be brief", "all_keys").outcome == "proposed"
        hook.remember("Ship on Friday", "all_keys", replaces="Ship on Monday")
        hook.remember("Pay in yen", "all_keys", replaces="Pay in euros")
        with pytest.raises(errors.NotFound):
            hook.remember("Anything", "all_keys", replaces="No such note")
        assert AgentMemoryHook().remember("With no key", "all_keys").outcome == "created"

    in_a_task(work)
    assert [(one["key"], one["action"], one["text"]) for one in pending(api("admin"))] == [
        (None, "add", "Be brief"),
        (None, "replace", "Ship on Friday"),
        (None, "add", "Pay in yen"),
    ]
    assert notes(api, key="acme") == ["Pay in yen"]


def test_only_the_try_that_succeeds_and_the_holds_that_it_names_take_effect(api, database):
    def retried(ti):
        hook = AgentMemoryHook(agent="scout")
        durable, plain = hook._holding("durable"), hook._holding(f"try {ti.try_number}")
        plain.remember(f"From try {ti.try_number}")
        if ti.try_number == 1:
            durable.remember("Not made again")
            durable.workspace_write("plan.md", "One")
            raise RuntimeError("As planned")
        durable.workspace_write("plan.md", durable.workspace_read("plan.md") + " two")
        durable.workspace_write("plan.md", "One two three")

    def fails():
        AgentMemoryHook()._holding("run").remember("A false draft")
        current_task().at_end(lambda: 1 / 0)
        current_task().at_end(lambda: AgentMemoryHook(key="end").remember("After the failure"))
        raise RuntimeError("As planned")

    with new_dag() as dag:
        PythonOperator(task_id="retried", python_callable=retried, retries=1, retry_delay=timedelta(0))
        PythonOperator(task_id="fails", python_callable=fails)
    run(dag, "failed")
    assert (notes(api), notes(api, key="end")) == (["Not made again", "From try 2"], ["After the failure"])
    assert read(api("admin"), "plan.md") == b"One two three"
    assert stored_anywhere(database, "false draft") == stored_anywhere(database, "From try 1") == []
