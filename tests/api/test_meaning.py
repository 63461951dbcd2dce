from datetime import UTC, datetime, timedelta

import pytest

from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.upkeep import retention
from tests.api.memory import ETL, content, forget, found, load, notes, ok, put, refused, remember, texts

NEVER = "Never do these in production:\n\n- Truncate the orders table\n"
TABLE = "| Table | Owner |\n|---|---|\n" + "".join(f"| t{n} | team{n} |\n" for n in range(900))
RUNBOOK = (
    "# Reload\n\nTo reload:\n\n1. Pause the DAG. <!-- old: kill it -->\n1. Reload.\n1. Resume.\n\n"
    f"# Owners\n\n{TABLE}\n# The bank is closed on Fridays\n\n# Rules\n\n{NEVER}\nTake a backup.\n"
)
EVERYTHING = "reload t7 bank truncate backup"


@pytest.fixture
def admin(api):
    return api("admin")


def search(client, query):
    return ok(client.get(f"{ETL}/search", params={"q": query}))["notes"]


def test_a_search_result_has_its_step_day_and_context(any_database, admin, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: datetime(2026, 12, 20, 9, tzinfo=UTC))
    put(admin, RUNBOOK)
    [step] = search(admin, "resume")
    assert (step["text"], step["step"], step["written_on"]) == ("Resume.", 3, "2026-12-20")
    assert step["context"] == "To reload:\n1. Pause the DAG.\n2. Reload.\n3. Resume."
    assert f"- [{step['id']}] (2026-12-20) 3. Resume.\n" in load(admin, q="resume")["block"]
    assert search(admin, "t7")[0]["context"].splitlines()[2:] == [
        "| t7 | team7 |",
        "(Only 1 of the table's 900 rows are shown.)",
    ]
    assert search(admin, "kill") == []
    assert content(admin) == RUNBOOK


@pytest.mark.parametrize("document", [NEVER, "Never do these in production:\n"])
def test_a_remembered_note_is_not_an_item_of_the_list_before_it(any_database, admin, document):
    put(admin, document)
    saved = remember(admin, "Vacuum weekly")
    remember(admin, "Vacuum daily", replaces=saved["id"])
    assert [note["context"] for note in search(admin, "vacuum")] == [None]
    assert "Never" not in load(admin, q="vacuum", filler=False)["block"]
    assert content(admin).endswith("\n# Notes\n\n- Vacuum daily\n")


def test_history_tells_a_remembered_note_from_the_items_of_a_very_long_list(admin):
    put(admin, NEVER + "".join(f"- Drop t{n}\n" for n in range(40)))
    saved = remember(admin, "Vacuum weekly")
    assert [note["context"] for note in search(admin, "vacuum")] == [None]
    assert f"(End of list.)\n- [{saved['id']}]" in load(admin)["block"]


def test_a_task_only_proposes_to_forget_a_lead_in(api, admin):
    put(admin, NEVER)
    task = api.task("etl")
    assert forget(task, "Never do these in production:")["outcome"] == "proposed"
    assert content(admin) == NEVER
    forget(task, "Truncate the orders table")
    assert forget(task, "Never do these in production:")["outcome"] == "forgotten"


def test_clean_does_not_free_the_items_of_an_expired_lead_in(any_database, admin, monkeypatch):
    put(admin, NEVER)
    soon = clock.now() + timedelta(days=1)
    ok(admin.patch(f"{ETL}/notes/{notes(admin)[0]['id']}", json={"expires_at": soon.isoformat()}))
    monkeypatch.setattr(clock, "now", lambda: soon + timedelta(days=1))
    retention.clean(Trusted("admin"), clock.now(), dry_run=False)
    assert search(admin, "truncate") == []


def test_an_item_that_is_corrected_or_added_in_the_document_keeps_its_lead_in(admin):
    put(admin, NEVER)
    put(admin, NEVER + "- Drop the schema\n")
    remember(admin, "Truncate any table", replaces="Truncate the orders table")
    for query in ("schema", "truncate"):
        assert search(admin, query)[0]["context"].startswith("Never do these")


def test_a_heading_is_a_note_only_while_it_has_no_body(any_database, admin):
    put(admin, "# First\n- a\n# Closed on Fridays\n# Last\n- b\n")
    assert found(admin, "fridays") == ["Closed on Fridays"]
    put(admin, "# First\n- a\n# Closed on Fridays\n- Since May\n# Last\n- b\n")
    assert found(admin, "fridays") == ["Since May"]
    forget(admin, "Since May")
    assert [note["text"] for note in load(admin)["notes"]] == ["a", "Closed on Fridays", "b"]
    remember(admin, "Since June", heading="Closed on Fridays")
    assert found(admin, "fridays") == ["Since June"]
    put(admin, "# First\n- a\n")
    assert found(admin, "fridays") == []
    put(admin, "# First\n- a\n# Open on Fridays\n")
    assert found(admin, "fridays") == ["Open on Fridays"]


def test_saving_any_line_that_was_shown_saves_nothing_new(admin):
    put(admin, RUNBOOK)
    block = load(admin, q=EVERYTHING)["block"].removesuffix("</agent_memory>")
    lines = [f"- [{part.split(chr(10) + '#')[0]}" for part in block.split("\n- [")[1:]]
    assert [remember(admin, line)["outcome"] for line in lines] == ["existing"] * 9
    assert content(admin) == RUNBOOK


def test_a_step_that_is_corrected_as_it_was_shown_has_its_number_once(admin):
    put(admin, "1. Pause.\n2. Reload.\n")
    first, second = (note["id"] for note in notes(admin))
    remember(admin, f"- [{first}] (2026-12-20) 1. Stop.", replaces=first)
    remember(admin, "2. Load.", replaces=second)
    assert content(admin) == "1. Stop.\n2. Load.\n"


@pytest.mark.parametrize("text", ["31. Dezember: kein Lauf", "[202603091200] Batch was loaded twice"])
def test_only_the_id_of_a_note_is_stripped(any_database, admin, text):
    saved = remember(admin, text)
    assert texts(admin) == [text]
    assert remember(admin, f"- [{saved['id']}] (2026-12-20) {text}")["outcome"] == "existing"
    assert forget(admin, text)["id"] == saved["id"]


def test_a_retry_gets_the_same_block_and_the_record_has_the_reasons(any_database, api, admin):
    put(admin, RUNBOOK)
    remember(admin, "Use UTC.", pinned=True)
    task = api.task("etl", run_id="monday")
    first = load(task, q="resume t7 bank")
    put(admin, "- Something else\n")
    again = load(task, replay=first["id"])
    assert (again["block"], again["notes"]) == (first["block"], first["notes"])
    given = ok(admin.get(f"{ETL}/runs/monday"))["tries"][0]["loaded"][0]["notes"]
    reasons = {note["text"]: note["reason"] for note in given}
    assert [reasons[text] for text in ("Use UTC.", "Resume.", "Take a backup.")] == [
        "pinned",
        "matched",
        "filler",
    ]


@pytest.mark.parametrize("ending", [":", ":**", "\uff1a"])
def test_a_text_that_is_listed_under_two_lead_ins_does_not_name_both(admin, ending):
    put(admin, f"- Always do{ending}\n- Reload\n- Never do{ending}\n- Reload\n")
    refused(admin.post(f"{ETL}/forget", json={"note": "Reload"}), 409, "2 notes")
