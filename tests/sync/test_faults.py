import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_agent_memory.core.errors import Conflict
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.sync import Lease, lease
from airflow_agent_memory.sync import git
from airflow_agent_memory.sync.clone import Clone
from tests.sync.repositories import ETL, GLOBAL, ORDERS, OWNER, REFUNDS, STOCK, B, lose_the_clone

ROUTES = [
    ("GET", "/sync", None),
    ("GET", f"/sync/diff?path={ETL}", None),
    ("POST", "/sync/pull", None),
    ("POST", "/sync/publish", None),
    ("POST", "/sync/discard", None),
    ("POST", "/sync/resolve", {"path": ETL, "keep": "live"}),
]

# It dies in the second file's transaction: live memory is written, but not yet recorded as pulled.
PULL_AND_DIE = """
import os, signal
from airflow_agent_memory import sync
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.sync.session import SyncSession

settle = SyncSession.settle
SyncSession.settle = lambda session, records, item, *sides: (
    settle(session, records, item, *sides) if item == GLOBAL else os.kill(os.getpid(), signal.SIGKILL)
)
sync.pull(Trusted("doomed"))
"""


def let_the_lease_run_out(monkeypatch):
    later = clock.now() + timedelta(seconds=lease.LEASE_SECONDS + 1)
    monkeypatch.setattr(clock, "now", lambda: later)


def test_only_people_with_access_to_variables_may_sync(api):
    refused = {401: [api(None)], 403: [api("viewer"), api("user"), api.task("etl")]}
    for status, clients in refused.items():
        for client in clients:
            answers = {
                client.request(method, B + path, json=body).status_code for method, path, body in ROUTES
            }
            assert answers == {status}
    assert api("op").get(f"{B}/sync").status_code == 200


def test_unconfigured_sync_says_how_to_configure_it(memory):
    status = memory.status()
    assert not status["configured"]
    assert "git_url" in status["message"]
    for method, path, body in ROUTES[1:]:
        assert memory.call(method, path, 503, json=body) == {
            "code": "not_configured",
            "message": status["message"],
        }


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("git_branch", "--upload-pack=x"),
        ("git_review_branch", "a b"),
        ("git_path", "../x"),
        ("git_conn_id", "no"),
    ],
)
def test_a_bad_setting_is_named(memory, reviewer, configure, setting, value):
    configure(**{setting: value})
    assert setting in memory.sync("pull", expect=503)["message"]


def test_bad_paths_are_refused(memory, reviewer):
    memory.put(ORDERS)
    for body in ({"paths": []}, {"path": ETL}, {"paths": ETL}):
        memory.call("POST", "/sync/discard", 400, json=body)
    headers = {"Content-Type": "application/json"}
    for path in ("dags/etl.py", r"memory/dags/\u0000/MEMORY.md", r"memory/agents/\ud800/SOUL.md", "x" * 9999):
        answer = memory.admin.post(f"{B}/sync/discard", content=f'{{"paths": ["{path}"]}}', headers=headers)
        assert answer.status_code in (400, 404)
    memory.resolve(keep="git", expect=409)
    assert memory.get() == ORDERS


def test_an_unreachable_remote_loses_nothing_and_is_reported(memory, reviewer, configure):
    memory.put(ORDERS)
    memory.sync("publish")
    memory.remember(STOCK)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{closed.getsockname()[1]}/memory.git", reviewer.origin / "missing"):
            configure(git_url=url)
            message = memory.sync("publish", expect=503)["message"]
            assert f"{url} could not be read" in message
            assert memory.status()["last_sync"].items() >= {"state": "failed", "message": message}.items()

    configure(git_url=reviewer.origin)
    assert memory.statuses() == {ETL: "modified"}
    assert memory.get() == ORDERS + STOCK


def test_a_rejected_push_loses_nothing_and_gives_the_reason(memory, reviewer):
    hook = reviewer.hook("pre-receive", "echo main is protected >&2; exit 1")
    memory.put(ORDERS)

    assert "main is protected" in memory.sync("publish", expect=409)["message"]

    assert memory.outcomes("pull") == {}
    assert memory.statuses() == {ETL: "untracked"}
    hook.unlink()
    memory.sync("publish")
    assert reviewer.read(ETL) == ORDERS


def test_a_remote_that_hangs_is_given_up_on(memory, reviewer, monkeypatch):
    reviewer.hook("pre-receive", "sleep 600")
    memory.put(ORDERS)
    push = Clone.push

    def impatient_push(*arguments):
        monkeypatch.setattr(git, "TIMEOUT_SECONDS", 0.5)
        return push(*arguments)

    monkeypatch.setattr(Clone, "push", impatient_push)

    assert "`git push` did not end" in memory.sync("publish", expect=503)["message"]


def test_publish_recovers_when_the_remote_moves_under_it(memory, reviewer, monkeypatch):
    memory.put(ORDERS)
    push = Clone.push

    def push_after_someone_else(*arguments):
        monkeypatch.setattr(Clone, "push", push)
        reviewer.push({ETL: STOCK, GLOBAL: OWNER})
        return push(*arguments)

    monkeypatch.setattr(Clone, "push", push_after_someone_else)
    memory.sync("publish")

    assert reviewer.tip("main^") == reviewer.git("rev-parse", "HEAD").strip()
    assert memory.get() == reviewer.read(ETL) == ORDERS + STOCK
    assert memory.statuses() == {ETL: "synced", GLOBAL: "synced"}


def test_a_damaged_clone_is_replaced(memory, reviewer):
    reviewer.push({ETL: ORDERS})
    memory.sync("pull")
    reviewer.push({ETL: ORDERS + STOCK})
    for damaged in Path(os.environ["AIRFLOW_HOME"]).glob("agent_memory_git/*/objects/*/*"):
        damaged.unlink()

    memory.sync("pull")

    assert memory.get() == ORDERS + STOCK


def test_another_users_clone_is_left_alone(memory, reviewer, monkeypatch):
    memory.sync("pull")
    theirs = Path(os.environ["AIRFLOW_HOME"], "agent_memory_git")
    before = set(theirs.rglob("*"))
    reviewer.push({ETL: ORDERS})
    monkeypatch.setattr(os, "geteuid", lambda: theirs.stat().st_uid + 1)

    assert memory.outcomes("pull") == {ETL: "pulled"}
    assert set(theirs.rglob("*")) == before


def test_syncs_at_once_take_turns(any_database, memory, reviewer, monkeypatch):
    monkeypatch.setattr(lease, "WAIT_SECONDS", 120)
    before = reviewer.tip()
    memory.put(ORDERS)

    with ThreadPoolExecutor(3) as threads:
        outcomes = list(threads.map(lambda _: memory.outcomes("publish"), range(3)))

    assert sorted(outcomes, key=len) == [{}, {}, {ETL: "published"}]
    assert reviewer.tip("main^") == before


def test_a_sync_that_stalls_is_taken_over_and_can_then_change_nothing(memory, reviewer, monkeypatch):
    monkeypatch.setattr(lease, "WAIT_SECONDS", 0)
    stalled = Lease(Trusted("slow"), "pull")
    stalled.take()
    assert "Another sync is running" in memory.sync("pull", expect=409)["message"]
    assert memory.status()["last_sync"]["state"] == "running"

    let_the_lease_run_out(monkeypatch)
    memory.sync("pull")

    with pytest.raises(Conflict, match="took over"), stalled.transaction():
        pass


def test_a_kill_during_a_pull_leaves_each_file_whole(memory, reviewer, database, monkeypatch):
    reviewer.push({ETL: ORDERS + OWNER})
    memory.sync("pull")
    memory.remember(STOCK)
    reviewer.push({GLOBAL: ORDERS, ETL: REFUNDS + ORDERS})
    environment = os.environ | {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database.url}

    assert subprocess.run([sys.executable, "-c", PULL_AND_DIE], env=environment).returncode == -signal.SIGKILL

    let_the_lease_run_out(monkeypatch)
    assert memory.status()["last_sync"]["state"] == "interrupted"
    assert memory.statuses() == {GLOBAL: "synced", ETL: "modified"}
    assert memory.get() == ORDERS + OWNER + STOCK
    assert memory.outcomes("pull") == {ETL: "pulled"}
    assert memory.get() == REFUNDS + ORDERS + STOCK


def test_a_kill_after_the_push_loses_nothing(memory, reviewer, database, tmp_path, monkeypatch):
    memory.put(ORDERS + OWNER + REFUNDS)
    pushed, killed = tmp_path / "pushed", tmp_path / "killed"
    hook = reviewer.hook("post-receive", f"touch {pushed}; until [ -e {killed} ]; do sleep 0.1; done")
    environment = os.environ | {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database.url}
    command = [sys.executable, "-m", "airflow", "agent-memory", "sync", "publish"]
    with subprocess.Popen(command, env=environment) as process:
        while not pushed.exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    killed.touch()
    hook.unlink()
    edited = OWNER.replace("team A", "team B")
    memory.put(ORDERS + edited)
    lose_the_clone()
    let_the_lease_run_out(monkeypatch)
    assert memory.status()["last_sync"]["state"] == "interrupted"

    assert "was interrupted" in memory.sync("publish")["message"]

    assert memory.get() == reviewer.read(ETL) == ORDERS + edited
