"""The commands for agents and files, and what upkeep does to them."""

import base64
import json
import random

import pytest

from tests.api.conversing import talk
from tests.api.memory import AWS_KEY, stored_anywhere
from tests.api.workspace.agent_files import (
    A,
    B,
    chunk_bytes,
    decide,
    proposals,
    read,
    rows,
    save,
    sql,
    versions,
)


@pytest.fixture
def admin(api):
    return api("admin")


def test_an_agent_is_created_narrowed_and_deleted(cli):
    assert cli("agents", "create", "scout")[0]["admitted_dags"] is None
    assert cli("agents", "admit", "scout", "--dags", "etl", "billing")[0]["admitted_dags"] == [
        "billing",
        "etl",
    ]
    for arguments, way_out in [
        (("admit", "scout"), "--all"),
        (("create", "scout"), "admit"),
        (("delete", "scout"), "--yes"),
    ]:
        with pytest.raises(SystemExit, match=way_out):
            cli("agents", *arguments)
    cli("agents", "delete", "scout", "--yes")
    assert cli("agents", "list", output="plain").strip() == "No data found"


def test_files_are_put_searched_deleted_and_restored(cli, tmp_path):
    (tmp_path / "notes.md").write_text("Zebras are late.")
    [put] = cli("files", "put", "scout", "research/a.md", tmp_path / "notes.md")
    assert cli("files", "search", "scout", "zebra")[0]["path"] == "research/a.md"
    cli("files", "delete", "scout", "research/a.md")
    assert [row["action"] for row in cli("files", "history", "scout")] == ["delete", "write"]
    cli("files", "restore", "scout", put["version"])
    assert cli("files", "get", "scout", "research/a.md", output="plain") == "Zebras are late."
    assert cli("files", "sql", "scout", "d", "CREATE TABLE t (n); SELECT 'x' a, 'y' a") == [
        {"a": "x", "a:1": "y"}
    ]
    assert [row["path"] for row in cli("files", "list", "scout")] == ["databases/d.db", "research/a.md"]


def test_a_proposed_file_is_reviewed_like_a_note(api, admin, cli):
    save(api.task(), "SOUL.md", "Be bold.")
    [proposal] = cli("proposals", "list")
    assert (proposal["agent"], proposal["path"], proposal["text"]) == ("scout", "SOUL.md", "Be bold.")
    cli("proposals", "approve", proposal["id"], "--text", "Be kind.")
    assert read(admin, "SOUL.md") == b"Be kind."


def test_move_admits_the_renamed_dag(api, admin, cli):
    save(api.task("etl"), "a.md", "x")
    cli("move", "etl", "etl_v2")
    assert admin.get(A).json()["admitted_dags"] == ["etl_v2"]


def test_clean_drops_file_history_and_keeps_files(any_database, admin, cli):
    for path, content in [("a.md", "one"), ("a.md", "three"), ("b.md", "two")]:
        save(admin, path, content)
    admin.delete(f"{A}/files/b.md")

    def clean(*arguments):
        return {
            row["kind"]: int(row.get("dropped", row.get("would_drop"))) for row in cli("clean", *arguments)
        }

    assert clean("--keep-days", 1)["file_versions"] == 0
    assert clean("--keep-days", 0, "--dry-run")["file_versions"] == 3
    assert len(versions(admin)) == 4
    assert clean("--keep-days", 0)["file_versions"] == 3
    assert (read(admin, "a.md"), chunk_bytes(any_database), admin.get(A).json()["history_size"]) == (
        b"three",
        5,
        0,
    )


def test_an_export_carries_agents_with_history_proposals_and_reads(any_database, api, admin, cli, tmp_path):
    task, noise, export = api.task(), random.Random(0).randbytes(300_000), tmp_path / "export"
    for ending in (b"1", b"22", b""):
        save(task, "a.bin", noise + ending)
    save(admin, "gone.md", "x")
    admin.delete(f"{A}/files/gone.md")
    sql(task, "CREATE TABLE t (n)")
    sql(task, "INSERT INTO t VALUES (1)", params={"review": True})
    read(task, "a.bin")

    def everything():
        history = [
            (one["path"], one["author"], one["created_at"], read(admin, one["path"], version=one["id"]))
            for one in versions(admin)
        ]
        [attempt] = admin.get(f"{B}/dags/etl/runs/run_1").json()["tries"]
        return admin.get(A).json(), history, proposals(admin), len(attempt["files_read"])

    before = everything()
    cli("export", export)
    any_database.reset()
    cli("import", export)

    assert everything() == before
    assert export.stat().st_size < 2 * len(noise)
    decide(admin, proposals(admin)[0]["id"]).raise_for_status()
    admin.delete(f"{A}/files/a.bin")
    cli("import", export)
    assert (rows(admin, "SELECT n FROM t"), read(admin, "a.bin")) == ([[1]], noise)


def test_an_export_with_a_damaged_file_imports_nothing(database, admin, cli, tmp_path):
    save(admin, "a.md", "original")
    records = [json.loads(line) for line in cli("export", "-", output="plain").splitlines()]
    [agent] = [record for record in records if record.get("type") == "agent"]
    agent["versions"][0]["patches"] = {"0": "AAAA"}
    (tmp_path / "export").write_text("\n".join(map(json.dumps, records)))
    database.reset()
    with pytest.raises(SystemExit, match=r"a\.md is damaged"):
        cli("import", tmp_path / "export")
    assert admin.get(A).status_code == 404


def test_clean_drops_the_rows_that_were_kept_to_answer_a_retry(database, api, cli):
    statements = "CREATE TABLE t (n); SELECT 'Zanzi' || 'bar'"
    sql(api.task(), statements, headers={"Idempotency-Key": "once"}).raise_for_status()
    assert stored_anywhere(database, "Zanzibar") != []
    cli("clean", "--keep-days", 0)
    assert stored_anywhere(database, "Zanzibar") == []


@pytest.mark.parametrize("place", ["agent", "session", "parameter"])
def test_an_import_refuses_a_secret_wherever_the_api_would(database, api, cli, tmp_path, place):
    task = api.task()
    talk(task, "Hello.")
    sql(task, "CREATE TABLE t (n)", params={"review": True})
    records = [json.loads(line) for line in cli("export", "-", output="plain").splitlines()]
    by_type = {record.get("type"): record for record in records}
    if place == "parameter":
        payload = json.dumps({"sql": "SELECT ?", "parameters": [AWS_KEY]}).encode()
        by_type["agent"]["proposals"][0]["payload"] = base64.urlsafe_b64encode(payload).decode()
    else:
        by_type["agent" if place == "agent" else "conversation"]["name"] = AWS_KEY
    (tmp_path / "export").write_text("\n".join(map(json.dumps, records)))
    database.reset()
    with pytest.raises(SystemExit, match="AWS"):
        cli("import", tmp_path / "export")
