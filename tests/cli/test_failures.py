"""Known failures in ``clean``, ``move``, export and import."""

from datetime import UTC, datetime

import pytest

from tests.api.failing import ERROR, FIX, OTHER, counts, fail, fix, kinds
from tests.api.memory import B, ok, remember, stored_anywhere, texts


@pytest.fixture
def admin(api, configure):
    """One kind, whose fix came through review."""
    configure(track_failures=True)
    client = api("admin")
    proposal = fix(client, fail(api), review=True)
    ok(client.post(f"{B}/proposals/{proposal['id']}/approve"))
    return client


def test_clean_drops_kinds_that_were_not_seen_since_and_keeps_fixes(database, api, admin, cli):
    fix(admin, fail(api, OTHER), "Add the column.")
    before = datetime.now(UTC).isoformat()
    fail(api)
    cli("clean", "--before", before, "--dry-run")
    assert len(kinds(admin)) == 2
    cli("clean", "--before", before)
    assert [(kind["count"], kind["fix"]) for kind in kinds(admin)] == [(2, FIX)]
    assert stored_anywhere(database, "KeyError") == []
    assert texts(admin) == [FIX, "Add the column."]


def test_an_export_restores_them_and_importing_again_adds_nothing(database, admin, cli, tmp_path):
    before, file = kinds(admin), tmp_path / "memory.jsonl"
    cli("export", file)
    database.reset()
    cli("import", file)
    cli("import", file)
    assert kinds(admin) == before


@pytest.mark.parametrize("narrowing", [["--notes-only"], ["--dag-id", "sales"]])
def test_a_narrowed_export_leaves_them_out(api, admin, cli, tmp_path, narrowing):
    fix(admin, fail(api, OTHER, "sales"), "Add the column.")
    cli("export", tmp_path / "memory.jsonl", *narrowing)
    assert "ORA-01555" not in (tmp_path / "memory.jsonl").read_text()


def test_move_merges_them_into_the_renamed_dags(api, admin, cli):
    fail(api, OTHER)
    fail(api, dag_id="elt")
    remember(admin, "It has a note already.", f"{B}/dags/elt")
    cli("move", "etl", "elt")
    assert (counts(admin), counts(admin, f"{B}/dags/elt")) == ([], [(OTHER, 1), (ERROR, 2)])
    assert fail(api, dag_id="elt")["fix"] == FIX
