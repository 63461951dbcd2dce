"""The Failures page, and a failed task's Memory tab."""

import threading

import pytest

from airflow_agent_memory.service.failures.sweep import Sweep
from tests.api.failing import ERROR, FIX, OTHER, fail, fix, report
from tests.api.memory import remember, texts

TAB = {"dag_id": "etl", "run_id": "run_1", "task_id": "agent", "map_index": "{MAP_INDEX}"}


@pytest.fixture
def kind(ui, api, configure):
    configure(track_failures=True)
    task = api.task("etl")
    report(task)
    return report(api.client_of(task.task.retry()))


def test_the_tab_shows_the_failure_with_a_box_that_saves_and_then_corrects_its_fix(ui, api, kind):
    user, which = ui("user"), {"dag_id": "etl", "id": kind["id"]}
    page = user.read("task", **TAB)
    for words in ("Tries 1, 2 failed", "No fix", "Seen 2 times", ERROR, "Save Fix"):
        assert words in page
    assert "Undo Run" not in page
    assert "Saved" in user.do("failures/fix", which, text=FIX, home="dag")
    note = fail(api)["fix_note"]
    assert "Edit Fix" in user.read("task", **TAB)
    assert f'name="replaces" value="{note["id"]}"' in user.page("task", **TAB)
    edit = {"text": "Rerun it at noon.", "home": "dag", "replaces": note["id"]}
    assert user.post("failures/fix", which, **edit, before="What it said before a change.").status_code == 409
    user.do("failures/fix", which, **edit, before=note["text"])
    assert (texts(api("user")), fail(api)["fix"]) == (["Rerun it at noon."], "Rerun it at noon.")
    assert ERROR not in user.read("task", **TAB | {"map_index": 0})
    remember(api.task("etl"), "The third try used memory.")
    assert "The third try used memory." in user.read("task", **TAB)


def test_the_page_lists_kinds_with_no_fix_first_for_all_dags_or_one(ui, api, kind):
    fix(api("admin"), kind)
    fail(api, OTHER, "sales")
    page = ui("admin").read("failures")
    assert page.index(OTHER) < page.index(ERROR) < page.index(FIX)
    assert "2 in 7 days, 0 in the 7 before" in page
    of_dag = ui("admin").read("failures", dag_id="etl")
    assert (ERROR in of_dag, OTHER in of_dag) == (True, False)


def test_the_page_says_how_often_a_retry_cured_a_kind(ui, api, kind):
    report(cured := api.task("etl", run_id="run_2"))
    cured.task.retry().end()
    Sweep().run(threading.Event())
    assert "A retry cured 1 of 1" in ui("viewer").read("failures")


def test_a_proposed_fix_is_approved_on_the_page(ui, api, kind):
    proposal = fix(api("admin"), kind, review=True)
    assert f"Proposed fix {FIX} Reject Approve" in ui("user").read("failures")
    ui("user").do("review/decide", id=proposal["id"], decision="approve")
    assert fail(api)["fix"] == FIX


def test_each_role_is_offered_only_the_memories_that_it_may_write(ui, kind):
    which = {"dag_id": "etl", "id": kind["id"]}
    assert "Save Fix" not in ui("viewer").read("task", **TAB)
    assert ui("viewer").post("failures/fix", which, text=FIX).status_code == 403
    assert ['value="global"' in ui(role).page("task", **TAB) for role in ("user", "op")] == [False, True]
    assert ui("user").post("failures/fix", which, text=FIX, home="global").status_code == 403


def test_another_team_sees_no_error_and_markup_in_one_is_text(ui, api, configure):
    configure(track_failures=True)
    configure("core", multi_team=True)
    report(api.task("etl", team="sales"), "ValueError: <script>alert(1)</script>")
    member, outsider = ui("op", teams=["sales"]), ui("op", teams=["finance"])
    for page in (member.page("failures"), member.page("task", **TAB)):
        assert "&lt;script&gt;alert(1)" in page
        assert "<script>alert" not in page
    assert "No failures" in outsider.read("failures")
    assert outsider.get("failures", dag_id="etl").status_code == 403
    assert outsider.get("task", **TAB).status_code == 403


def test_the_page_says_how_to_turn_tracking_on(ui):
    assert "Set [agent_memory] track_failures" in ui("admin").read("failures")
