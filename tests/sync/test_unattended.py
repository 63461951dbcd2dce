import threading
from datetime import timedelta

from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.sync import Lease
from tests.sync.repositories import ETL, GLOBAL, ORDERS, STOCK, B, Reviewer


def test_the_api_server_keeps_both_sides_in_step(new_airflow, tmp_path):
    reviewer = Reviewer(tmp_path)
    reviewer.push({GLOBAL: ORDERS})
    env = {
        "AIRFLOW__AGENT_MEMORY__GIT_URL": str(reviewer.origin),
        "AIRFLOW__AGENT_MEMORY__GIT_SYNC_INTERVAL": "1",
    }

    with new_airflow(env=env) as airflow:
        admin = airflow.client("admin")

        def last_sync_once_ended():
            last = admin.get(f"{B}/sync").json()["last_sync"]
            return last["state"] != "running" and last

        admin.put(f"{B}/dags/etl", json={"content": STOCK}).raise_for_status()
        airflow.wait_for(lambda: ETL in reviewer.files(), "the publish")

        assert admin.get(B).json()["globalMemory"] == ORDERS
        last = airflow.wait_for(last_sync_once_ended, "the end of a sync")
        assert (last["action"], last["user"], last["state"]) == ("unattended", "git-sync", "succeeded")


def test_using_the_app_in_process_starts_no_sync(configure, reviewer, api):
    configure(git_sync_interval=1)
    api.restart()

    assert api("admin").get(f"{B}/sync").json()["last_sync"] is None
    assert "agent-memory-sync" not in {thread.name for thread in threading.enumerate()}


def test_one_replica_syncs_in_each_interval(database):
    first, second = (Lease(Trusted("git-sync"), "unattended") for _ in range(2))

    assert first.take_if_due(timedelta(hours=1))
    with first.held():
        assert not second.take_if_due(timedelta(microseconds=1))
    assert not second.take_if_due(timedelta(hours=1))
    assert second.take_if_due(timedelta(microseconds=1))
