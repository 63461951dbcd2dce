"""Approving a proposal for a wider or narrower scope."""

from tests.api.memory import ETL, B, forget, ok, pending, put, refused, remember, stored_anywhere, texts


def move(client, proposal, dag_id, key=None):
    return client.post(
        f"{B}/proposals/{proposal['id']}/approve", json={"scope": {"dag_id": dag_id, "key": key}}
    )


def test_a_moved_proposal_does_not_come_back_and_is_undone_with_its_run(any_database, api, admin, task):
    proposal = remember(task, "Use UTC.", B)
    moved = ok(move(admin, proposal, "etl", "acme"))
    assert (moved["id"], moved["status"], moved["key"]) == (proposal["id"], "approved", "acme")
    assert (texts(admin, B), texts(admin, key="acme")) == ([], ["Use UTC."])
    assert remember(api.task("etl", run_id="run_2"), "Use UTC.", B)["outcome"] == "rejected"
    assert pending(admin) == []
    ok(admin.post(f"{ETL}/runs/run_1/undo"))
    assert texts(admin, key="acme") == []


def test_purge_finds_a_moved_proposal(database, admin, task):
    evidence = {"source": "person", "quote": "Say Quince"}
    proposal = remember(task, "The codename is Quince.", key="acme", review=True, evidence=evidence)
    note_id = ok(move(admin, proposal, None))["note_id"]
    ok(admin.delete(f"{B}/notes/{note_id}", params={"purge": True}))
    assert stored_anywhere(database, "Quince") == []


def test_a_correction_removes_the_old_note_only_if_it_is_widened(admin, task):
    put(admin, "- Owner is A.\n- Pay in euros.\n")
    ok(move(admin, remember(task, "Owner is B.", replaces="Owner is A.", review=True), None))
    ok(move(admin, remember(task, "Pay in yen.", replaces="Pay in euros.", review=True), "etl", "acme"))
    assert [texts(admin, B), texts(admin), texts(admin, key="acme")] == [
        ["Owner is B."],
        ["Pay in euros."],
        ["Pay in yen."],
    ]


def test_a_move_settles_the_same_proposal_in_its_target(admin, task):
    remember(task, "Use UTC.", review=True)
    ok(move(admin, remember(task, "Use UTC.", key="acme", review=True), "etl"))
    assert (texts(admin), pending(admin)) == (["Use UTC."], [])


def test_a_move_needs_rights_on_both_scopes_and_a_note_that_can_go_there(api, admin, task):
    put(admin, "- Old.\n")
    of_dag, of_all = remember(task, "New.", review=True), remember(task, "For all.", B)
    refused(move(api("user"), of_dag, None), 403, "global memory")
    refused(move(api("user"), of_all, "etl"), 403, "global memory")
    refused(move(admin, of_dag, "other"), 400, "neither wider nor narrower")
    refused(move(admin, forget(task, "Old.", review=True), None), 400, "cannot be moved")
    assert len(pending(admin)) == 3
