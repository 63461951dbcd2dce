import json

import pytest

from tests.api.memory import AWS_KEY, ETL, content, forget, history, notes, ok, remember, stored_anywhere

ORDERS = "# Orders\n\n## Fix\n\n1. Pause the DAG.\n2. Reload the orders table.\n\n## Owner\n\nAsk Dana.\n"
REFUNDS = "# Refunds\n\n## Fix\n\n1. Pause the DAG.\n2. Truncate.\n"


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "runbooks"
    (folder / "money").mkdir(parents=True)
    (folder / "orders.md").write_text(ORDERS)
    (folder / "money/refunds.md").write_text(REFUNDS)
    return folder


@pytest.fixture
def seed(cli, folder):
    def run(*flags):
        rows = cli("import", folder, "-d", "etl", *flags)
        return {row["file"].removeprefix("runbooks/"): row for row in rows}

    return run


def shown(admin):
    return [(note["heading"], note["text"]) for note in notes(admin)]


def ids(admin):
    return {(note["heading"], note["text"]): note["id"] for note in notes(admin)}


def test_a_changed_file_updates_its_notes_and_leaves_the_others(any_database, seed, admin, folder):
    remember(admin, "Written by hand.")
    assert (seed("--dry-run")["orders.md"]["added"], len(notes(admin))) == ("3", 1)
    seed()
    before = ids(admin)
    assert len(before) == 6
    assert {row["status"] for row in seed().values()} == {"unchanged"}
    assert len(history(admin)) == 2

    changed = ORDERS.replace(
        "2. Reload the orders table.", "2. Take a copy.\n3. Reload the new orders table."
    )
    (folder / "orders.md").write_text(changed.replace("\n## Owner\n\nAsk Dana.\n", ""))
    row = seed()["orders.md"]
    assert [row[name] for name in ("status", "added", "updated", "removed")] == ["changed", "1", "1", "1"]
    after = ids(admin)
    assert [text for heading, text in after if heading == "Orders > Fix"] == [
        "Pause the DAG.",
        "Take a copy.",
        "Reload the new orders table.",
    ]
    assert set(before.values()) - set(after.values()) == {before["Orders > Owner", "Ask Dana."]}
    assert "Owner" not in content(admin)


def test_a_file_from_another_folder_of_the_same_name_replaces_nothing(cli, seed, admin, tmp_path):
    seed()
    before = content(admin)
    other = tmp_path / "billing" / "runbooks"
    other.mkdir(parents=True)
    (other / "orders.md").write_text("# Invoices\n\n- Send them on Fridays.\n")
    with pytest.raises(SystemExit, match="neither its title nor a note"):
        cli("import", other, "-d", "etl")
    assert content(admin) == before
    cli("import", other, "-d", "etl", "--overwrite")
    assert "Send them on Fridays." in content(admin)


def test_what_people_changed_stays_until_the_import_may_overwrite_it(seed, admin, folder):
    seed()
    remember(admin, "Ask Sam.", replaces="Ask Dana.", pinned=True)
    forget(admin, "Truncate.")
    assert [row["kept"] for row in seed().values()] == ["1", "1"]
    (folder / "orders.md").write_text(ORDERS.replace("Dana", "Lee"))
    for _ in range(2):
        assert seed()["orders.md"]["conflicts"] == "1"
        assert [text for _, text in shown(admin)].count("Truncate.") == 0
        assert shown(admin)[-1] == ("Orders > Owner", "Ask Sam.")
    seed("--overwrite")
    assert (notes(admin)[-1]["text"], notes(admin)[-1]["pinned"]) == ("Ask Lee.", True)
    assert shown(admin)[1] == ("Refunds > Fix", "Truncate.")


def test_a_renamed_file_keeps_its_ids_and_a_missing_one_its_notes_until_pruned(seed, admin, folder):
    seed()
    ok(admin.put(ETL, json={"content": content(admin).replace("Truncate.\n", "Truncate.\n3. Tell Ann.\n")}))
    before = ids(admin)
    (folder / "orders.md").rename(folder / "sales.md")
    (folder / "money/refunds.md").unlink()
    assert {name: row["status"] for name, row in seed().items()} == {
        "money/refunds.md": "gone",
        "sales.md": "unchanged",
    }
    assert ids(admin) == before
    assert seed("--prune")["money/refunds.md"]["removed"] == "2"
    assert [one for one in shown(admin) if "Refunds" in one[0]] == [("Refunds > Fix", "Tell Ann.")]


def test_a_folder_imports_again_after_a_clear_and_is_remembered_by_an_export(
    cli, seed, admin, database, tmp_path
):
    seed()
    ok(admin.delete(ETL))
    assert {row["status"] for row in seed().values()} == {"new"}
    cli("forget", ids(admin)["Orders > Owner", "Ask Dana."], "-d", "etl", "--purge")
    cli("export", tmp_path / "export", "--notes-only")
    database.reset()
    cli("import", tmp_path / "export")
    assert {row["status"] for row in seed().values()} == {"unchanged"}
    assert (len(notes(admin)), stored_anywhere(database, "Dana")) == (4, [])


def test_refused_files_are_named_and_hold_up_no_other(seed, admin, folder, capsys):
    seed()
    (folder / "orders.md").write_text(f"---\ntitle: x\n---\nUse {AWS_KEY}\n")
    (folder / "czech.md").write_bytes("Příliš žluťoučký kůň úpěl".encode("cp1250"))
    (folder / "copy.md").write_text(REFUNDS)
    (folder / "run.sh").write_text("true")
    (folder / "loop").symlink_to(folder)
    with pytest.raises(SystemExit, match=r"(?s)2 of 4 files.*czech.md.*--encoding.*orders.md seems.*line 4"):
        seed()
    printed = capsys.readouterr()
    assert [row["status"] for row in json.loads(printed.out)] == ["new", "refused", "unchanged", "refused"]
    assert "not Markdown: runbooks/run.sh" in printed.err
    assert {heading.partition(" > ")[0] for heading, _ in shown(admin)} == {
        "Orders",
        "Refunds",
        "Refunds (runbooks/copy.md)",
    }
