"""The pages about notes, as our script calls them."""

import re

import pytest

from tests.harness.api import create_dag
from tests.ui.visitors import API, words

ETL = {"dag_id": "etl"}
MEMORY = f"{API}/dags/etl"
BEFORE = "# Loads\n\n- The owner is team A.\n- Refunds arrive late.\n"


@pytest.fixture
def admin(ui):
    create_dag("etl")
    return ui("admin")


@pytest.fixture
def stored(api, admin):
    """Reads the DAG's document, or with a text sets it."""

    def document(content=None):
        if content is not None:
            api("admin").put(MEMORY, json={"content": content}).raise_for_status()
        return api("admin").get(MEMORY).json()["content"]

    return document


def notes(api):
    return api("admin").get(f"{MEMORY}/notes").json()["notes"]


def choices(response):
    assert response.status_code == 409
    return re.findall(r'<button [^>]*value="([^"]*)"', response.json()["html"])


def test_the_overview_counts_notes_and_proposals_and_marks_orphans(api, admin, stored):
    stored(BEFORE)
    api("admin").put(f"{API}/dags/gone", json={"content": "- a\n"})
    api.task("etl").post(f"{MEMORY}/notes", json={"text": "Held", "review": True})
    assert re.search(
        rf"etl 2 {len(BEFORE)} B \S+ \S+ UTC 1 to review No findings gone Orphaned 1 4 B", admin.read("")
    )
    assert admin.do("notes/move", {"dag_id": "gone"}, new_dag_id="etl") == "Moved 1 note."


def test_a_save_keeps_what_a_task_wrote_meanwhile(api, admin, stored):
    stored(BEFORE)
    api.task("etl").post(f"{MEMORY}/notes", json={"text": "From a task."})
    assert "merged" in admin.do(
        "markdown/save", ETL, before=BEFORE, content=BEFORE.replace("team A", "team B")
    )
    assert stored() == BEFORE.replace("team A", "team B") + "# Notes\n\n- From a task.\n"
    assert notes(api)[-1]["author"]["task_id"] == "agent"


def test_a_save_does_not_bring_back_a_note_that_was_purged_meanwhile(api, admin, stored):
    stored(BEFORE)
    admin.do("notes/purge", {**ETL, "id": notes(api)[0]["id"]})
    admin.do("markdown/save", ETL, before=BEFORE, content=f"{BEFORE}- New.\n")
    assert stored() == "# Loads\n\n- Refunds arrive late.\n- New.\n"


@pytest.mark.parametrize(("choice", "team"), [(0, "team B"), (1, "team C")])
def test_a_conflict_shows_both_sides_and_saves_nothing_until_one_is_chosen(admin, stored, choice, team):
    theirs = stored(BEFORE.replace("team A", "team C"))
    edit = {"before": BEFORE, "content": BEFORE.replace("team A", "team B") + "- Also mine.\n"}
    refusal = admin.post("markdown/save", ETL, **edit)
    assert "Yours The owner is team B. Saved meanwhile The owner is team C." in words(refusal.json()["html"])
    assert stored() == theirs
    admin.do("markdown/save", ETL, **edit, keep=choices(refusal)[choice])
    assert stored() == BEFORE.replace("team A", team) + "- Also mine.\n"


def test_a_choice_does_not_settle_a_conflict_that_came_after_it(admin, stored):
    stored(BEFORE.replace("team A", "team C"))
    edit = {"before": BEFORE, "content": BEFORE.replace("team A", "team B")}
    mine = choices(admin.post("markdown/save", ETL, **edit))[0]
    latest = stored(BEFORE.replace("team A", "team D"))
    assert admin.post("markdown/save", ETL, **edit, keep=mine).status_code == 409
    assert stored() == latest


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_browsers_line_endings_change_nothing(api, admin, stored, newline):
    stored(BEFORE.replace("\n", newline))
    assert admin.do("markdown/save", ETL, before=BEFORE, content=BEFORE) == "There was nothing to save."
    admin.do("markdown/save", ETL, before=BEFORE, content=f"{BEFORE}- New.\n")
    assert stored() == f"{BEFORE}- New.\n".replace("\n", newline)
    assert api("admin").get(f"{MEMORY}/history").json()["revisions"][0]["diff"] == "+- New.\n"


def test_a_document_far_past_werkzeugs_form_limit_is_saved(admin, stored):
    content = "".join(f"- Note {number} {'word ' * 400}end\n" for number in range(500))
    admin.do("markdown/save", ETL, before="", content=content)
    assert stored() == content


def test_editing_a_note_does_not_silently_replace_a_correction(api, admin, stored):
    stored("- The owner is team A.\n")
    note = {**ETL, "id": notes(api)[0]["id"]}
    api.task("etl").post(f"{MEMORY}/notes", json={"text": "The owner is team C.", "replaces": note["id"]})
    edit = {"before": "The owner is team A.", "text": "The owner is team B."}
    (theirs,) = choices(admin.post("notes/edit", note, **edit))
    assert stored() == "- The owner is team C.\n"
    admin.do("notes/edit", note, **edit, replace=theirs)
    assert stored() == "- The owner is team B.\n"


def test_an_expiry_is_set_and_removed(api, admin):
    admin.do("notes/add", ETL, text="For now", expires_at="2999-01-02", pinned="on")
    assert "Pinned Expires 2999-01-02 00:00:00 UTC" in admin.read("notes", **ETL)
    admin.do("notes/expire", {**ETL, "id": notes(api)[0]["id"]}, when="never", expires_at="")
    assert notes(api)[0]["expires_at"] is None


def test_notes_page_and_a_page_past_the_end_leads_to_the_last(admin, stored):
    stored("".join(f"- Note {number}.\n" for number in range(60)))
    assert set(re.findall(r"Note (\d+)\.", admin.read("notes", **ETL, page=2))) == set(
        map(str, range(25, 50))
    )
    for page in (9, 999_999_999):
        assert admin.get("notes", **ETL, page=page).headers["Location"].endswith("notes?dag_id=etl&page=3")
    assert "page=3#note-" in admin.post("notes/add", ETL, text="The latest").json()["location"]


def test_the_preview_shows_the_block_a_task_gets_and_what_was_left_out(api, admin, stored):
    stored("".join(f"- Filler number {number}.\n" for number in range(30)) + "- ORA-01555 means rerun.\n")
    given = api.task("etl").post(f"{MEMORY}/load", json={"q": "ORA-01555", "budget": 30}).json()
    shown, _, left_out = admin.do("preview/load", ETL, prompt="ORA-01555", budget=30).partition("Left Out")
    assert " ".join(given["block"].split()) in shown
    assert f"{given['left_out']} left out" in shown
    assert "Filler" in left_out
    assert not [note for note in given["notes"] if note["text"] in left_out]


def test_the_preview_and_the_task_tab_say_why_each_note_was_given(api, admin, stored):
    stored("- Rerun on ORA-01555.\n- Use UTC.\n")
    api.task("etl").post(f"{MEMORY}/load", json={"q": "ORA-01555"}).raise_for_status()
    preview = admin.do("preview/load", ETL, prompt="ORA-01555", budget=100)
    for page in (preview, admin.read("task", **ETL, run_id="run_1", task_id="agent")):
        assert "Rerun on ORA-01555. Matched" in page
        assert "Use UTC. Filler" in page
    preview = admin.do("preview/load", ETL, prompt="ORA-01555", budget=100, no_filler="1")
    assert "Use UTC." in preview.partition("Left Out")[2]


def test_a_long_history_has_a_chart_of_bounded_size(api, admin):
    for number in range(70):
        admin.do("notes/add", ETL, text=f"Note {number}")
    page = admin.page("history", **ETL)
    assert "From 1 to 70 notes" in page
    assert 2 < re.search('class="line" d="([^"]*)', page)[1].count("V") <= 61


def test_one_stale_proposal_does_not_hold_up_the_others(api, admin, stored):
    stored(BEFORE)
    task = api.task("etl")
    stale = {"text": "The owner is team B.", "replaces": "The owner is team A."}
    ids = [
        task.post(f"{MEMORY}/notes", json={**body, "review": True}).json()["id"]
        for body in (stale, {"text": "Fresh."})
    ]
    stored("- Something else.\n")
    assert "Approved 1 proposal. 1 could not be" in admin.do("review/decide", id=ids, decision="approve")
    assert stored() == "- Something else.\n- Fresh.\n"


def test_a_quote_is_shown_as_text_in_review_history_and_the_task_tab_and_follows_a_move(api, admin):
    body = {"text": "Use UTC.", "evidence": {"source": "person", "quote": "<b>Always</b> UTC"}}
    proposal = api.task("etl").post(f"{API}/notes", json=body).json()
    shown = "From a person <b>Always</b> UTC"
    assert shown in admin.read("review")
    assert "DAG 'etl'" in admin.do("review/move", {"id": proposal["id"]}, to_dag_id="etl", to_key="")
    assert shown in admin.read("history", **ETL)
    assert shown in admin.read("task", **ETL, run_id="run_1", task_id="agent")


def test_the_task_tab_shows_each_try_of_one_map_index(api, admin):
    first, other = api.task("etl", map_index=0), api.task("etl", map_index=1)
    first.post(f"{MEMORY}/notes", json={"text": "By the first try."})
    other.post(f"{MEMORY}/notes", params={"key": "b"}, json={"text": "By the other index."})
    api.client_of(first.task.retry()).post(f"{MEMORY}/load", json={})
    page = admin.read("task", **ETL, run_id="run_1", task_id="agent", map_index=0)
    assert re.search("Try 2.*Wrote nothing.*Was given 1 note.*Try 1.*Added a note.*By the first try", page)
    assert "other index" not in page


def test_a_note_links_to_its_task_under_the_base_urls_path(api, admin, configure):
    api.task("etl", run_id="manual__02:00+00", map_index=3).post(f"{MEMORY}/notes", json={"text": "A note."})
    configure("api", base_url="https://example.com/airflow/")
    addresses = re.findall(r'(?:href|src|action)="([^"]*)"', admin.page("notes", **ETL))
    assert "/airflow/dags/etl/runs/manual__02:00+00/tasks/agent/mapped/3/plugin/task-memory" in addresses
    assert all(address.startswith("/airflow/") for address in addresses)


def test_an_edit_of_a_note_that_was_forgotten_meanwhile_can_be_kept(api, admin, stored):
    stored("- The owner is team A.\n")
    note = {**ETL, "id": notes(api)[0]["id"]}
    admin.do("notes/forget", note)
    edit = {"before": "The owner is team A.", "text": "The owner is team B."}
    (theirs,) = choices(admin.post("notes/edit", note, **edit))
    assert stored() == ""
    admin.do("notes/edit", note, **edit, replace=theirs)
    assert stored() == "- The owner is team B.\n"


def test_an_edit_does_not_replace_a_correction_that_came_while_it_was_saved(api, admin, stored, monkeypatch):
    from airflow_agent_memory.service import bulkhead
    from airflow_agent_memory.service.notes import writing as service

    def corrected_first(*arguments, **options):
        with monkeypatch.context() as other_replica:  # In one process, this write would wait its turn.
            other_replica.setattr(bulkhead, "_queue", bulkhead._Queue())
            stored("- The owner is team C.\n")
        return edit(*arguments, **options)

    stored("- The owner is team A.\n")
    edit, note = service.edit, {**ETL, "id": notes(api)[0]["id"]}
    monkeypatch.setattr(service, "edit", corrected_first)
    refusal = admin.post("notes/edit", note, before="The owner is team A.", text="The owner is team B.")
    assert (refusal.status_code, stored()) == (412, "- The owner is team C.\n")


def test_the_preview_reads_memory_as_it_stood(api, admin, stored):
    stored("- The owner is team A.\n")
    then = notes(api)[0]["written_at"]
    stored("- The owner is team B.\n")
    assert "team A" in admin.do("preview/load", ETL, prompt="", budget=100, as_of=then)


def test_history_offers_to_purge_only_notes_that_are_still_gone(api, admin, stored):
    stored(BEFORE)
    admin.do("notes/clear", ETL)
    cleared, saved = (one["id"] for one in api("admin").get(f"{MEMORY}/history").json()["revisions"])
    assert "2 Notes" in admin.read("removed", **ETL, revision=cleared)
    admin.do("history/rollback", {**ETL, "revision": saved})
    assert "Nothing to purge" in admin.read("removed", **ETL, revision=cleared)
