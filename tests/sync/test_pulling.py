from pathlib import Path

import pytest

from airflow_agent_memory.sync.tree import Tree
from tests.sync.repositories import (
    ETL,
    GLOBAL,
    ORDERS,
    OWNER,
    REFUNDS,
    SECRET,
    STOCK,
    TEAM_B,
    TEAM_C,
    B,
    Reviewer,
    lose_the_clone,
    whole_database,
)


@pytest.fixture
def synced(memory, reviewer):
    reviewer.push({ETL: ORDERS + OWNER + REFUNDS})
    memory.sync("pull")


@pytest.fixture
def conflict(synced, memory, reviewer):
    memory.put(ORDERS + TEAM_B + REFUNDS + STOCK)
    reviewer.push({ETL: TEAM_C + REFUNDS})
    assert memory.outcomes("pull") == {ETL: "conflict"}


def test_a_dagu_repository_imports_as_it_is(memory, reviewer):
    content = "# Notes\n\n* One\n\nA paragraph"
    names = ["my-dag", "Daily_ETL", "v1.2", "aux"]
    files = {f"memory/dags/{name}/MEMORY.md": content for name in names} | {GLOBAL: ORDERS}
    reviewer.push(files | {"my-dag.yaml": "steps: []", "memory/topic.md": "Other"})
    head = reviewer.tip()

    assert memory.outcomes("pull") == dict.fromkeys(files, "pulled")

    assert [memory.get(name) for name in names] == [content] * 4
    assert memory.call("GET", "")["globalMemory"] == ORDERS
    assert memory.statuses() == dict.fromkeys(files, "synced")
    assert memory.outcomes("publish") == {}
    assert reviewer.tip() == head


def test_a_tasks_new_note_and_an_edit_in_git_merge(any_database, synced, memory, reviewer):
    ids = [note["id"] for note in memory.call("GET", "/dags/etl/notes")["notes"]]
    memory.remember(STOCK)
    reviewer.push({ETL: ORDERS + TEAM_B + REFUNDS})
    lose_the_clone()

    assert memory.outcomes("pull") == {ETL: "pulled"}

    assert memory.get() == ORDERS + TEAM_B + REFUNDS + STOCK
    assert [note["id"] for note in memory.call("GET", "/dags/etl/notes")["notes"]][:3] == ids
    assert memory.statuses() == {ETL: "modified"}
    assert memory.diff()["diff"].endswith(f"+{STOCK}")
    memory.sync("publish")
    assert reviewer.read(ETL) == memory.get()
    assert memory.statuses() == {ETL: "synced"}


def test_a_conflict_stands_across_pulls_and_blocks_publishing(conflict, memory, reviewer):
    head = reviewer.tip()
    lose_the_clone()

    assert memory.diff()["conflicts"] == [{"base": OWNER[2:-1], "live": TEAM_B[2:-1], "git": TEAM_C[2:-1]}]
    assert memory.outcomes("pull") == {ETL: "conflict"}
    assert ETL in memory.sync("publish", expect=409)["message"]

    assert memory.get() == ORDERS + TEAM_B + REFUNDS + STOCK
    assert memory.statuses() == {ETL: "conflict"}
    assert reviewer.tip() == head


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"keep": "live"}, TEAM_B + REFUNDS + STOCK),
        ({"keep": "git"}, TEAM_C + REFUNDS + STOCK),
        ({"content": ORDERS}, ORDERS),
    ],
)
def test_settling_a_conflict_keeps_the_other_changes(conflict, memory, reviewer, choice, expected):
    memory.resolve(version=memory.diff()["version"], **choice)

    assert memory.outcomes("pull") == {}
    assert memory.outcomes("publish") == {ETL: "published"}
    assert memory.get() == reviewer.read(ETL) == expected


def test_a_choice_is_refused_if_either_side_changed_since_it_was_shown(conflict, memory, reviewer):
    version = memory.diff()["version"]
    memory.remember("Backfills need the large pool.")
    memory.resolve(content=ORDERS, version=version, expect=412)
    reviewer.push({ETL: TEAM_C})
    memory.resolve(content=ORDERS, expect=409)
    for bad in ({}, {"keep": "git", "content": ""}, {"content": SECRET}, {"content": "<<<<<<< a"}):
        memory.resolve(expect=400, **bad)

    assert "large pool" in memory.get()
    assert memory.statuses() == {ETL: "conflict"}


def test_discard_takes_gits_version_and_spares_untracked_memory_unless_named(conflict, memory):
    memory.put(ORDERS, dag_id=None)

    assert memory.outcomes("discard") == {ETL: "discarded"}
    assert memory.get() == TEAM_C + REFUNDS
    assert memory.statuses() == {ETL: "synced", GLOBAL: "untracked"}

    assert memory.outcomes("discard", GLOBAL) == {GLOBAL: "discarded"}
    assert memory.statuses() == {ETL: "synced"}


def test_a_file_deleted_in_git_clears_its_memory_and_can_be_rolled_back(synced, memory, reviewer):
    reviewer.push({ETL: None})
    memory.sync("pull")

    assert (memory.get(), memory.statuses()) == ("", {})
    cleared, before = memory.call("GET", "/dags/etl/history")["revisions"]
    assert (cleared["action"], cleared["reason"]) == ("pull", f"At commit {reviewer.tip()[:12]}")
    memory.call("POST", "/dags/etl/rollback", json={"revision": before["id"]})
    assert memory.outcomes("pull") == {}
    assert memory.get() == ORDERS + OWNER + REFUNDS


def test_cleared_memory_is_missing_and_stays_cleared(synced, memory, reviewer):
    memory.call("DELETE", "/dags/etl")
    assert memory.outcomes("pull") == {}
    assert memory.statuses() == {ETL: "missing"}

    memory.sync("publish")
    assert (reviewer.files(), memory.statuses()) == (["dags/etl.py"], {})


@pytest.mark.parametrize("how", ["forget", "purge", "undo"])
def test_a_removed_note_is_not_brought_back(synced, memory, reviewer, how):
    memory.remember(STOCK, run_id="bad")
    memory.sync("publish")
    if how == "undo":
        memory.call("POST", "/dags/etl/runs/bad/undo")
    else:
        memory.forget(STOCK, purge=how == "purge")
    reviewer.push({ETL: ORDERS + TEAM_B + REFUNDS + STOCK})
    lose_the_clone()

    memory.sync("pull")

    assert memory.get() == ORDERS + TEAM_B + REFUNDS
    assert "returned goods" not in whole_database(like="" if how == "purge" else "sync")


def test_bad_files_are_refused_by_name_and_the_rest_is_pulled(memory, reviewer, configure, caplog, tmp_path):
    configure(max_scope_bytes=1000, max_scope_notes=5)
    (tmp_path / "private.md").write_text("- Outside the repository.\n")
    bad = {
        "markers": ("<<<<<<< HEAD\n- a\n=======\n- b\n>>>>>>> other\n", "merge marker on line 1"),
        "secret": (f"{ORDERS}- Use {SECRET}\n", "on line 2"),
        "huge": ("- word\n" * 1000, "7,000 bytes"),
        "large": ("word " * 300, "limit of 1,000"),
        "many": ("".join(f"- {number}\n" for number in range(6)), "limit of 5"),
        "binary": (b"\x89PNG\0\0\1\2", "binary"),
        "link": (tmp_path / "private.md", "symbolic link"),
        "not a dag": (ORDERS, "not a DAG id"),
    }
    reviewer.push(
        {f"memory/dags/{name}/MEMORY.md": content for name, (content, _) in bad.items()} | {ETL: ORDERS}
    )

    result = memory.sync("pull")

    files = {file["path"]: file for file in result["files"]}
    for name, (_, cause) in bad.items():
        file = files[f"memory/dags/{name}/MEMORY.md"]
        assert file["outcome"] == "refused"
        assert file["path"] in file["message"]
        assert cause in file["message"]
    assert memory.call("GET", "")["dagMemories"] == ["etl"]
    shown = [result, memory.status(), memory.diff("memory/dags/secret/MEMORY.md"), memory.sync("discard")]
    assert SECRET not in f"{shown}{whole_database()}{caplog.text}"


def test_a_refused_file_is_overwritten_only_on_request(synced, memory, reviewer):
    reviewer.push({ETL: f"- Use {SECRET}\n"})
    memory.remember(STOCK)
    assert memory.outcomes("publish") == {ETL: "refused"}
    memory.resolve(keep="git", expect=400)

    memory.resolve(keep="live")

    assert memory.outcomes("publish") == {ETL: "published"}
    assert reviewer.read(ETL) == ORDERS + OWNER + REFUNDS + STOCK
    assert memory.statuses() == {ETL: "synced"}


def test_a_conflict_can_be_settled_after_its_file_went_bad_in_git(conflict, memory, reviewer):
    reviewer.push({ETL: f"<<<<<<< HEAD\n{TEAM_C}"})
    assert memory.outcomes("pull") == {ETL: "refused"}

    memory.resolve(keep="live")

    assert memory.outcomes("publish") == {ETL: "published"}
    assert reviewer.read(ETL) == ORDERS + TEAM_B + REFUNDS + STOCK


def test_a_secret_in_a_path_is_refused_and_shows_nowhere(memory, reviewer):
    folders = (
        f"etl/keys/{SECRET}",
        f"etl/keys/%67{SECRET[1:]}%20x",
        f"not an id {SECRET}",
        f"{'a ' * 15}{SECRET}",
    )
    reviewer.push({f"memory/dags/{folder}/MEMORY.md": ORDERS for folder in folders})

    result = memory.sync("pull")

    assert [file["outcome"] for file in result["files"]] == ["refused"] * len(folders)
    assert SECRET[4:16] not in f"{result}{memory.status()}{whole_database()}"


def test_a_file_whose_name_is_no_longer_allowed_is_not_taken_for_deleted(memory, reviewer, configure):
    configure(secret_allow_patterns=SECRET)
    reviewer.push({f"memory/dags/etl/keys/{SECRET}/MEMORY.md": ORDERS})
    memory.sync("pull")
    configure(secret_allow_patterns="")

    assert set(memory.outcomes("pull").values()) == {"refused"}

    configure(secret_allow_patterns=SECRET)
    assert memory.get(key=SECRET) == ORDERS


def test_a_folder_that_becomes_a_link_neither_clears_memory_nor_is_replaced(synced, memory, reviewer):
    reviewer.push({"memory/dags/etl": Path("../../dags")})
    memory.remember(STOCK)

    assert memory.outcomes("publish") == {ETL: "refused", "memory/dags/etl": "refused"}
    assert memory.get() == ORDERS + OWNER + REFUNDS + STOCK

    reviewer.push({"memory": Path("dags")})
    assert "symbolic link" in memory.sync("pull", expect=400)["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_no_change(synced, memory, reviewer, encoding):
    reviewer.push({ETL: memory.get().rstrip().replace("\n", "\r\n").encode(encoding)})

    assert memory.outcomes("publish") == {}
    assert memory.statuses() == {ETL: "synced"}
    assert memory.diff()["diff"] == ""
    assert len(memory.call("GET", "/dags/etl/history")["revisions"]) == 1


def test_each_side_keeps_its_own_line_endings(synced, memory, reviewer):
    def windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    reviewer.push({ETL: windows(ORDERS + TEAM_B)})
    memory.remember(STOCK)
    memory.sync("publish")

    assert memory.get() == ORDERS + TEAM_B + STOCK
    assert reviewer.read(ETL) == windows(memory.get())


def test_a_write_between_fetch_and_apply_is_kept(synced, memory, reviewer, monkeypatch):
    reviewer.push({ETL: ORDERS + TEAM_B + REFUNDS})
    read = Tree.read

    def read_while_a_task_writes(*arguments):
        memory.remember(STOCK)
        return read(*arguments)

    monkeypatch.setattr(Tree, "read", read_while_a_task_writes)
    memory.sync("pull")

    assert memory.get() == ORDERS + TEAM_B + REFUNDS + STOCK


def test_paths_limit_a_pull(memory, reviewer):
    reviewer.push({ETL: ORDERS, GLOBAL: STOCK})

    assert memory.outcomes("pull", GLOBAL) == {GLOBAL: "pulled"}
    assert memory.statuses() == {GLOBAL: "synced", ETL: "missing"}

    reviewer.push({GLOBAL: OWNER})
    assert memory.outcomes("pull", ETL) == {ETL: "pulled"}
    assert memory.statuses() == {GLOBAL: "modified", ETL: "synced"}

    reviewer.push({GLOBAL: STOCK})
    assert memory.outcomes("pull", ETL) == {}
    assert memory.statuses() == {GLOBAL: "synced", ETL: "synced"}


@pytest.mark.parametrize("change", ["url", "branch", "path", "deleted branch", "rewritten history"])
def test_another_repository_does_not_clear_memory(synced, memory, reviewer, configure, tmp_path, change):
    if change == "url":
        other = Reviewer(tmp_path / "other")
        other.push({"README.md": "Empty"})
        configure(git_url=other.origin)
    elif change == "branch":
        reviewer.push({ETL: None}, branch="next")
        configure(git_branch="next")
    elif change == "path":
        configure(git_path="agents")
    elif change == "deleted branch":
        reviewer.delete("main")
    else:
        reviewer.git("push", "--force", "origin", "HEAD~:main")

    assert "started afresh" in memory.sync("pull")["message"]
    assert memory.outcomes("discard") == {}

    assert memory.get() == ORDERS + OWNER + REFUNDS
    assert memory.statuses() == {ETL: "untracked"}


def test_a_moved_repository_does_not_bring_back_a_purged_note(synced, memory, reviewer, configure):
    memory.forget(OWNER, purge=True)
    reviewer.push({ETL: ORDERS + OWNER + REFUNDS + STOCK})
    configure(git_url=f"file://{reviewer.origin}")

    memory.sync("pull")

    assert memory.get() == ORDERS + REFUNDS + STOCK


def test_identity_files_and_skills_sync_and_other_files_do_not(memory, reviewer):
    files, folder = f"{B}/agents/scout/files", "memory/agents/scout"
    image = b"\x89PNG\0\r\n\xff"
    reviewer.push({f"{folder}/SOUL.md": "Be brief.\n\nBe kind.\n", f"{folder}/skills/plot/logo.png": image})
    memory.sync("pull")
    assert memory.admin.get(f"{files}/skills/plot/logo.png").content == image

    for path, text in {
        "SOUL.md": "Be very brief.\n\nBe kind.\n",
        "skills/plot/empty.py": "",
        "TASKS.md": "x",
    }.items():
        assert memory.admin.put(f"{files}/{path}", content=text).is_success
    reviewer.push(
        {f"{folder}/SOUL.md": "Be brief.\n\nBe kind to all.\n", f"{folder}/skills/plot/logo.png": None}
    )
    memory.sync("publish")

    assert reviewer.read(f"{folder}/SOUL.md") == "Be very brief.\n\nBe kind to all.\n"
    assert memory.admin.get(f"{files}/SOUL.md").text == reviewer.read(f"{folder}/SOUL.md")
    assert memory.admin.get(f"{files}/skills/plot/logo.png").status_code == 404
    assert memory.statuses() == {f"{folder}/SOUL.md": "synced", f"{folder}/skills/plot/empty.py": "synced"}
    assert reviewer.files() == ["dags/etl.py", *memory.statuses()]


def test_agent_markdown_that_is_not_utf8_can_be_published_again(memory, reviewer):
    files = {"SOUL.md": "utf-16", "skills/a/SKILL.md": "cp1252", "skills/a/dump.md": "utf-32-be"}
    for text in ("Meet at the café.\n", "Meet at the café at noon.\n"):
        for path, encoding in files.items():
            data = text.encode(encoding) + b"\xff" * path.endswith("dump.md")
            assert memory.admin.put(f"{B}/agents/scout/files/{path}", content=data).is_success

        assert list(memory.outcomes("publish").values()) == ["published"] * len(files)
        assert reviewer.read("memory/agents/scout/SOUL.md") == text
    assert set(memory.statuses().values()) == {"synced"}


def test_identities_written_apart_conflict_and_agent_files_are_screened(memory, reviewer, configure):
    configure(max_identity_bytes=100)
    soul, user, script = (f"memory/agents/scout/{name}" for name in ("SOUL.md", "USER.md", "skills/a/run.sh"))
    assert memory.admin.put(f"{B}/agents/scout/files/SOUL.md", content="Be brief.").is_success
    reviewer.push({soul: "Explain at length.", user: "word " * 30, script: f"curl -u {SECRET}"})

    assert memory.outcomes("pull") == {soul: "conflict", user: "refused", script: "refused"}

    memory.resolve(soul, keep="git")
    assert memory.admin.get(f"{B}/agents/scout/files/SOUL.md").text == "Explain at length."
    assert SECRET not in whole_database()
