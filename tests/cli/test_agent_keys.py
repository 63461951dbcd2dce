"""An agent's keys in the commands, and in an export."""

from tests.api.conversing import contents
from tests.api.workspace.agent_files import paths, read, save
from tests.api.workspace.test_keys import ACME, ADDRESS, GLOBEX, talk


def test_an_export_restores_each_keys_data_under_that_key(database, api, cli, tmp_path):
    admin, file = api("admin"), tmp_path / "address.md"
    file.write_text(ADDRESS)
    cli("files", "put", "scout", "address.md", file, "--key", "acme")
    save(admin, "address.md", "Elsewhere", params=GLOBEX)
    talk(api.task("etl"), ADDRESS, ACME)
    cli("export", tmp_path / "memory.jsonl")
    database.reset()
    cli("import", tmp_path / "memory.jsonl")
    assert [one["key"] for one in cli("agents", "keys", "scout")] == ["acme", "globex"]
    assert [read(admin, "address.md", **key) for key in (ACME, GLOBEX)] == [ADDRESS.encode(), b"Elsewhere"]
    assert (paths(admin), contents(admin, "support", dag_id="etl", **ACME)) == ([], [ADDRESS, "Noted."])
    cli("agents", "delete", "scout", "--key", "acme", "--yes")
    assert [one["key"] for one in cli("agents", "keys", "scout")] == ["globex"]
