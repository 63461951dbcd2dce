"""Review: what a person sees is what gets decided, and nothing that they typed is dropped."""

import re

import pytest

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Task
from airflow_agent_memory.service.notes.planning import Draft
from tests.api.memory import B, forget, notes, pending, put, remember, texts
from tests.harness.api import create_dag
from tests.harness.proposals import propose_changes
from tests.ui.visitors import words

DAG = {"dag_id": "etl"}


@pytest.fixture
def admin(api):
    create_dag("etl")
    return api("admin")


@pytest.fixture
def reviewer(ui, admin):
    return ui("admin")


def propose(admin, text, **options):
    return remember(admin, text, review=True, **options)["id"]


def seen(page):
    """The hidden fields by which a form says what its page showed."""
    return dict(re.findall(r'name="(seen-\w+)" value="(\w+)"', page))


def test_each_selected_proposal_is_approved_in_its_own_wording(admin, reviewer):
    one, two = propose(admin, "One."), propose(admin, "Two.")
    told = reviewer.do("review/decide", id=[one, two], decision="approve", **{f"text-{two}": "Second."})
    assert (told, texts(admin)) == ("Approved 2 proposals, 1 in your wording.", ["One.", "Second."])


def test_a_moved_proposal_keeps_its_rewording(admin, reviewer):
    one = propose(admin, "One.")
    reviewer.do("review/move", {"id": one}, to_dag_id="etl", to_key="acme", **{f"text-{one}": "First."})
    assert texts(admin, key="acme") == ["First."]


def test_an_emptied_rewording_does_not_approve_the_original(admin, reviewer):
    one = propose(admin, "One.")
    refusal = reviewer.post("review/decide", id=one, decision="approve", **{f"text-{one}": ""})
    assert (refusal.status_code, texts(admin)) == (400, [])


@pytest.mark.parametrize(
    ("meanwhile", "shown"), [(["Owner: Cy"], "It now reads: Owner: Cy"), ([], "This note was forgotten")]
)
def test_a_rewording_replaces_a_colleagues_change_only_once_it_was_shown(admin, reviewer, meanwhile, shown):
    remember(admin, "Owner: Ann")
    proposal = propose(admin, "Owner: Bo", replaces="Owner: Ann")
    before = seen(reviewer.page("review"))
    remember(admin, meanwhile[0], replaces="Owner: Ann") if meanwhile else forget(admin, "Owner: Ann")
    for refusal in (
        reviewer.post("review/edit", {"id": proposal}, text="Owner: Bob", **before),
        reviewer.post(
            "review/decide", id=proposal, decision="approve", **before, **{f"text-{proposal}": "Bob"}
        ),
    ):
        assert (refusal.status_code, texts(admin)) == (409, meanwhile)
    page = reviewer.page("review")
    assert shown in words(page)
    reviewer.do("review/edit", {"id": proposal}, text="Owner: Bob", **seen(page))
    assert texts(admin) == ["Owner: Bob"]


def test_a_file_proposal_that_was_renewed_against_a_colleagues_change_is_shown_again_first(
    api, admin, reviewer
):
    soul, task = f"{B}/agents/scout/files/SOUL.md", api.task("etl")
    admin.put(soul, content="Be brief.").raise_for_status()
    task.put(soul, content="Be kind.").raise_for_status()
    before, proposal = seen(reviewer.page("review")), pending(admin)[0]["id"]
    admin.put(soul, content="Be exact.").raise_for_status()
    task.put(soul, content="Be kind.").raise_for_status()
    assert reviewer.post("review/decide", id=proposal, decision="approve", **before).status_code == 409
    reviewer.do("review/decide", id=proposal, decision="approve", **seen(reviewer.page("review")))
    assert admin.get(soul).text == "Be kind."


def test_a_partition_lists_and_counts_only_its_own_proposals(admin, reviewer):
    for key in (None, "acme", "globex"):
        propose(admin, f"For {key}.", key=key)
    page = reviewer.read("review", **DAG, key="acme")
    assert re.findall(r"For (\w+)\.", page) == ["acme", "acme"]  # The change, and its editor.
    assert "Health Review 1 " in page
    assert "1 Proposal in this partition" in page
    assert re.search("Partition All .* 3 Proposals", reviewer.read("review", **DAG))


def test_a_rejection_shows_its_reason_and_is_taken_back_with_one_click(admin, reviewer):
    one = propose(admin, "One.")
    assert reviewer.post("review/decide", id=one, decision="approve", reason="Untrue").status_code == 400
    reviewer.do("review/decide", id=one, decision="reject", reason="<b>Untrue</b>")
    assert "Reason <b>Untrue</b>" in reviewer.read("review", status="rejected")
    reviewer.do("review/reopen", {"id": one})
    assert [(one["text"], one["reason"]) for one in pending(admin)] == [("One.", None)]
    assert reviewer.post("review/reopen", {"id": one}).status_code == 409


def test_a_purged_rejection_is_neither_listed_nor_reopened(admin, reviewer):
    one = propose(admin, "One.")
    reviewer.do("notes/purge", {**DAG, "id": one})
    assert "Nothing was rejected" in reviewer.read("review", status="rejected")
    assert reviewer.post("review/reopen", {"id": one}).status_code == 409


@pytest.mark.parametrize(
    "changes", [[("A", "At 2."), ("B", None)], [("A", None), ("B", None), (None, "At 2.")]]
)
def test_a_merge_is_one_proposal_with_its_sources(admin, reviewer, changes):
    put(admin, "- The feed comes at 2.\n- Feed: 02:00.\n")
    ids = dict(zip("AB", (note["id"] for note in notes(admin)), strict=True))
    task = Task("ti", Author(dag_id="etl", run_id="r", task_id="tidy", try_number=1), counts_writes=False)
    propose_changes(task, Scope("etl"), [(ids.get(note), text and Draft(text)) for note, text in changes])
    assert re.search(
        r"1 Proposal .* Merge 2 notes in .* These notes go The feed comes at 2\. admin "
        r".* Feed: 02:00\. admin .* This one takes their place At 2\.",
        reviewer.read("review"),
    )


@pytest.mark.parametrize(
    ("target", "warning"),
    [
        ({"to_dag_id": "ETL", "to_key": ""}, "No DAG has the id 'ETL'. Did you mean 'etl'?"),
        ({"to_dag_id": "etl", "to_key": "acme "}, "is not the key “acme”"),
    ],
)
def test_a_proposal_moves_to_a_doubtful_name_only_after_a_warning(admin, reviewer, target, warning):
    proposal = {"id": propose(admin, "One.", scope=B)}
    asked = reviewer.post("review/move", proposal, **target, anyway="an earlier name")
    assert (asked.status_code, len(pending(admin))) == (409, 1)
    assert warning in words(asked.json()["html"])
    anyway = re.search('name="anyway" value="([^"]*)"', asked.json()["html"])[1]
    reviewer.do("review/move", proposal, **target, anyway=anyway)
    assert pending(admin) == []


def test_the_task_tab_and_history_show_what_an_undo_took_back(api, admin, reviewer):
    task = api.task("etl")
    for text in ("Goes.", "Stays."):
        remember(task, text)
    remember(task, "Waits.", review=True)
    admin.put(f"{B}/agents/scout/files/a.md", content="x").raise_for_status()
    task.put(f"{B}/agents/scout/files/log.md", content="x").raise_for_status()
    remember(admin, "Stays.")
    assert "also added by hand: Stays." in reviewer.do("task/undo", {**DAG, "run_id": "run_1"})
    tab = reviewer.read("task", **DAG, run_id="run_1", task_id="agent")
    assert re.search(r"Undone by admin .* Goes\. Added a note (?:(?!Undone).)* Stays\.", tab)
    assert "log.md Undone by admin" in tab
    assert re.search(r"Withdrawn .*Waits\.", tab)
    assert reviewer.read("history", **DAG).count("Undone by admin") == 1


def test_the_overviews_link_for_global_memory_lists_only_its_proposals(admin, reviewer):
    remember(admin, "For all.", B, review=True)
    propose(admin, "For the DAG.")
    assert "review?only=global" in reviewer.page("")
    assert "1 Proposal for global memory" in reviewer.read("review", only="global")
    assert "2 Proposals in all memories" in reviewer.read("review")
