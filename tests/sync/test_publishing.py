from pathlib import Path

import pytest

from tests.sync.repositories import (
    ETL,
    GLOBAL,
    ORDERS,
    OWNER,
    REFUNDS,
    STOCK,
    TEAM_B,
    TEAM_C,
    B,
    Reviewer,
    lose_the_clone,
)

REVIEW = "memory-review"


@pytest.fixture
def in_review(memory, reviewer, configure):
    """Main has one note, and two more wait on the review branch."""
    configure(git_review_branch=REVIEW)
    reviewer.push({ETL: ORDERS})
    memory.sync("pull")
    memory.put(ORDERS + OWNER + REFUNDS)
    assert memory.outcomes("publish") == {ETL: "published"}


def test_publish_touches_only_memory_and_leaves_out_proposals(memory, reviewer, configure):
    configure(git_path="/team/agents/")
    reviewer.push(
        {"team/agents/memory/README.md": "Ours\r\n", "link": Path("dags"), ".gitattributes": "*.md eol=crlf"}
    )
    before = reviewer.tip()
    memory.put(ORDERS, key="acme/eu")
    assert memory.api.task("etl").post(f"{B}/notes", json={"text": STOCK}).is_success

    result = memory.sync("publish")

    path = "team/agents/memory/dags/etl/keys/acme%2Feu/MEMORY.md"
    reviewer.switch()
    assert reviewer.git("diff", "--name-status", before, result["commit"]) == f"A\t{path}\n"
    assert reviewer.read(path) == ORDERS
    assert memory.outcomes("publish") == {}


def test_an_empty_remote_gets_its_first_commit(memory, configure, tmp_path):
    reviewer = Reviewer(tmp_path)
    configure(git_url=reviewer.origin)
    assert memory.outcomes("pull") == {}
    memory.put(ORDERS)
    memory.put(STOCK, dag_id=None)

    assert memory.outcomes("publish", ETL) == {ETL: "published"}

    assert reviewer.files() == [ETL]
    assert memory.statuses() == {ETL: "synced", GLOBAL: "untracked"}


def test_awkward_names_survive_a_round_trip_through_a_checkout(memory, reviewer, database):
    keys = ["..", ".git", "MEMORY.md", "a/b", "Acme", "acme", "NUL", "é" * 250, "50% off "]
    for key in keys:
        memory.put(f"- About {key[:20]}.\n", key=key)
    for dag_id in ("etl_a", "ETL_A", ".git", "x" * 250):
        memory.put(f"- About {dag_id}.\n", dag_id)
    memory.sync("publish")
    reviewer.push({})
    paths = [path for path in reviewer.files() if path.startswith("memory")]
    assert len({path.casefold() for path in paths}) == len(keys) + 4
    assert "memory/dags/etl_a/MEMORY.md" in paths

    database.reset()
    memory.sync("pull")

    assert [memory.get(key=key) for key in keys] == [f"- About {key[:20]}.\n" for key in keys]
    assert memory.get("ETL_A") == "- About ETL_A.\n"
    assert memory.statuses() == dict.fromkeys(paths, "synced")


def test_the_message_names_changes_and_origins_and_keeps_text_as_text(memory, reviewer):
    memory.put(OWNER + ORDERS)
    memory.sync("publish")
    memory.put(TEAM_B)
    memory.remember("$(date) fixes #12 [skip ci] @ops\n\nCo-authored-by: x\x1b[2J", run_id="monday")
    memory.sync("publish")

    subject, body, trailers = reviewer.message().strip().split("\n\n")
    assert subject == f"Update {ETL}"
    assert f'From admin:\n    edited "{TEAM_B[2:-1]}"\n    removed note ' in body
    assert "From etl.agent (monday, try 1):" in body
    assert 'added "$(date) fixes # 12 [ skip ci] @ ops Co-authored-by: x [2J"' in body
    assert "Orders" not in body
    assert trailers.startswith("Published-by: admin\nAgent-Memory-Publish: ")


def test_publishing_again_builds_on_the_review_branch_and_its_edits(in_review, memory, reviewer):
    assert [(file["status"], file["in_review"]) for file in memory.status()["files"]] == [("modified", True)]
    assert memory.outcomes("publish") == {}
    reviewer.push({ETL: ORDERS + TEAM_B + REFUNDS, "docs.md": "On the branch"}, REVIEW)
    edited = reviewer.tip(REVIEW)
    reviewer.push({ETL: f"# ETL\n\n{ORDERS}", "dags/etl.py": "# Changed on main\n"})
    main = reviewer.tip()
    memory.remember(STOCK)
    lose_the_clone()

    memory.sync("publish")

    assert reviewer.read(ETL, REVIEW) == f"# ETL\n\n{ORDERS}{TEAM_B}{REFUNDS}{STOCK}"
    assert memory.get() == f"# ETL\n\n{ORDERS}{OWNER}{REFUNDS}{STOCK}"
    assert reviewer.tip() == main
    assert [reviewer.tip(f"{REVIEW}^{parent}") for parent in (1, 2)] == [edited, main]
    reviewer.merge(REVIEW)
    assert (reviewer.read("docs.md"), reviewer.read("dags/etl.py")) == (
        "On the branch",
        "# Changed on main\n",
    )
    memory.sync("pull")
    assert memory.get() == reviewer.read(ETL)
    assert memory.statuses() == {ETL: "synced"}


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("how", ["merge", "squash", "squash with a new message"])
def test_a_merged_pull_request_is_recognised(in_review, memory, reviewer, how, is_deleted):
    reviewer.push({ETL: ORDERS + TEAM_B}, REVIEW)
    memory.remember(STOCK)
    reviewer.merge(REVIEW, how)
    if is_deleted:
        reviewer.delete(REVIEW)
    lose_the_clone()

    memory.sync("pull")

    assert memory.get() == ORDERS + TEAM_B + STOCK
    reviewer.push({ETL: TEAM_B})
    memory.sync("publish")
    reviewer.merge(REVIEW)
    assert memory.outcomes("pull") == {}
    assert memory.get() == reviewer.read(ETL) == TEAM_B + STOCK
    assert memory.statuses() == {ETL: "synced"}


def test_a_commit_added_to_the_review_branch_after_its_merge_is_kept(in_review, memory, reviewer):
    reviewer.merge(REVIEW)
    reviewer.push({ETL: ORDERS + TEAM_B + REFUNDS, "docs.md": "On the branch"}, REVIEW)
    memory.remember(STOCK)

    memory.sync("publish")

    assert reviewer.read(ETL, REVIEW) == ORDERS + TEAM_B + REFUNDS + STOCK
    assert "docs.md" in reviewer.files(REVIEW)


def test_a_note_purged_during_review_is_not_brought_back_by_the_merge(in_review, memory, reviewer):
    memory.forget(OWNER, purge=True)
    reviewer.push({ETL: ORDERS + OWNER + REFUNDS + STOCK}, REVIEW)
    reviewer.merge(REVIEW, "squash with a new message")
    reviewer.delete(REVIEW)
    lose_the_clone()

    memory.sync("pull")

    assert memory.get() == ORDERS + REFUNDS + STOCK


def test_merging_only_an_earlier_publish_loses_and_revives_nothing(in_review, memory, reviewer):
    reviewer.git("fetch", "origin", f"{REVIEW}:earlier")
    reviewer.git("push", "origin", "earlier")
    memory.put(ORDERS + REFUNDS + STOCK)
    memory.sync("publish")
    reviewer.merge("earlier")
    reviewer.delete(REVIEW)

    memory.sync("pull")

    assert memory.get() == ORDERS + REFUNDS + STOCK


def test_a_note_forgotten_after_main_added_it_stays_out_when_the_request_is_merged(
    in_review, memory, reviewer
):
    reviewer.push({ETL: STOCK + ORDERS})
    memory.sync("pull")
    memory.forget(STOCK)
    reviewer.merge(REVIEW)

    memory.sync("pull")

    assert memory.get() == ORDERS + OWNER + REFUNDS


def test_a_closed_pull_request_changes_nothing_and_can_be_offered_again(in_review, memory, reviewer):
    reviewer.push({ETL: STOCK + ORDERS})
    reviewer.delete(REVIEW)

    assert "without a merge" in memory.sync("pull")["message"]

    assert memory.get() == STOCK + ORDERS + OWNER + REFUNDS
    assert not memory.status()["files"][0]["in_review"]
    memory.sync("publish")
    assert reviewer.tip(f"{REVIEW}^") == reviewer.tip()
    assert reviewer.read(ETL, REVIEW) == memory.get()


def test_an_edit_of_a_similar_note_is_not_taken_for_a_squash(memory, reviewer, configure):
    configure(git_review_branch=REVIEW)
    reviewer.push({ETL: OWNER})
    memory.sync("pull")
    backup = OWNER.replace("owner", "backup")
    memory.remember(backup)
    memory.sync("publish")
    reviewer.delete(REVIEW)
    reviewer.push({ETL: TEAM_B})

    memory.sync("pull")

    assert memory.get() == TEAM_B + backup


def test_discarded_changes_leave_the_review_branch_with_the_next_publish(in_review, memory, reviewer):
    memory.sync("discard")
    memory.sync("publish")

    assert memory.get() == reviewer.read(ETL, REVIEW) == ORDERS


def test_a_reviewers_edit_is_not_overwritten_and_conflicts_once_merged(in_review, memory, reviewer):
    reviewer.push({ETL: ORDERS + TEAM_B + REFUNDS}, REVIEW)
    memory.put(ORDERS + TEAM_C + REFUNDS)

    assert memory.outcomes("publish") == {ETL: "refused"}

    reviewer.merge(REVIEW)
    assert memory.outcomes("pull") == {ETL: "conflict"}
    assert TEAM_C in memory.get()


def test_branches_that_disagree_on_another_file_are_left_to_people(in_review, memory, reviewer):
    reviewer.push({"dags/etl.py": "# One\n"}, REVIEW)
    reviewer.push({"dags/etl.py": "# Two\n"})
    assert memory.outcomes("publish") == {}
    memory.remember(STOCK)

    assert "dags/etl.py" in memory.sync("publish", expect=409)["message"]


def test_review_starts_on_an_empty_remote_without_creating_the_branch(memory, configure, tmp_path):
    reviewer = Reviewer(tmp_path)
    configure(git_url=reviewer.origin, git_review_branch=REVIEW)
    memory.put(ORDERS)
    memory.sync("publish")
    assert reviewer.branches() == [REVIEW]

    reviewer.push({"README.md": "The first commit of main"})
    memory.remember(STOCK)
    memory.sync("publish")
    reviewer.merge(REVIEW)
    memory.sync("pull")

    assert (reviewer.files(), memory.statuses()) == (["README.md", ETL], {ETL: "synced"})
