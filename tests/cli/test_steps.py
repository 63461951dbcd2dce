"""A large import or merge is several revisions, and ends the same whatever happens between them."""

from contextlib import suppress
from itertools import pairwise

import pytest

from airflow_agent_memory.service.upkeep import steps
from tests.api.memory import ETL, B, content, forget, history, notes, put, remember
from tests.cli.interrupting import Kill, before_each_transaction

FILES = {
    "orders.md": "# Orders\n\n## Fix\n\n1. Pause.\n2. Reload.\n\nNever do these:\n\n- Drop\n- Truncate\n",
    "refunds.md": "# Refunds\n\nAsk Dana.\n\n## Checks\n\n" + "".join(f"- Check {n}\n" for n in range(14)),
}
DOCUMENT = "\n".join(FILES.values())
WANTED = [
    *(("Orders > Fix", text) for text in ("Pause.", "Reload.", "Never do these:", "Drop", "Truncate")),
    ("Refunds", "Ask Dana."),
    *(("Refunds > Checks", f"Check {number}") for number in range(14)),
]
OLD = f"{B}/dags/old"


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture(params=["file", "folder", "export", "move"])
def command(request, cli, admin, database, tmp_path, monkeypatch):
    """Brings ``DOCUMENT`` into a scope that has a note already."""
    folder, file = tmp_path / "runbooks", tmp_path / "source"
    if request.param == "file":
        file.write_text(DOCUMENT)
        arguments = "import", file.rename(file.with_suffix(".md")), "-d", "etl"
    elif request.param == "folder":
        folder.mkdir()
        for name, text in FILES.items():
            (folder / name).write_text(text)
        arguments = "import", folder, "-d", "etl"
    elif request.param == "export":
        put(admin, DOCUMENT)
        cli("export", file.with_suffix(".jsonl"))
        database.reset()
        arguments = "import", file.with_suffix(".jsonl")
    else:
        put(admin, DOCUMENT, OLD)
        arguments = "move", "old", "etl"
    remember(admin, "Own 0")
    monkeypatch.setattr(steps, "BLOCKS_AT_ONCE", 6)
    return lambda: cli(*arguments)


def arrived(admin):
    return [(note["heading"], note["text"]) for note in notes(admin) if not note["text"].startswith("Own")]


def test_no_revision_adds_more_than_a_step(any_database, command, admin):
    command()
    assert arrived(admin) == WANTED
    totals = [revision["note_count"] for revision in history(admin)]
    assert max(later - earlier for later, earlier in pairwise(totals)) <= 6
    assert notes(admin, OLD) == []


@pytest.mark.parametrize("killed_at", [2, 3, 4])
def test_a_killed_command_leaves_the_first_part_and_is_finished_by_repeating_it(command, admin, killed_at):
    def kill(number):
        if number == killed_at:
            raise Kill

    with pytest.MonkeyPatch.context() as patch:
        before_each_transaction(patch, kill)
        with pytest.raises(Kill):
            command()
    part = arrived(admin)
    assert 0 < len(part) < len(WANTED)
    assert part == WANTED[: len(part)]
    command()
    assert arrived(admin) == WANTED


def test_notes_that_are_added_between_the_steps_are_kept_and_part_no_list(command, admin, monkeypatch):
    own = ["Own 0"]

    def write(number):
        own.append(remember(admin, f"Own {number}")["text"])

    before_each_transaction(monkeypatch, write)
    command()
    assert arrived(admin) == WANTED
    others = [note for note in notes(admin) if note["text"].startswith("Own")]
    assert len(own) > 4
    assert [note["text"] for note in others] == own
    assert {note["heading"] for note in others} <= {"", "Notes"}
    assert "Never do these:\n\n- Drop\n- Truncate\n" in content(admin)

    # The headings that are stored with the notes are those of the document.
    put(admin, content(admin), f"{ETL}_copy")
    assert [one["heading"] for one in notes(admin)] == [one["heading"] for one in notes(admin, f"{ETL}_copy")]


def test_a_scope_that_is_rewritten_before_every_step_still_gets_all(command, admin, monkeypatch):
    before_each_transaction(monkeypatch, lambda n: remember(admin, f"Own {n}", replaces=f"Own {n - 1}"))
    command()
    assert arrived(admin) == WANTED


def test_a_note_that_is_forgotten_between_the_steps_stays_gone(command, admin, monkeypatch):
    def forget_one(number):
        if number == 2:
            [note] = [note for note in notes(admin) if note["text"] == "Reload."]
            forget(admin, note["id"])
            put(admin, content(admin) + "\n# Own\n\n- Own 1\n")

    before_each_transaction(monkeypatch, forget_one)
    command()
    assert sorted(arrived(admin)) == sorted(one for one in WANTED if one[1] != "Reload.")


def test_a_refusal_after_the_first_step_says_that_a_part_was_added(command, monkeypatch, configure):
    before_each_transaction(monkeypatch, lambda number: configure(max_scope_notes=100 if number < 3 else 8))
    with pytest.raises(SystemExit, match="Only the first part was added"):
        command()


@pytest.mark.parametrize("command", ["move"], indirect=True)
@pytest.mark.parametrize("is_killed", [False, True])
def test_changes_under_the_old_id_reach_the_notes_that_were_copied_already(command, admin, is_killed):
    def change(number):
        if number == 2:
            remember(admin, "Pause it.", OLD, replaces="Pause.", pinned=True)
            forget(admin, "Reload.", OLD)
            if is_killed:
                raise Kill

    with pytest.MonkeyPatch.context() as patch, suppress(Kill):
        before_each_transaction(patch, change)
        command()
    command()
    assert arrived(admin) == [("Orders > Fix", "Pause it."), *WANTED[2:]]
    assert [note["text"] for note in notes(admin) if note["pinned"]] == ["Pause it."]


def test_the_same_command_started_twice_adds_each_note_once(command, admin, monkeypatch):
    before_each_transaction(monkeypatch, lambda number: number == 2 and command())
    command()
    assert arrived(admin) == WANTED
