"""The notes pages read what was typed as it was meant, or say that they cannot."""

import re

import pytest

from tests.api.memory import B, notes, put, remember, texts
from tests.harness.api import create_dag
from tests.ui.visitors import words

DAG = {"dag_id": "etl"}


@pytest.fixture
def admin(api):
    create_dag("etl")
    return api("admin")


@pytest.fixture
def pages(ui, admin):
    return ui("admin")


def test_a_date_is_read_in_the_zone_that_the_page_shows(admin, pages):
    pages.do("notes/add", DAG, text="For now.", expires_at="2090-01-02", zone="Asia/Tokyo")
    (note,) = notes(admin)
    assert note["expires_at"] == "2090-01-01T15:00:00Z"
    pages.do("notes/expire", {**DAG, "id": note["id"]}, expires_at="2090-01-02", zone="America/Lima")
    assert notes(admin)[0]["expires_at"] == "2090-01-02T05:00:00Z"
    assert '(expires <time datetime="2090-01-02T05:00:00+00:00">' in pages.page("history", **DAG)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Asia", "../UTC", "x" * 300])
def test_an_unknown_zone_is_refused(pages, zone):
    refusal = pages.post("notes/add", DAG, text="For now.", expires_at="2090-01-02", zone=zone)
    assert (refusal.status_code, "time zone" in refusal.json()["message"]) == (400, True)


@pytest.mark.parametrize("earlier", [None, "2095-01-01", "2080-01-01"])
def test_adding_a_note_again_sets_the_pin_and_the_expiry_and_says_so(admin, pages, earlier):
    remember(admin, "For now.", expires_at=earlier)
    told = pages.do("notes/add", DAG, text="For now.", pinned="on", expires_at="2090-01-02")
    assert told == "That note was already there. It is now pinned, and expires on the day that you gave."
    assert [(one["pinned"], one["expires_at"]) for one in notes(admin)] == [(True, "2090-01-02T00:00:00Z")]


def test_a_search_of_a_dag_covers_its_partitions_and_one_of_a_partition_only_that(admin, pages):
    for key in ("acme", "globex"):
        remember(admin, f"Invoices of {key} come late.", key=key)
    remember(admin, "Invoices of another DAG.", f"{B}/dags/other", key="acme")
    page = pages.read("notes", **DAG, q="invoices")
    assert sorted(re.findall(r"Invoices of (\w+)", page)) == ["acme", "globex"]
    assert "No note matches" not in page
    assert "Invoices of globex" not in pages.read("notes", **DAG, key="acme", q="invoices")


@pytest.mark.parametrize("total", [100, 101])
def test_a_search_says_when_more_notes_match_than_it_shows(admin, pages, total):
    put(admin, "".join(f"- Invoice {number}.\n" for number in range(total)), key="acme")
    for path, query in (("", {}), ("notes", DAG), ("notes", {**DAG, "key": "acme"})):
        assert ("More notes match" in pages.read(path, **query, q="invoice")) == (total > 100), query


def test_opening_a_doubtful_name_warns_and_suggests(pages):
    assert re.search("No DAG has the id etk .* Did you mean etl", pages.read("notes", dag_id="etk"))
    assert re.search("ends with a space.* Did you mean acme", pages.read("notes", **DAG, key="acme "))
    assert "Did you mean" not in pages.read("notes", dag_id=" etl ", key="acme")


def test_no_dag_is_suggested_that_the_user_may_not_read(ui, configure):
    configure("core", multi_team=True)
    create_dag("payroll", team="hr")
    assert "Did you mean payroll" in ui("user", teams=["hr"]).read("notes", dag_id="payrol")
    assert "payroll" not in ui("user", teams=["sales"]).read("notes", dag_id="payrol")


def test_memory_moves_to_an_unknown_dag_only_after_a_warning(admin, pages):
    put(admin, "- One.\n", f"{B}/dags/gone")
    asked = pages.post("notes/move", {"dag_id": "gone"}, new_dag_id="etl2")
    assert "Did you mean 'etl'?" in words(asked.json()["html"])
    assert texts(admin, f"{B}/dags/gone") == ["One."]
    assert pages.do("notes/move", {"dag_id": "gone"}, new_dag_id="etl2", anyway="etl2") == "Moved 1 note."
