"""Review, history and notes in Chromium: a page never says or shows what is not so."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.api.memory import B, forget, notes, ok, put, remember, texts
from tests.harness.model import Call
from tests.ui.visitors import Visitor

LONG = "a_name_with_no_place_to_break_" * 3

# What sticks out at the side, unless it is in a box that scrolls or clips.
OVERFLOWING = """() => {
    const width = document.documentElement.clientWidth;
    const isHeld = (one) =>
        one && (getComputedStyle(one).overflowX !== "visible" || isHeld(one.parentElement));
    return [...document.querySelectorAll("body *")]
        .filter((one) => one.checkVisibility() && !isHeld(one.parentElement))
        .filter((one) => one.getBoundingClientRect().right > width + 1
            || one.getBoundingClientRect().left < -1)
        .map((one) => one.outerHTML.slice(0, 100));
}"""


@pytest.fixture(scope="module")
def signed_in(airflow, browser):
    """One login for all these tests, since Airflow's own page is slow to load."""
    visitor = Visitor(browser, airflow, "admin")
    yield visitor
    visitor.page.context.close()


@pytest.fixture
def user(signed_in):
    yield signed_in
    signed_in.page.evaluate("sessionStorage.clear(); localStorage.removeItem('timezone')")
    signed_in.page.set_viewport_size({"width": 1440, "height": 900})
    faults, signed_in.faults = signed_in.faults, []
    assert faults == []


@pytest.fixture
def client(airflow):
    return airflow.client()


@pytest.fixture
def name():
    return f"ui_{uuid.uuid4().hex[:8]}"


@pytest.fixture
def dag(name):
    return f"{B}/dags/{name}"


def confirm(user, verb):
    user.frame.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()


def reword(user, text):
    user.button("Edit").first.click()
    user.field("Text to approve").fill(text)


def test_a_rewording_is_what_goes_live_whichever_button_approves_it(user, client, name, dag):
    for text in ("One.", "Two.", "Three."):
        remember(client, text, dag, review=True)
    user.open_alone("review", dag_id=name)
    reword(user, "First.")
    user.button("Approve").first.click()
    expect(user.toast).to_have_text("Approved 1 proposal, 1 in your wording.")
    reword(user, "Second.")
    user.field("Select all").check()
    user.button("Approve Selected").click()
    expect(user.toast).to_have_text("Approved 2 proposals, 1 in your wording.")
    assert texts(client, dag) == ["First.", "Second.", "Three."]


def test_a_colleagues_change_is_shown_before_a_rewording_replaces_it(user, client, name, dag):
    remember(client, "Owner: Ann", dag)
    remember(client, "Owner: Bo", dag, replaces="Owner: Ann", review=True)
    user.open_alone("review", dag_id=name)
    reword(user, "Owner: Bob")
    remember(client, "Owner: Cy", dag, replaces="Owner: Ann")
    user.button("Approve as Edited").click()
    expect(user.main).to_contain_text(re.compile("It now reads:.*Owner: Cy.*nothing was approved", re.DOTALL))
    expect(user.field("Text to approve")).to_have_value("Owner: Bob")
    assert texts(client, dag) == ["Owner: Cy"]
    user.button("Approve as Edited").click()
    expect(user.toast).to_have_text("Approved, in your wording.")
    assert texts(client, dag) == ["Owner: Bob"]


def test_after_a_partial_success_or_a_refusal_the_page_is_true_and_keeps_what_was_typed(
    user, client, name, dag
):
    remember(client, "Old.", dag)
    stale = remember(client, "New.", dag, replaces="Old.", review=True)["id"]
    remember(client, "Fresh.", dag, review=True)
    user.open_alone("review", dag_id=name)
    user.field("Select all").check()
    fresh = user.frame.locator("article", has_text="Fresh.")
    fresh.get_by_role("button", name="Edit", exact=True).click()
    fresh.get_by_label("Text to approve").fill("Fresher.")
    forget(client, "Old.", dag)
    user.button("Approve Selected").click()
    expect(user.frame.locator("#many .alert")).to_contain_text(
        "Approved 1 proposal, 1 in your wording. 1 could not be"
    )
    expect(user.frame.locator("article")).to_have_count(1)
    expect(user.field("Text to approve")).to_have_count(0)  # The approved wording is no longer a draft.
    expect(user.field("Select: New.")).to_be_checked()

    reword(user, "My own words.")
    ok(client.post(f"{B}/proposals/{stale}/reject"))
    user.button("Approve as Edited").click()
    expect(user.main).to_contain_text(re.compile("already rejected.*Nothing waits for review", re.DOTALL))
    expect(user.field("Text to approve")).to_have_value("My own words.")


def test_select_all_covers_only_the_partition_and_a_rejection_keeps_its_reason(user, client, name, dag):
    for key in ("acme", "globex"):
        remember(client, f"For {key}.", dag, key=key, review=True)
    user.open_alone("review", dag_id=name, key="acme")
    user.field("Select all").check()
    user.button("Approve Selected").click()
    expect(user.toast).to_have_text("Approved 1 proposal.")
    assert texts(client, dag, key="globex") == []

    user.open_alone("review", dag_id=name)
    user.button("Give a Reason").click()
    user.field("Reason").fill("They left us.")
    confirm(user, "Reject")
    expect(user.toast).to_have_text("Rejected 1 proposal.")
    user.link("Rejected").click()
    expect(user.main).to_contain_text("They left us.")
    user.button("Reopen").click()
    expect(user.main).to_contain_text("Nothing was rejected")


def test_a_search_covers_partitions_and_one_click_takes_back_their_clear(user, client, name, dag):
    keys = [f"customer {number}" for number in range(13)]
    for key in keys:
        put(client, "".join(f"- Invoice {number}.\n" for number in range(8)), dag, key=key)
    user.open_alone("notes", dag_id=name)
    user.frame.get_by_role("searchbox").fill("invoice")
    user.page.keyboard.press("Enter")
    expect(user.main).to_contain_text("More notes match")
    user.link("Notes").click()
    user.button("Clear").click()
    confirm(user, "Clear")
    expect(user.main).to_contain_text("No notes yet")
    user.link("History").click()
    user.button("Undo Clear").click()
    expect(user.toast).to_have_text("Brought back 104 notes, and with them 13 partitions.")
    expect(user.button("Undo Clear")).to_have_count(0)
    assert [len(texts(client, dag, key=key)) for key in keys] == [8] * 13


def test_an_undo_shows_in_history_after_escape_and_on_the_task_tab(airflow, user, client, model, name):
    saves = [Call("remember", text=text) for text in ("They pay in euros.", "They close at five.")]
    script = model.script([*saves, Call("remember", text=name, scope="global")], "Done.")
    run = airflow.run("customer_replies", {"tickets": [{"customer": name, "text": script.prompt}]})
    dag, where = f"{B}/dags/customer_replies", {"dag_id": "customer_replies", "key": name}
    remember(client, "They close at five.", dag, key=name)
    user.open_alone("history", **where)
    user.button("Undo Run").first.click()
    confirm(user, "Undo Run")
    expect(user.main).to_contain_text("Reverted 1 change.")
    with user.page.expect_navigation():
        user.page.keyboard.press("Escape")
    expect(user.main).to_contain_text(re.compile("Undid a run.*Undone by admin", re.DOTALL))
    assert texts(client, dag, key=name) == ["They close at five."]
    user.open_alone("task", dag_id="customer_replies", run_id=run.run_id, task_id="draft_reply", map_index=0)
    expect(user.main).to_contain_text(re.compile("Undone by admin.*Withdrawn", re.DOTALL))


def test_a_time_is_typed_and_shown_in_one_zone_and_also_set_on_an_existing_note(user, client, name, dag):
    remember(client, "For now.", dag)
    user.open_alone("notes", dag_id=name)
    user.page.evaluate("localStorage.setItem('timezone', JSON.stringify('Pacific/Auckland'))")
    user.button("Add Note").click()
    user.field("New note").fill("For now.")
    user.field("Pinned").first.check()
    user.field("Expires on").fill("2090-01-02")
    user.button("Add").click()
    expect(user.toast).to_contain_text("It is now pinned, and expires")
    expect(user.main).to_contain_text("Expires 2090-01-02 00:00:00")
    assert notes(client, dag)[0]["expires_at"] == "2090-01-01T11:00:00Z"

    written = user.frame.locator(".rows time").nth(1).inner_text()[:16].replace(" ", "T")
    user.link("History").click()
    expect(user.frame.locator(".diff time").first).to_have_text("2090-01-02 00:00:00")
    user.link("Preview").click()
    expect(user.frame.locator(".feedback")).to_contain_text("For now.")
    user.field("As of").fill(written)  # The start of that minute. Read as UTC, it would be hours later.
    user.button("Preview").click()
    expect(user.frame.locator(".feedback")).not_to_contain_text("For now.")


def test_a_mistyped_dag_id_or_key_gets_a_warning_and_a_suggestion(user, client, name):
    remember(client, f"Only for {name}.", f"{B}/dags/customer_replies", review=True)
    user.open_alone("")
    user.field("DAG to open").fill("customer_replys ")
    user.button("Open").click()
    user.frame.locator(".alert").get_by_role("link", name="customer_replies").click()
    user.frame.locator(".segments").get_by_role("link", name=re.compile("Review")).click()
    user.frame.locator("article", has_text=name).get_by_role("button", name="Move", exact=True).click()
    dialog = user.frame.get_by_role("dialog")
    dialog.locator("[name=to_dag_id]").fill("customer_replys")
    dialog.locator("[name=to_key]").fill(f"{name} ")
    for cure in ("Use customer_replies", "Remove the Space"):
        confirm(user, "Move and Approve")
        confirm(user, cure)
    confirm(user, "Move and Approve")
    expect(user.toast).to_contain_text(f"key '{name}'.")


def test_half_of_an_upload_is_listed_beside_its_refusal(user, client, name):
    client.put(f"{B}/agents/{name}/files/old.md", content="Old.").raise_for_status()
    user.open_alone("files", agent=name)
    user.button("Upload").click()
    user.field("Files").set_input_files(
        [{"name": one, "mimeType": "text/plain", "buffer": b"New."} for one in ("new.md", "old.md")]
    )
    confirm(user, "Upload")
    expect(user.frame.get_by_role("dialog")).to_contain_text("Uploaded 1 of 2 files. old.md was refused")
    expect(user.frame.locator("tbody a.strong")).to_have_text(["new.md", "old.md"])


def test_an_edit_of_a_file_keeps_the_line_that_was_appended_meanwhile(user, client, name):
    file = f"{B}/agents/{name}/files/TASKS.md"
    client.put(file, content="One\nTwo\n").raise_for_status()
    user.open_alone("file", agent=name, path="TASKS.md")
    user.button("Edit").click()
    user.field("Content").fill("First\nTwo\n")
    client.put(file, content="One\nTwo\nThree\n").raise_for_status()
    user.button("Save").click()
    expect(user.toast).to_contain_text("merged with what was changed meanwhile")
    assert client.get(file).text == "First\nTwo\nThree\n"


def test_the_result_of_sql_is_in_view_with_its_returned_rows_and_whole_cells(user, client, name):
    columns = ", ".join(f"'value number {n}' AS c{n}" for n in range(30))
    rows = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 60)"
    create = f"CREATE TABLE t AS {rows} SELECT {columns} FROM n"
    ok(client.put(f"{B}/agents/{name}", json={"admitted_dags": None}))
    ok(client.post(f"{B}/agents/{name}/sql", json={"database": "wide", "sql": create}))
    user.open_alone("file", agent=name, path="databases/wide.db")
    assert user.field("Rows").locator("td").first.bounding_box()["width"] > 90
    user.field("SQL").fill(f"INSERT INTO t (c0) VALUES ('{LONG * 3} The end.') RETURNING c0")
    user.button("Run SQL").click()
    expect(user.main).to_contain_text("61 rows")
    cell = user.field("Result").locator("td")
    expect(cell).to_be_in_viewport(ratio=1)
    assert "The end." not in cell.inner_text()
    cell.locator("summary").click()
    assert "The end." in cell.inner_text()


def test_a_finding_is_merged_and_a_name_is_listed_before_it_is_erased(user, client, name, dag):
    person = f"Zq{name[3:]}"
    put(client, f"- {person}'s feed is at 02:00.\n- {person}'s feed is at 05:30.\n", dag)
    user.open_alone("health", dag_id=name)
    user.button("Merge").click()
    user.field("The one note that replaces these").fill(f"{person}'s feed is at 06:00.")
    user.button("Replace Them with This").click()
    expect(user.main).to_contain_text("No findings")

    user.open_alone("erase")
    user.field("Text or key").fill(person)
    user.button("Find Places").click()
    user.field("This cannot be undone").check()
    assert texts(client, dag) == [f"{person}'s feed is at 06:00."]
    user.button("Erase from 3 Places").click()
    expect(user.main).to_contain_text("Erased from 3 places.")
    assert texts(client, dag) == ["[erased]'s feed is at 06:00."]


def test_no_page_runs_off_the_side_of_a_phone(user, client, routes, name):
    dag_id, agent = name + LONG, f"{B}/agents/{name}"
    dag = f"{B}/dags/{dag_id}"
    for key in (None, LONG):
        remember(client, f"{LONG}\n\n| {LONG} | b |\n|---|---|\n| 1 | 2 |", dag, key=key)
        remember(client, "Pinned.", dag, key=key, pinned=True, expires_at="2090-01-01")
        remember(client, LONG, dag, key=key, replaces="Pinned.", review=True)
    client.put(f"{agent}/files/{LONG}.md", content=LONG).raise_for_status()
    revision = ok(client.get(f"{dag}/history"))["revisions"][0]["id"]
    names = {"dag_id": dag_id, "revision": revision, "agent": name, "path": f"{LONG}.md"}
    names["id"] = notes(client, dag)[0]["id"]

    user.page.set_viewport_size({"width": 360, "height": 740})
    overflowing = {}
    for path in (path for method, path in routes if method == "GET" and "download" not in path):
        for query in ({}, {"key": LONG, "q": "pinned"}):
            user.open_alone(path, **names, **query)
            user.page.evaluate("document.querySelectorAll('.menu').forEach((one) => (one.open = true))")
            user.page.evaluate(
                "document.querySelectorAll('form[hidden]').forEach((one) => (one.hidden = false))"
            )
            user.page.evaluate("document.querySelector('dialog')?.showModal()")
            overflowing[path, bool(query)] = user.page.evaluate(OVERFLOWING)[:3]
    # Pages about something that is not there answer 404, and that page has to fit too.
    user.faults.clear()
    assert {page: found for page, found in overflowing.items() if found} == {}
