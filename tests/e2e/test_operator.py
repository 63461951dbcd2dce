"""The operator where it takes a scheduler: concurrent runs, retries, clears and pauses for people."""

import json
import threading

import pytest
import sqlalchemy as sa
from airflow.providers.common.ai.utils.hitl_review import XCOM_AGENT_OUTPUT_PREFIX

from tests.harness.model import Call, Failure

B = "/api/v1/settings/agent/memory"
REVIEW = "/hitl-review/sessions"


def save(airflow, dag_id, content, **params):
    airflow.wait_for_dag(dag_id)
    airflow.client().put(f"{B}/dags/{dag_id}", params=params, json={"content": content}).raise_for_status()


def memory(airflow, dag_id, **params):
    return airflow.client().get(f"{B}/dags/{dag_id}", params=params).json()["content"]


@pytest.fixture(scope="module")
def keyed(airflow, model):
    """Two runs with different keys, both inside their task at the same moment."""
    both_running = threading.Barrier(2, timeout=120)

    def start(key):
        def recall(request):
            both_running.wait()
            return Call("recall", query="invoices")

        save(airflow, "operator_keys", f"- Invoices of {key} are late\n", key=key)
        script = model.script(Call("remember", text=f"Invoices of {key} are big"), recall)
        return script, airflow.trigger("operator_keys", {"prompt": script.prompt, "key": key})

    started = {key: start(key) for key in ("acme", "zenith")}
    return {key: (script, run.wait()) for key, (script, run) in started.items()}


@pytest.mark.parametrize(("key", "other"), [("acme", "zenith"), ("zenith", "acme")])
def test_concurrent_runs_with_different_keys_never_see_each_others_notes(keyed, key, other):
    script, _ = keyed[key]
    assert f"Invoices of {key} are late" in script.requests[0].prompt
    assert f"Invoices of {key} are big" in script.tool_results[1]
    assert other not in str([request.body for request in script.requests])


def test_the_log_counts_what_was_loaded_and_shows_what_was_written(keyed):
    log = keyed["acme"][1].log("agent")
    assert "Memory: loaded 1 note(s), left out 0" in log
    assert "'Invoices of acme are big'" in log
    assert "Memory: this run's writes: 1 created." in log


def test_a_claim_to_have_saved_is_belied_by_the_log(airflow, model, keyed):
    script = model.script("Saved!")
    run = airflow.run("operator_keys", {"prompt": script.prompt, "key": "acme"})
    assert "Invoices of acme are big" in script.requests[0].prompt
    assert "Memory: this run wrote nothing." in run.log("agent")


def test_memory_is_in_no_serialized_dag_and_makes_no_dag_version(airflow, keyed):
    def get(path):
        return airflow.client().get(f"/api/v2/dags/operator_keys{path}").raise_for_status().json()

    parsed_at = get("")["last_parsed_time"]
    airflow.client().put(f"/api/v2/parseDagFile/{get('')['file_token']}").raise_for_status()
    airflow.wait_for(lambda: get("")["last_parsed_time"] != parsed_at, "the DAG to be parsed again")
    assert get("/dagVersions")["total_entries"] == 1
    engine = sa.create_engine(airflow.database_url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        serialized = connection.scalar(
            sa.text("SELECT data FROM serialized_dag WHERE dag_id = 'operator_keys'")
        )
    assert "dag_run.conf.key" in serialized
    assert "Invoices" not in serialized + str(keyed["acme"][1].task("agent")["rendered_fields"])


def test_a_durable_retry_replays_and_a_clear_after_success_starts_afresh(airflow, model):
    save(airflow, "operator_durable", "- An old note\n")
    failures = iter([Failure()])
    script = model.script(
        Call("charge"), Call("remember", text="A new note"), lambda _: next(failures, "Done.")
    )
    run = airflow.run("operator_durable", {"prompt": script.prompt})
    assert len(script.requests) == 4
    assert script.requests[3].messages == script.requests[2].messages

    airflow.client().post(f"{run.path}/clear", json={"dry_run": False}).raise_for_status()
    run.wait()
    assert "A new note" in script.requests[4].prompt
    assert memory(airflow, "operator_durable") == "- An old note\n- A new note\n"


def test_a_run_resumed_after_tool_approval_keeps_its_prompt_and_tools_and_learns_once(airflow, model):
    save(airflow, "operator_approval", "- An old note\n")
    script = model.script(Call("remember", text="Before"), Call("charge"), Call("remember", text="After"))
    rule = "Cards are always charged in euros."
    lessons = json.dumps({"lessons": [{"problem": "Cards", "fix": rule}]})
    learning = model.script(lessons, when="A tool returned:\nCharged.")
    run = airflow.trigger("operator_approval", {"prompt": f"{script.prompt}\n{rule}"})
    # The scheduler fails a task that is answered before it has seen the first process end.
    ended = "TaskInstance Finished: dag_id=operator_approval"
    airflow.wait_for(lambda: ended in airflow.services["scheduler"].log.read_text(), "the pause")
    approval = {"chosen_options": ["Approve"], "params_input": {}}
    airflow.client().patch(f"{run.path}/taskInstances/agent/-1/hitlDetails", json=approval).raise_for_status()
    run.wait()
    first, *_, last = script.requests
    assert last.messages[: len(first.messages)] == first.messages
    assert memory(airflow, "operator_approval") == f"- An old note\n- Before\n- After\n- {rule}\n"
    assert (len(script.requests), len(learning.requests)) == (4, 1)


def test_a_reviewers_feedback_can_be_remembered(airflow, model):
    save(airflow, "operator_review", "- An old note\n")
    script = model.script(Call("remember", text="Before"), "A draft.")
    feedback = model.script(Call("remember", text="Reviewers want bullets"), "- A list.")
    run = airflow.trigger("operator_review", {"prompt": script.prompt})
    task = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": "agent"}

    def wait_until_shown(draft):
        # The draft is the task's last write. On SQLite, the review plugin deadlocks with a write in flight.
        path = f"{run.path}/taskInstances/agent/xcomEntries/{XCOM_AGENT_OUTPUT_PREFIX}{draft}"
        airflow.wait_for(lambda: airflow.client().get(path).is_success, f"draft {draft}", timeout=120)

    wait_until_shown(1)
    airflow.client().post(
        f"{REVIEW}/feedback", params=task, json={"feedback": feedback.prompt}
    ).raise_for_status()
    wait_until_shown(2)
    airflow.client().post(f"{REVIEW}/approve", params=task).raise_for_status()
    assert run.wait().xcom("agent") == "- A list."
    first = script.requests[0].messages
    assert feedback.requests[0].messages[: len(first)] == first
    assert memory(airflow, "operator_review") == "- An old note\n- Before\n- Reviewers want bullets\n"
