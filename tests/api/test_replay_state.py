from airflow_agent_memory.hooks.replay_state import StateOnServer
from tests.api.memory import B, ok, refused
from tests.operators.in_process import client_for

STATE = f"{B}/replay-state"


def state_of(task):
    return StateOnServer(lambda: client_for(task.authorization))


def test_a_retry_reads_what_the_latest_try_saved_and_other_task_instances_do_not(any_database, api):
    first = api.task(map_index=0).task
    state_of(first).set("load", {"id": 1})
    state_of(first).set("turn", {"run": None})
    second = first.retry()
    state_of(second).set("load", {"id": 2})
    third = state_of(second.retry())
    assert (third.get("load"), third.get("turn")) == ({"id": 2}, {"run": None})
    for other in (
        api.task(map_index=1),
        api.task(map_index=0, run_id="other"),
        api.task("other", map_index=0),
    ):
        assert ok(other.get(STATE)) == {"state": {}}


def test_too_much_state_is_refused(api):
    answer = api.task().post(STATE, json={"state": {"load": {"run": "x" * 20_000}}})
    refused(answer, 413, "16,000 bytes")
