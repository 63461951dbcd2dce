import re
from datetime import UTC, datetime, timedelta

import pytest

from airflow_agent_memory.service import clock
from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    forget,
    found,
    history,
    load,
    notes,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)

MARKDOWN = "# Café\n\n- Orders arrive late.\n- Refunds are in €.\n"


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture
def export(tmp_path):
    return tmp_path / "memory.jsonl"


def live_a_little(api):
    admin, task = api("admin"), api.task("etl")
    put(admin, "# Feeds\r\n\r\n* Owner is A.\r\n* Obsolete.")
    load(task)
    remember(task, "Owner is B.", replaces="Owner is A.", pinned=True, expires_at="2090-01-01")
    forget(task, "Obsolete.")
    remember(task, "For acme.", key="acme")
    remember(task, "Waits.", B)
    ok(admin.post(f"{B}/proposals/{remember(task, 'Bad idea.', B)['id']}/reject"))


def test_export_and_import_carry_everything(cli, api, admin, any_database, export):
    def everything():
        story = [
            (one["created_at"], one["author"], one["diff"])
            for one in history(admin)
            if one["action"] != "import"
        ]
        run = re.sub(r'"id":\d+', "", admin.get(f"{ETL}/runs/run_1").text)
        return content(admin), notes(admin), notes(admin, key="acme"), pending(admin), story, run

    live_a_little(api)
    before = everything()
    cli("export", export, "--with-forgotten")
    any_database.reset()
    put(admin, "- Takes the first ids.\n", f"{B}/dags/other")
    cli("import", export)
    assert everything() == before
    assert remember(api.task("etl", run_id="run_2"), "Bad idea.", B)["outcome"] == "rejected"
    ok(admin.post(f"{ETL}/runs/run_1/undo"))
    assert content(admin) == "# Feeds\r\n\r\n* Owner is A.\r\n* Obsolete."


def test_a_forgotten_note_is_left_out_of_an_export(cli, api, admin, database, export):
    remember(admin, "Obsolete.")
    ok(admin.delete(ETL))
    live_a_little(api)
    cli("export", export)
    assert "Obsolete" not in export.read_text()
    database.reset()
    cli("import", export)
    assert texts(admin) == ["Owner is B."]


def test_importing_into_a_used_scope_adds_what_is_missing_and_only_once(cli, api, admin, export):
    live_a_little(api)
    cli("export", export)
    ok(admin.delete(ETL))
    remember(admin, "Written since.")
    for _ in range(2):
        cli("import", export)
        assert [(note["text"], note["pinned"]) for note in notes(admin)] == [
            ("Written since.", False),
            ("Owner is B.", True),
        ]
        assert (texts(admin, key="acme"), len(pending(admin))) == (["For acme."], 1)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text.replace('"version": 1}', '"version": 2}'), "version 2"),
        (lambda text: text[: text.rindex('{"type": "try"')], "cut short"),
        (lambda text: f"```json\n{text}```\n", "Line 1"),
        (lambda text: text.partition("\n")[2], "not the header"),
        (lambda text: "", "is empty"),
        (lambda text: text.replace('"type": "try"', '"type": "tyr"'), "Line 5"),
        (lambda text: text.replace('"pinned": true', '"pinned": "very"'), "pinned"),
        (lambda text: text.replace("For acme.", AWS_KEY), "line 4"),
        (lambda text: text.replace('"acme"', f'"{AWS_KEY}"'), "The key"),
        (lambda text: text.replace('"reason": null', f'"reason": "{AWS_KEY}"'), "The reason"),
    ],
)
def test_a_damaged_export_imports_nothing(cli, api, database, export, damage, words):
    live_a_little(api)
    cli("export", export)
    export.write_text(damage(export.read_text()))
    database.reset()
    with pytest.raises(SystemExit, match=words):
        cli("import", export)
    assert stored_anywhere(database, "Owner") == []


def test_a_file_in_another_code_page_imports_once_its_encoding_is_named(cli, admin, tmp_path):
    file = tmp_path / "MEMORY.md"
    file.write_bytes("- Yükleme başarısız\n".encode("cp1254"))
    cli("import", file, "-d", "etl", "--encoding", "cp1254")
    assert [note["text"] for note in notes(admin)] == ["Yükleme başarısız"]


@pytest.mark.parametrize(
    "data",
    [
        MARKDOWN.encode(),
        MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig"),
        MARKDOWN.replace("- ", "• ").encode("utf-16"),
        MARKDOWN.replace("- ", "* ").rstrip().encode("cp1252"),
    ],
)
def test_markdown_imports_the_same_however_it_was_saved(cli, admin, tmp_path, data):
    file = tmp_path / "MEMORY.md"
    file.write_bytes(data)
    remember(admin, "Was here.")
    assert [cli("import", file, "-d", "etl")[0]["notes_added"] for _ in range(2)] == ["2", "0"]
    imported = [("Café", "Orders arrive late."), ("Café", "Refunds are in €.")]
    assert [(note["heading"], note["text"]) for note in notes(admin)] == [("", "Was here."), *imported]
    cli("import", file, "-d", "etl", "--replace")
    assert [(note["heading"], note["text"]) for note in notes(admin)] == imported


def test_move_takes_history_partitions_and_proposals_to_the_new_id(cli, api, admin):
    live_a_little(api)
    remember(api.task("etl", run_id="run_2"), "Under review.", key="acme", review=True)
    new = f"{B}/dags/renamed"
    remember(admin, "Already learned.", new, key="acme")
    assert found(admin, "owner")
    cli("move", "etl", "renamed")
    assert (ok(admin.get(B))["dagMemories"], found(admin, "owner")) == (["renamed"], [])
    assert found(admin, "owner", new) == ["Owner is B."]
    assert [revision["action"] for revision in history(admin, new)] == ["move", "forget", "replace", "put"]
    assert texts(admin, new, key="acme") == ["Already learned.", "For acme."]
    assert (pending(admin)[-1]["dag_id"], pending(admin)[-1]["key"]) == ("renamed", "acme")


def test_clean_drops_old_history_and_keeps_live_notes_with_their_origin(
    cli, api, admin, any_database, monkeypatch
):
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) - timedelta(days=100))
    remember(admin, "Old but true.")
    too_early = clock.now().isoformat()
    remember(admin, "Expired.", expires_at=(clock.now() + timedelta(days=1)).isoformat())
    live = api.task("etl")
    remember(live, "Zanzibar.")
    load(live)
    forget(live, "Zanzibar.")
    monkeypatch.undo()
    remember(admin, "Recent.")

    counted = {row["kind"]: row["would_drop"] for row in cli("clean", "--keep-days", 90, "--dry-run")}
    assert (len(history(admin)), texts(admin, as_of=too_early)) == (5, ["Old but true."])
    assert {row["kind"]: row["dropped"] for row in cli("clean", "--keep-days", 90)} == counted
    assert {
        "revisions": "3",
        "old_versions": "1",
        "expired_notes": "1",
        "run_records": "1",
    }.items() <= counted.items()

    assert stored_anywhere(any_database, "Zanzibar") == []
    assert [(note["text"], note["author"]["user"]) for note in notes(admin)] == [
        ("Old but true.", "admin"),
        ("Recent.", "admin"),
    ]
    assert texts(admin, as_of=(datetime.now(UTC) - timedelta(days=90)).isoformat()) == [
        "Old but true.",
        "Expired.",
    ]
    refused(admin.get(ETL, params={"as_of": too_early}), 400, "as_of", "clean")
    refused(admin.post(f"{ETL}/rollback", json={"revision": history(admin)[-1]["id"] - 1}), 404, "clean")
    assert "clean" in ok(admin.post(f"{ETL}/runs/run_1/undo"))["skipped"][0]


def test_a_moved_note_keeps_its_pin_and_life_where_the_new_id_had_its_text(cli, admin):
    new = f"{B}/dags/renamed"
    remember(admin, "Use UTC.", pinned=True)
    ok(
        admin.patch(
            f"{new}/notes/{remember(admin, 'Use UTC.', new)['id']}", json={"expires_at": "2001-01-01"}
        )
    )
    cli("move", "etl", "renamed")
    assert [(note["text"], note["pinned"]) for note in load(admin, new)["notes"]] == [("Use UTC.", True)]


def test_purge_reaches_the_history_that_a_move_left_under_the_old_id(cli, admin, any_database):
    note = remember(admin, "Zanzibar.")
    remember(admin, "Already learned.", f"{B}/dags/renamed")
    cli("move", "etl", "renamed")
    cli("forget", note["id"], "-d", "renamed", "--purge")
    assert stored_anywhere(any_database, "Zanzibar") == []


def test_move_keeps_history_where_the_new_id_has_only_had_proposals(cli, api, admin, any_database):
    new = f"{B}/dags/renamed"
    remember(admin, "Old.")
    remember(api.task("renamed"), "Waits.", new, review=True)
    cli("move", "etl", "renamed")
    assert [revision["action"] for revision in history(admin, new)] == ["move", "remember"]
    assert [(one["dag_id"], one["text"]) for one in pending(admin)] == [("renamed", "Waits.")]


@pytest.mark.parametrize("rejected_in", ["etl", "renamed"])
def test_move_keeps_a_rejection_of_either_side(cli, api, admin, rejected_in):
    ids = {
        dag_id: remember(api.task(dag_id), "Bad idea.", f"{B}/dags/{dag_id}", review=True)["id"]
        for dag_id in ("etl", "renamed")
    }
    ok(admin.post(f"{B}/proposals/{ids[rejected_in]}/reject"))
    cli("move", "etl", "renamed")
    assert pending(admin) == []
