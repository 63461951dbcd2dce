"""The pages about agents and Git sync, as our script calls them."""

import codecs
import html
import re

import pytest

from tests.sync.repositories import SECRET, git
from tests.ui.visitors import API

SCOUT = {"agent": "scout"}
FILES = f"{API}/agents/scout/files"
GLOBAL_FILE = {"path": "memory/MEMORY.md"}


@pytest.fixture
def admin(ui):
    admin = ui("admin")
    admin.do("agents/create", **SCOUT, admits="all")
    return admin


def test_creating_an_agent_twice_is_refused(admin):
    assert admin.post("agents/create", **SCOUT, admits="some", dag_ids="etl").status_code == 409
    assert "scout All" in admin.read("agents")


def test_admitted_dags_are_set(api, admin):
    admin.do("agents/admit", SCOUT, admits="some", dag_ids="etl\nsales, hr\n")
    assert api("admin").get(f"{API}/agents/scout").json()["admitted_dags"] == ["etl", "hr", "sales"]


def test_saving_a_file_keeps_its_line_endings_and_replaces_no_unseen_change(api, admin):
    api("admin").put(f"{FILES}/SOUL.md", content=b"Theirs\r\n").raise_for_status()
    soul, edit = {**SCOUT, "path": "SOUL.md"}, {"before": "Old\n", "text": "Mine\n"}
    clash = admin.post("files/save", soul, **edit)
    assert clash.status_code == 409
    admin.do("files/save", soul, **edit, keep=re.search(r'value="(ours:\w+)"', clash.json()["html"])[1])
    assert api("admin").get(f"{FILES}/SOUL.md").content == b"Mine\r\n"


def test_saving_a_file_keeps_its_byte_order_mark_and_each_lines_ending(api, admin):
    api("admin").put(f"{FILES}/a.csv", content=codecs.BOM_UTF8 + b"a\nb\nc\r\n").raise_for_status()
    admin.do("files/save", {**SCOUT, "path": "a.csv"}, before="a\nb\nc\n", text="a\nb\nd\n")
    assert api("admin").get(f"{FILES}/a.csv").content == codecs.BOM_UTF8 + b"a\nb\nd\r\n"


def test_an_upload_replaces_a_file_only_when_asked_and_comes_back_as_an_attachment(admin):
    page = ("é.html", b"<script>alert(1)</script>" + bytes(range(256)) * 4000)
    admin.do("files/upload", SCOUT, files=[("é.html", b"first")], folder="research")
    assert "exists" in admin.post("files/upload", SCOUT, files=[page], folder="research").json()["message"]
    admin.do("files/upload", SCOUT, files=[page], folder="research", overwrite="on")
    download = admin.get("files/download", **SCOUT, path="research/é.html")
    assert download.content == page[1]
    assert download.headers["Content-Type"] == "application/octet-stream"
    assert download.headers["Content-Disposition"].startswith("attachment;")


def test_a_deleted_file_is_restored_from_history(api, admin):
    version = api("admin").put(f"{FILES}/a/b.txt", content="text").json()["version"]
    admin.do("files/delete", {**SCOUT, "path": "a/b.txt"})
    assert "No files here" in admin.read("files", **SCOUT)
    admin.do("files/restore", {**SCOUT, "version": version})
    assert "a 1 file 4 B" in admin.read("files", **SCOUT)


def test_a_databases_tables_are_shown_in_pages_whatever_their_names(api, admin):
    sql = """
        CREATE TABLE empty (a);
        CREATE TABLE "odd "" name" AS
        WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 52) SELECT i, NULL j, x'00ff' k FROM n
    """
    api("admin").post(f"{API}/agents/scout/sql", json={"database": "trends", "sql": sql}).raise_for_status()
    trends = {**SCOUT, "path": "databases/trends.db"}
    assert admin.read("file", **trends).endswith('Run SQL empty odd " name 0 rows a')
    page = admin.read("file", **trends, table='odd " name', page=2)
    assert "52 rows i j k 51 NULL 2 B of bytes 52 NULL" in page


def test_rows_too_large_to_show_are_counted_and_not_left_off_silently(api, admin):
    sql = "CREATE TABLE pictures AS SELECT zeroblob(600000) picture"
    api("admin").post(f"{API}/agents/scout/sql", json={"database": "trends", "sql": sql}).raise_for_status()
    page = admin.read("file", **SCOUT, path="databases/trends.db")
    assert "1 row Some rows are left off, as there is too much to show." in page


def test_the_task_tab_links_to_files_only_for_those_who_may_open_them(api, ui, admin):
    api.task("etl").put(f"{FILES}/TASKS.md", content="x").raise_for_status()
    task = {"dag_id": "etl", "run_id": "run_1", "task_id": "agent"}
    assert "files/history" in admin.page("task", **task)
    page = ui("viewer").page("task", **task)
    assert "scout / TASKS.md" in page
    assert "files/history" not in page


def test_a_proposed_identity_is_shown_as_a_diff_and_approved_as_edited(api, admin):
    api("admin").put(f"{FILES}/SOUL.md", content="Be brief.\nBe kind.\n")
    proposal = api.task("etl").put(f"{FILES}/SOUL.md", content="Be brief.\nBe rude.\n").json()["proposal_id"]
    assert "<ins>Be <mark>rude</mark>.</ins>" in admin.page("review")
    assert "Proposed scout / SOUL.md Pending" in admin.read(
        "task", dag_id="etl", run_id="run_1", task_id="agent"
    )
    admin.do("review/edit", {"id": proposal}, text="Be brief.\nBe frank.\n")
    assert api("admin").get(f"{FILES}/SOUL.md").text == "Be brief.\nBe frank.\n"


def test_a_chat_is_hidden_from_other_users(api, ui, admin):
    said = [{"role": "user", "content": "Between us", "created_at": "2026-01-01T00:00:00Z"}]
    turn = {"session": "mine", "key": "1", "messages": said}
    api("admin").post(f"{API}/agents/scout/turns", json=turn).raise_for_status()
    assert "Between us" in admin.read("chat", **SCOUT, session="mine")
    assert ui("op").get("chat", **SCOUT, session="mine").status_code == 404
    assert "Between us" not in ui("op").read("chat", **SCOUT, q="between")


def test_sync_says_how_to_set_it_up(admin):
    assert "[agent_memory] git_url" in admin.read("sync")


def push_global(repository, folder, text):
    git(folder, "clone", "--branch", "main", repository, "clone")
    (folder / "clone" / GLOBAL_FILE["path"]).write_text(text)
    git(folder / "clone", "commit", "--all", "--message", "Change a note")
    git(folder / "clone", "push")


def test_a_refused_file_is_overruled_by_keeping_live_memory(api, admin, repository, tmp_path):
    api("admin").put(API, json={"content": "- The owner is team A.\n"})
    admin.do("sync/publish")
    push_global(repository, tmp_path, f"- Use {SECRET}\n")
    admin.do("sync/pull")

    page = admin.page("sync/file", **GLOBAL_FILE)
    assert SECRET not in page
    assert "sync/publish" not in page
    admin.do(
        "sync/resolve", GLOBAL_FILE, **dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]+)"', page))
    )
    admin.do("sync/publish", GLOBAL_FILE)
    assert git(repository, "show", f"main:{GLOBAL_FILE['path']}") == "- The owner is team A.\n"


def test_a_sync_conflict_shows_both_sides_and_is_settled(api, admin, repository, tmp_path):
    file, other = GLOBAL_FILE, {"path": "memory/dags/etl/MEMORY.md"}
    api("admin").put(API, json={"content": "- The owner is team A.\n"})
    assert "memory/MEMORY.md Untracked" in admin.read("sync")
    admin.do("sync/publish")
    push_global(repository, tmp_path, "- The owner is team B.\n")
    api("admin").put(API, json={"content": "- The owner is team C.\n"})
    api("admin").put(f"{API}/dags/etl", json={"content": "- A note.\n"})
    assert "sync/publish" in admin.page("sync/file", **other)
    admin.do("sync/pull")

    assert "sync/publish" not in admin.page("sync/file", **other)
    assert "Publish All" not in admin.read("sync")
    assert "Live The owner is team C. Git The owner is team B." in admin.read("sync/file", **file)
    assert (
        admin.post("sync/edit", file, before="- An older text.\n", content="- By hand.\n").status_code == 409
    )
    version = re.search(r'name="version" value="([^"]+)"', admin.page("sync/file", **file))[1]
    admin.do("sync/resolve", file, keep="live", version=version)
    assert "memory/MEMORY.md Modified" in admin.read("sync")
    admin.do("sync/discard", file)
    assert api("admin").get(API).json()["globalMemory"] == "- The owner is team B.\n"


def test_move_changes_whom_an_agent_admits_only_for_those_who_manage_agents(api, ui):
    task = api.task("etl")
    task.put(f"{FILES}/a.md", content="x").raise_for_status()
    task.post(f"{API}/dags/etl/notes", json={"text": "A note"}).raise_for_status()
    ui("user").do("notes/move", {"dag_id": "etl"}, new_dag_id="mine", anyway="mine")
    assert api("admin").get(f"{API}/agents/scout").json()["admitted_dags"] == ["etl"]


def test_sql_is_run_on_a_database(admin):
    trends = {**SCOUT, "path": "databases/trends.db"}
    assert "changed 1 row" in admin.do(
        "files/sql", trends, sql="CREATE TABLE t (n); INSERT INTO t VALUES (7) RETURNING n"
    )
    assert admin.do("files/sql", trends, sql="SELECT n, '<b>' AS markup FROM t") == "1 row n markup 7 <b>"


def test_a_folder_whose_name_starts_with_a_space_opens(api, admin):
    api("admin").put(f"{FILES}/ odd/a.md", content="x").raise_for_status()
    assert "a.md" in admin.read("files", **SCOUT, folder=" odd/")


def test_a_proposed_binary_file_is_downloaded_and_its_agent_deleted(api, admin):
    held = api.task("etl").put(f"{FILES}/a.bin", content=b"\0\xff", params={"review": True}).json()
    assert admin.get("review/download", **SCOUT, id=held["proposal_id"]).content == b"\0\xff"
    admin.do("agents/delete", SCOUT)
    assert api("admin").get(f"{API}/agents").json()["agents"] == []


def test_a_conflict_is_settled_by_hand(api, admin, repository, tmp_path):
    api("admin").put(API, json={"content": "- The owner is team A.\n"})
    admin.do("sync/publish")
    push_global(repository, tmp_path, "- The owner is team B.\n")
    api("admin").put(API, json={"content": "- The owner is team C.\n"})
    admin.do("sync/pull")
    page = admin.page("sync/file", **GLOBAL_FILE)
    shown = html.unescape(re.search("<textarea[^>]*>\n(.*?)</textarea>", page, re.DOTALL)[1])
    admin.do("sync/edit", GLOBAL_FILE, before=shown, content="- Teams B and C own it.\n")
    admin.do("sync/publish")
    assert git(repository, "show", f"main:{GLOBAL_FILE['path']}") == "- Teams B and C own it.\n"
