from tests.api.workspace.agent_files import paths, read, save
from tests.api.workspace.test_keys import ACME, ADDRESS, GLOBEX

SCOUT = {"agent": "scout"}


def test_the_pages_list_open_and_erase_one_key(ui, api):
    admin, op = api("admin"), ui("op")
    save(admin, "harbour.md", ADDRESS, params=ACME)
    save(admin, "own.md", "Elsewhere", params=GLOBEX)
    listed = op.read("agents/keys", **SCOUT)
    assert listed.index("acme") < listed.index("globex")
    shown = ["harbour.md" in op.read("files", **SCOUT, **key) for key in (ACME, GLOBEX, {})]
    assert shown == [True, False, False]
    assert ui("user").post("agents/keys/delete", SCOUT | ACME).status_code == 403
    assert "1 file" in op.do("agents/keys/delete", SCOUT | ACME)
    assert (paths(admin, **ACME), read(admin, "own.md", **GLOBEX)) == ([], b"Elsewhere")
