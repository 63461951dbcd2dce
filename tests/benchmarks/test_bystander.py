"""The bystander benchmark's exports import, and its proxy sees heartbeats."""

import httpx

from benchmarks.bystander import archives
from benchmarks.bystander.watching import HeartbeatTimer
from tests.api.memory import ETL, content, ok
from tests.cli.conftest import cli  # noqa: F401


def test_the_generated_export_imports_with_its_history_and_runs(api, cli, tmp_path):  # noqa: F811
    scope = archives.scope("etl", [["Old one.", "Old two."], ["New one.", "New two."]], days_ago=400)
    cli("import", str(archives.write(tmp_path / "export.jsonl", [scope, *archives.tries(scope, 2)])))
    admin = api("admin")
    assert content(admin) == "- New one.\n- New two.\n"
    assert [one["action"] for one in ok(admin.get(f"{ETL}/history"))["revisions"]].count("put") == 2
    assert len(ok(admin.get(f"{ETL}/runs/old_1"))["tries"]) == 1


def test_the_proxy_passes_calls_on_and_records_only_heartbeats():
    def upstream(request):
        status = 409 if request.url.path.endswith("heartbeat") else 200
        return httpx.Response(status, content=request.content, headers={"Refreshed-API-Token": "new"})

    with HeartbeatTimer() as timer, httpx.Client(base_url=timer.url, trust_env=False) as task:
        timer.upstream = httpx.Client(
            base_url="http://server.invalid", transport=httpx.MockTransport(upstream)
        )
        answer = task.patch("task-instances/1/run", content=b"body")
        task.put("task-instances/1/heartbeat")
        timer.shutdown()
    assert (answer.content, answer.headers["Refreshed-API-Token"]) == (b"body", "new")
    assert [status for _, status in timer.heartbeats.answers] == [409]
