"""The overview answers "what needs me today"."""

import html

from tests.api.memory import ETL, B, ok, remember
from tests.harness.api import create_dag


def test_an_empty_installation_needs_nobody(ui, configure):
    admin = ui("admin")
    for words in ("No Proposals", "Failures Are Not Tracked", "No Health Findings"):
        assert words in admin.read("")
    configure(track_failures=True)
    assert "No Failures to Fix" in admin.read("")


def test_it_counts_what_waits_until_that_is_settled(api, ui, configure):
    configure(track_failures=True)
    admin, person, task = ui("admin"), api("admin"), api.task("etl")
    proposal = remember(task, "Refunds arrive late.", review=True)
    failure = ok(task.post(f"{B}/failures/report", json={"error": "KeyError: 'amount'"}))
    remember(person, "The Acme feed arrives at 02:00.")
    newer = remember(person, "The Acme feed arrives at 03:00.")

    page = admin.read("")
    for words in ("1 Proposal to Review etl 1", "1 Failure with No Fix etl 1", "1 Health Finding etl 1"):
        assert words in page
    assert "1 conflict" in page
    for address in ("review?dag_id=etl", "failures?dag_id=etl", "health?dag_id=etl"):
        assert f'{address}"' in html.unescape(admin.page(""))

    ok(person.post(f"{B}/proposals/{proposal['id']}/approve"))
    ok(person.post(f"{ETL}/failures/{failure['id']}/fix", json={"text": "Ask finance to resend it."}))
    ok(person.delete(f"{ETL}/notes/{newer['id']}"))
    for words in ("No Proposals", "No Failures to Fix", "No Health Findings"):
        assert words in admin.read("")


def test_it_counts_nothing_of_another_teams_dag(api, ui, configure):
    configure(track_failures=True)
    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    task = api.task("etl")
    remember(task, "Refunds arrive late.", review=True)
    ok(task.post(f"{B}/failures/report", json={"error": "KeyError: 'amount'"}))
    for hour in ("02:00", "03:00"):
        remember(api("admin"), f"The Acme feed arrives at {hour}.")

    assert "1 Health Finding" in ui("user", teams=["sales"]).read("")
    page = ui("user", teams=["legal"]).read("")
    for words in ("No Proposals", "No Failures to Fix", "No Health Findings"):
        assert words in page
