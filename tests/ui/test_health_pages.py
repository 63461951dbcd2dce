"""The Health page, the runs of a note, the notes' filters, and a merge in review."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.api.health.checkup import (
    EARLY,
    KEPT,
    LATE,
    OTHER,
    RETAINED,
    SAME,
    findings,
    pass_days,
    propose,
    run_task,
    save,
)
from tests.api.memory import B, history, ok, texts
from tests.harness.api import create_dag
from tests.ui.visitors import words

DAG = {"dag_id": "etl"}


@pytest.fixture
def admin(api):
    create_dag("etl")
    return api("admin")


@pytest.fixture
def person(ui, admin):
    return ui("admin")


def forms(page, path):
    """The query of each form or button on the page that posts to that path."""
    urls = [urlsplit(html.unescape(url)) for url in re.findall(r'action="([^"]+)"', page)]
    return [dict(parse_qsl(url.query)) for url in urls if url.path.endswith(path)]


def test_one_click_keeps_merges_or_forgets(admin, person):
    early, *_ = save(admin, EARLY, LATE, KEPT, RETAINED, OTHER, "Globex pays in EUR.")
    page = person.page("health", **DAG)
    assert "All 3 Conflicts 1 Suspect 0 Duplicates 2 Unused 0 Dismissed 0" in words(page)
    cures = forms(page, "health/cure")
    [keep] = [one for one in cures if one.get("note") == early]
    merge = [one for one in cures if one.get("action") == "merge"][1]
    assert person.do("health/cure", keep, action="keep").startswith("Forgot 1 note.")
    assert person.post("health/cure", merge, text="").status_code == 400
    assert person.do("health/cure", merge, text="Logs stay 30 days.").startswith("Merged the notes.")
    person.do("health/cure", cures[-1], action="forget")
    assert texts(admin) == [EARLY, "Logs stay 30 days.", "Globex pays in EUR."]
    assert person.post("health/cure", keep, action="keep").status_code == 409
    assert "No findings" in person.read("health", **DAG)


def test_selected_findings_are_dismissed_restored_and_cured_together(admin, person):
    save(admin, EARLY, LATE, KEPT, RETAINED)
    ids = [one["id"] for one in findings(admin)]
    assert "No finding is selected" in person.post("health/cure", DAG).text
    assert person.do("health/dismiss", DAG, finding=ids) == "Dismissed 2 findings, until the notes change."
    [restore, *_] = forms(person.page("health", **DAG, dismissed="yes"), "health/dismiss")
    assert person.do("health/dismiss", restore, finding=ids) == "Restored 2 findings."
    person.do("health/cure", DAG, finding=ids)
    assert (texts(admin), len(history(admin))) == ([LATE, KEPT], 5)


def test_cure_all_takes_only_the_open_findings_that_were_counted(admin, person, monkeypatch):
    save(admin, EARLY, KEPT, OTHER)
    pass_days(monkeypatch, 100)
    [stale] = forms(person.page("health", **DAG, kind="unused"), "health/cure-all")
    person.do("health/dismiss", DAG, finding=findings(admin)[0]["id"])
    assert person.post("health/cure-all", stale).status_code == 409
    [fresh] = forms(person.page("health", **DAG, kind="unused"), "health/cure-all")
    assert person.do("health/cure-all", fresh).startswith("Forgot 2 notes.")
    assert texts(admin) == [EARLY]


def test_a_viewer_sees_findings_as_text_and_gets_no_cure(ui, admin):
    viewer = ui("viewer")
    save(admin, "The <b>feed</b> is at 02:00.", "The <b>feed</b> is at 03:00.")
    page = viewer.page("health", **DAG)
    assert "<b>" not in page
    assert "03:00" in words(page)
    assert forms(page, "health/cure") == forms(page, "health/dismiss") == []
    for path in ("health/cure", "health/dismiss"):
        assert viewer.post(path, DAG, finding=findings(admin)[0]["id"]).status_code == 403


def test_the_overview_counts_partitions_and_the_dags_page_leads_to_them(any_database, admin, person):
    save(admin, EARLY, LATE, key="acme")
    save(admin, KEPT, RETAINED, scope=B)
    assert "1 conflict" in person.read("")
    assert "1 duplicate" in person.read("")
    assert "Partitions with Findings Key Health acme 1 conflict" in person.read("health", **DAG)
    person.do("health/dismiss", {**DAG, "key": "acme"}, finding=findings(admin, key="acme")[0]["id"])
    assert "1 conflict" not in person.read("")


def test_each_note_leads_to_its_runs(api, admin, person):
    note, other = save(admin, EARLY, OTHER)
    run_task(api, "monday", "Acme", "failed")
    assert f"health/runs?id={note}" in person.page("notes", **DAG)
    page = person.read("health/runs", **DAG, id=note)
    for expected in (EARLY, "Given to 1 Try 1 failed", "monday", "Matched Failed"):
        assert expected in page
    assert "No run was given this note" in person.read("health/runs", **DAG, id=other)


def test_notes_that_match_a_filter_are_forgotten_as_one_revision(api, admin, person):
    save(api.task("etl"), EARLY, KEPT)
    selected = save(admin, OTHER, "Use UTC.")
    page = person.page("notes", **DAG, author="etl", sort="newest")
    assert (OTHER not in words(page), words(page).index(KEPT) < words(page).index(EARLY)) == (True, True)
    [matching] = forms(page, "notes/forget-matching")
    assert person.post("notes/forget-matching", {**matching, "count": 1}).status_code == 409
    person.do("notes/forget-matching", matching)
    assert (texts(admin), len(history(admin))) == ([OTHER, "Use UTC."], 5)
    person.do("notes/forget-selected", DAG, id=selected)
    assert (texts(admin), len(history(admin))) == ([], 6)


def test_review_shows_a_merges_sources_and_what_it_drops(api, admin, person):
    early, _ = save(admin, EARLY, SAME)
    ok(propose(api.task("etl"), early, "Acme's feed arrives early."), 202)
    page = person.read("review")
    for expected in ("Merge 2 notes in", EARLY, SAME, "arrives early", "It drops 02:00"):
        assert expected in page
