"""What a sync says that it did, when it did less or more than the usual."""

import pytest

from tests.sync.repositories import ETL, GLOBAL, ORDERS, OWNER, REFUNDS, SECRET, STOCK, TEAM_B, TEAM_C, B

SOUL = "memory/agents/scout/SOUL.md"


@pytest.fixture
def diverged(memory, reviewer):
    memory.put(OWNER + REFUNDS)
    memory.sync("publish")
    reviewer.push({ETL: TEAM_C + REFUNDS, GLOBAL: ORDERS})
    memory.put(TEAM_B + REFUNDS)


def test_a_publish_whose_only_file_is_refused_is_incomplete_and_says_why(memory, reviewer):
    memory.put(ORDERS)
    assert memory.sync("publish")["state"] == "succeeded"
    reviewer.push({ETL: f"- Use {SECRET}\n"})
    memory.remember(STOCK)
    result, last = memory.sync("publish"), memory.status()["last_sync"]
    assert result["state"] == last["state"] == "incomplete"
    assert last["message"].startswith("Nothing was published.")
    assert result["files"][0]["message"] in last["message"]


def test_a_pull_into_a_conflict_is_incomplete(diverged, memory):
    assert memory.sync("pull")["state"] == memory.status()["last_sync"]["state"] == "incomplete"


def test_a_refused_publish_names_what_it_pulled_first(diverged, memory):
    assert f"Pulled: {GLOBAL}" in memory.sync("publish", expect=409)["message"]


def test_a_misnamed_file_is_listed_with_its_reason_until_it_is_corrected(memory, reviewer):
    misnamed = ["memory/agents/scout/soul.md", "memory/dags/etl/memory.md", "memory/memory.md"]
    reviewer.push(dict.fromkeys([*misnamed, "memory/README.md", "memory/agents/scout/TASKS.md"], ORDERS))
    assert "Use memory/dags/DAG/MEMORY.md" in memory.sync("pull")["message"]
    assert [file["path"] for file in memory.status()["skipped"]] == misnamed
    assert "not in the layout" in memory.sync("pull", misnamed[1], expect=400)["message"]
    reviewer.push(dict.fromkeys(misnamed))
    assert (memory.sync("pull")["state"], memory.status()["skipped"]) == ("succeeded", [])


@pytest.mark.parametrize("action", ["discard", "pull"])
def test_a_deleted_agent_that_sync_brings_back_admits_no_dag(api, memory, reviewer, action):
    memory.call("PUT", "/agents/scout", json={"admitted_dags": ["etl"]})
    memory.admin.put(f"{B}/agents/scout/files/SOUL.md", content="Be brief.").raise_for_status()
    memory.sync("publish")
    memory.admin.delete(f"{B}/agents/scout").raise_for_status()
    reviewer.push({"memory/agents/scout/USER.md": "Works for Ana."})
    assert "admits no DAG" in memory.sync(action)["message"]
    assert memory.call("GET", "/agents/scout")["admitted_dags"] == []
    assert api.task("other").get(f"{B}/agents/scout/files/USER.md").status_code == 403


def test_a_pull_says_that_a_new_agent_admits_every_dag(memory, reviewer):
    reviewer.push({SOUL: "Be brief."})
    assert "admits every DAG" in memory.sync("pull")["message"]
    assert memory.call("GET", "/agents/scout")["admitted_dags"] is None


def test_discard_says_whether_it_emptied_an_untracked_file(memory, reviewer):
    memory.put(ORDERS)
    assert f"left alone: {ETL}" in memory.sync("discard")["message"]
    assert "so it was emptied" in memory.sync("discard", ETL)["message"]


def test_settling_by_hand_keeps_what_a_task_added_since_the_edit_began(diverged, memory):
    memory.sync("pull")
    shown = memory.diff()["merged"]
    memory.remember(STOCK)
    assert memory.resolve(content=TEAM_C + REFUNDS, edited_from=shown)["files"][0]["message"] is None
    assert memory.get() == TEAM_C + REFUNDS + STOCK


def test_settling_by_hand_is_refused_if_the_same_note_changed_meanwhile(diverged, memory):
    memory.sync("pull")
    shown = memory.diff()["merged"]
    memory.put(OWNER.replace("team A", "team D") + REFUNDS)
    memory.resolve(content=TEAM_C + REFUNDS, edited_from=shown, expect=412)
    assert "team D" in memory.get()


def test_a_whole_text_that_drops_a_note_outside_the_conflict_says_so(diverged, memory):
    memory.sync("pull")
    memory.remember(STOCK)
    assert "1 note(s) that were not in conflict" in memory.resolve(content=TEAM_C + REFUNDS)["message"]


def test_settling_an_agents_file_by_hand_keeps_a_line_that_was_appended(memory, reviewer):
    file, path = f"{B}/agents/scout/files/USER.md", "memory/agents/scout/USER.md"
    memory.admin.put(file, content="Log\nmon\n").raise_for_status()
    memory.sync("publish")
    reviewer.push({path: "Log\nmon fine\n"})
    memory.admin.put(file, content="Log\nmon ok\n").raise_for_status()
    memory.sync("pull")
    shown = memory.call("GET", "/sync/diff", params={"path": path})["merged"]
    memory.admin.put(file, content="Log\nmon ok\ntue late\n").raise_for_status()
    settled = {"path": path, "content": "Log\nmon good\n", "edited_from": shown}
    memory.call("POST", "/sync/resolve", json=settled)
    assert memory.admin.get(file).text == "Log\nmon good\ntue late\n"
