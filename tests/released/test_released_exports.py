"""Exports as earlier releases wrote them. Never change these files: add one for each new format version."""

from pathlib import Path

from tests.api.conversing import contents
from tests.api.memory import ETL, B, content, history, notes, ok, pending, texts
from tests.api.workspace.agent_files import read, rows, versions

RELEASED = Path(__file__).parent / "released"


def test_an_export_of_version_1_opens_whole(any_database, api, cli):
    admin = api("admin")
    cli("import", RELEASED / "export-1.jsonl")

    assert (texts(admin, B), texts(admin, key="acme")) == (["Times are UTC."], ["For acme."])
    [note] = notes(admin)
    assert (note["text"], note["heading"], note["pinned"]) == ("Owner is B.", "Feeds", True)
    assert (note["expires_at"][:10], note["author"]["run_id"]) == ("2090-01-01", "run_1")
    assert [one["text"] for one in pending(admin)] == ["Waits.", "The data team."]
    [attempt] = ok(admin.get(f"{ETL}/runs/run_1"))["tries"]
    assert [one["text"] for one in attempt["loaded"][0]["notes"]] == ["Owner is A.", "Obsolete."]
    ok(admin.post(f"{ETL}/rollback", json={"revision": history(admin)[-1]["id"]}))
    assert content(admin) == "# Feeds\r\n\r\n* Owner is A.\r\n* Obsolete."

    path = "research/a.bin"
    assert [read(admin, path, version=one["id"]) for one in versions(admin, path=path)] == [
        b"\0two",
        b"\0one",
    ]
    assert (read(admin, "SOUL.md"), rows(admin, "SELECT n FROM t")) == (b"Be brief.", [[7]])
    assert contents(admin, dag_id="etl") == ["Nightly.", "", "Owner is B.", "Noted."]
    assert contents(api("op", username="analyst")) == ["Private.", "Noted."]
