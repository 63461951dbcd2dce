"""The admin view inside the real Airflow UI, in Chromium."""

import re
import threading
import uuid

import pytest
from playwright.sync_api import expect

from tests.harness.model import Call
from tests.ui.visitors import API

HOSTILE = (
    "<script>parent.ran = true</script> <img src=x onerror='parent.ran = true'> "
    "![pixel](/pixel.png) [link](javascript:parent.ran=true) **bold**"
)
SECRET = "postgres://loader:" + "Xk29" + "vQ7pLm41@db.example.com/sales"


@pytest.fixture(scope="module")
def fab_under_a_path(new_airflow):
    with new_airflow(auth="fab", base_path="/airflow") as airflow:
        yield airflow


@pytest.fixture(params=["airflow", "fab_under_a_path"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def name():
    """Tests share their Airflow, so each has a DAG id, key or agent of its own."""
    return f"ui_{uuid.uuid4().hex[:8]}"


def stored(airflow, dag_id, **query):
    return airflow.client().get(f"{API}/dags/{dag_id}", params=query).json()["content"]


def confirm(visitor, verb):
    visitor.frame.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()


def unlabelled_controls(visitor):
    return visitor.frame.locator("input:not([type=hidden]), textarea, button, a, progress").evaluate_all(
        """all => all.filter(one => !(one.ariaLabel || one.labels?.length || one.textContent.trim()))
            .map(one => one.outerHTML)"""
    )


def test_an_admin_keeps_notes_from_the_admin_menu(either, visit, name):
    admin = visit(either)
    admin.page.get_by_role("button", name="Admin").click()
    expect(admin.page.get_by_text("Agent Memory")).to_have_count(1)
    expect(admin.page.get_by_text("Legacy")).to_have_count(0)
    admin.page.get_by_text("Agent Memory").click()
    admin.field("DAG to open").fill(name)
    admin.button("Open").click()
    expect(admin.main).to_contain_text("No notes yet")

    # By keyboard alone, with a refusal on the way.
    admin.button("Add Note").press("Enter")
    admin.page.keyboard.type(SECRET)
    admin.page.keyboard.press("Control+Enter")
    expect(admin.frame.locator(".alert.danger")).to_be_visible()
    expect(admin.field("New note")).to_have_value(SECRET)
    admin.field("New note").fill(HOSTILE)
    admin.page.keyboard.press("Control+Enter")
    expect(admin.frame.locator(".prose strong")).to_have_text("bold")
    expect(admin.frame.locator(".prose")).to_contain_text("<script>parent.ran = true</script>")
    expect(admin.frame.locator(".prose :is(img, a, script)")).to_have_count(0)
    assert admin.page.evaluate("window.ran") is None
    assert unlabelled_controls(admin) == []

    admin.button("Pin").press("Enter")
    expect(admin.button("Unpin")).to_be_focused()
    admin.button("Edit").click()
    admin.field("Text of the note").fill("The owner is team B.")
    admin.button("Save").click()
    expect(admin.toast).to_have_text("Saved the note.")
    admin.button("Clear").click()
    confirm(admin, "Clear")
    expect(admin.main).to_contain_text("No notes yet")
    admin.link("History").click()
    admin.button("Roll Back to Here").first.click()
    admin.button("Roll Back").click()
    expect(admin.toast).to_contain_text("Rolled back")
    assert stored(either, name) == "- The owner is team B.\n"

    # Airflow's address follows the page, so a reload comes back to it.
    expect(admin.page).to_have_url(re.compile(f"history\\?dag_id={name}"))
    admin.page.reload()
    expect(admin.main).to_contain_text("5 Revisions")


def test_an_edit_outlasts_an_expired_login_and_merges_with_what_came_meanwhile(either, visit, name):
    def put(content):
        either.client().put(f"{API}/dags/{name}", json={"content": content}).raise_for_status()

    put("\n- The owner is team A.\n")
    admin = visit(either)
    admin.open("markdown", dag_id=name)
    expect(admin.field("Markdown")).to_have_value("\n- The owner is team A.\n")
    admin.field("Markdown").fill("\n- The owner is team B.\n")
    # Airflow's own page would go to the login first, if one of its calls were refused.
    admin.page.route(re.compile("/(ui|api/v2)/(?!auth/login)"), lambda route: route.abort())
    admin.page.context.clear_cookies()
    admin.button("Save").click()
    admin.link("Sign in again").click()
    put("\n- The owner is team C.\n- Saved meanwhile.\n")
    admin.page.locator("[name=username]").wait_for()
    admin.page.unroute_all()
    admin.sign_in()

    expect(admin.field("Markdown")).to_have_value("\n- The owner is team B.\n")
    admin.button("Save").click()
    expect(admin.frame.locator(".sides pre")).to_have_text(["The owner is team B.", "The owner is team C."])
    admin.button("Keep Mine").click()
    expect(admin.toast).to_contain_text("merged")
    assert stored(either, name).lstrip() == "- The owner is team B.\n- Saved meanwhile.\n"


def test_a_viewer_reads_and_is_offered_no_change(either, visit, name):
    either.client().post(f"{API}/dags/{name}/notes", json={"text": "For everyone."}).raise_for_status()
    viewer = visit(either, "viewer")
    viewer.open_alone("notes", dag_id=name)  # FAB's viewers may not read Plugins, so get no menu entry.
    expect(viewer.main).to_contain_text("For everyone.")
    expect(viewer.frame.get_by_role("button")).to_have_text(["Apply"])  # The filters.
    expect(viewer.frame.locator(".tabs a")).to_have_text(
        ["Memory", "Shared", "Failures", re.compile("Review")]
    )


def test_an_agent_is_made_given_files_and_talked_to_from_two_browsers(either, visit, model, name):
    admin = visit(either)
    admin.open("agents")
    admin.button("Add Agent").click()
    admin.field("Name").fill(name)
    admin.button("Add").click()
    admin.field("SOUL.md").fill("You answer in verse.")
    admin.field("USER.md").fill("Not saved yet.")
    admin.button("Save SOUL.md").click()
    expect(admin.toast).to_have_text("Saved SOUL.md.")
    expect(admin.field("USER.md")).to_have_value("Not saved yet.")

    admin.link("Workspace").click()
    admin.button("Upload").click()
    admin.field("Files").set_input_files(
        {"name": "a.html", "mimeType": "text/html", "buffer": HOSTILE.encode()}
    )
    confirm(admin, "Upload")
    with admin.page.expect_download() as download:
        admin.link("Download a.html").click()
    assert download.value.path().read_text() == HOSTILE
    assert unlabelled_controls(admin) == []

    seen = threading.Event()

    def pieces():
        yield "First half. "
        seen.wait(120)
        yield HOSTILE

    script = model.script(Call("remember", text="Refunds arrive late."), lambda request: pieces())
    admin.link("Conversations").click()
    admin.field("Name").fill("About refunds?")
    admin.field("DAG").fill(name)
    admin.field("Message").fill(script.prompt)
    expect(admin.page).to_have_url(re.compile("chat"))
    admin.page.reload()  # The draft comes back with its name and DAG.
    expect(admin.field("DAG")).to_have_value(name)
    admin.field("Message").focus()
    admin.page.keyboard.press("Enter")
    log = admin.frame.get_by_role("log")
    expect(log).to_contain_text(re.compile("Called remember.*First half.", re.DOTALL))
    elsewhere = visit(either)
    elsewhere.open("chat", agent=name, session="About refunds?")
    expect(elsewhere.main).to_contain_text("The reply is not finished.")
    seen.set()

    for visitor in (admin, elsewhere):
        expect(visitor.frame.locator(".assistant .prose strong")).to_have_text("bold")
        expect(visitor.frame.get_by_role("log")).to_contain_text("Called remember")
        assert visitor.page.evaluate("window.ran") is None
    assert "You answer in verse." in script.requests[0].prompt
    assert stored(either, name) == "- Refunds arrive late.\n"

    admin.button("Delete this conversation").click()
    confirm(admin, "Delete")
    expect(admin.toast).to_have_text("Deleted the conversation.")
    assert either.client().get(f"{API}/agents/{name}/sessions").json()["sessions"] == []


def test_the_tabs_of_a_dag_and_of_its_tasks(airflow, visit, model, name):
    saves = [Call("remember", text="They pay in euros."), Call("remember", text=name, scope="global")]
    script = model.script(saves, "Done.")
    run = airflow.run("customer_replies", {"tickets": [{"customer": name, "text": script.prompt}]})
    admin = visit(airflow)
    admin.go("/dags/customer_replies")
    admin.page.locator("a[href$='/plugin/memory']").click()
    expect(admin.link("Markdown")).to_be_visible()
    expect(admin.frame.locator(".tabs")).to_be_hidden()

    backgrounds = set()
    for theme in ("dark", "light"):
        admin.page.emulate_media(color_scheme=theme)
        expect(admin.page.locator("html")).to_have_class(theme)
        colour = admin.page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        expect(admin.frame).to_have_css("background-color", colour)
        backgrounds.add(colour)
    assert len(backgrounds) == 2

    admin.frame.locator("summary").click()
    admin.link("All partitions…").click()
    admin.field("Search keys").fill(name)
    admin.page.keyboard.press("Enter")
    expect(admin.main).to_contain_text("1 Partition")
    admin.link(name).click()
    admin.link("customer_replies.draft_reply[0]").click()
    expect(admin.page).to_have_url(re.compile("/tasks/draft_reply/mapped/0/plugin/task-memory"))
    expect(admin.main).to_contain_text(re.compile("They pay in euros.*Pending", re.DOTALL))
    admin.button("Undo Run").click()
    confirm(admin, "Undo Run")
    expect(admin.main).to_contain_text(re.compile(r"Reverted 1 change.\s+Withdrew 1 proposal."))
    assert stored(airflow, "customer_replies", key=name) == ""

    admin.go(f"{run.path.removeprefix('/api/v2').replace('dagRuns', 'runs')}/tasks/open_tickets")
    admin.page.locator("a[href$='/plugin/task-memory']").click()
    expect(admin.main).to_contain_text("This task has not used memory")


def test_proposals_are_edited_rejected_and_approved_together(either, visit, name):
    for text in ("Purged.", "One.", "Two.", "Three.", "Four."):
        either.client().post(f"{API}/dags/{name}/notes", json={"text": text, "review": True})
    admin = visit(either)
    admin.open("review", dag_id=name)
    admin.button("Purge").first.click()
    confirm(admin, "Purge")
    expect(admin.main).to_contain_text("4 Proposals")
    expect(admin.main).to_be_focused()
    admin.button("Edit").first.click()
    admin.field("Text to approve").fill("One, reworded.")
    admin.button("Approve as Edited").click()
    expect(admin.main).to_contain_text("3 Proposals")
    admin.button("Reject").first.click()
    expect(admin.toast).to_have_text("Rejected 1 proposal.")
    assert unlabelled_controls(admin) == []
    admin.field("Select all").check()
    admin.page.keyboard.press("Enter")  # It must not press "Reject Selected".
    admin.button("Approve Selected").click()
    expect(admin.main).to_contain_text("Nothing waits for review")
    assert stored(either, name) == "- One, reworded.\n- Three.\n- Four.\n"

    admin.link("Preview").click()
    expect(admin.frame.locator("pre")).to_contain_text("One, reworded.")


def test_notes_are_expired_forgotten_and_purged(airflow, visit, name):
    memory = f"{API}/dags/{name}"
    airflow.client().put(memory, json={"content": "- One.\n- Two.\n- Three.\n"}).raise_for_status()
    admin = visit(airflow)
    admin.open("notes", dag_id=name)
    admin.button("Set expiry").last.click()
    confirm(admin, "Expire Now")
    expect(admin.main).to_contain_text("Expired")
    for verb, left in (("Purge", "2 Notes"), ("Forget", "1 Note")):
        admin.button("Forget or purge").first.click()
        confirm(admin, verb)
        expect(admin.main).to_contain_text(left)
    history = airflow.client().get(f"{memory}/history").text
    assert ("One." in history, "Two." in history) == (False, True)

    admin.link("History").click()
    admin.link("Purge…").click()
    admin.button("Purge").click()
    confirm(admin, "Purge")
    expect(admin.main).to_contain_text("Nothing to purge here")
    assert "Two." not in airflow.client().get(f"{memory}/history").text
