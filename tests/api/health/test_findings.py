"""Duplicates, conflicts and unused notes, and dismissing them."""

import pytest

from tests.api.health.checkup import (
    EARLY,
    KEPT,
    LATE,
    OTHER,
    RETAINED,
    SAME,
    findings,
    health,
    listed,
    pass_days,
    save,
)
from tests.api.memory import ETL, B, found, load, notes, ok, put, refused, remember
from tests.cli.conftest import cli  # noqa: F401
from tests.harness.api import create_dag


def dismiss(client, *found, **body):
    return client.post(f"{ETL}/health/dismiss", json={"findings": [one["id"] for one in found], **body})


def test_five_arrival_times_are_one_conflict_and_another_feed_is_not_in_it(admin):
    times = [f"Acme's feed is at 0{hour}:00." for hour in range(1, 6)]
    save(admin, KEPT, RETAINED, "Globex's feed is at 02:00.", *times, OTHER)
    assert listed(admin) == [("conflict", times[::-1]), ("duplicate", [RETAINED, KEPT])]
    answer = health(admin, limit=1, offset=1)
    assert (answer["total_entries"], answer["findings"][0]["reason"]) == (2, "2 notes say the same.")
    assert answer["counts"] == {"conflict": 1, "suspect": 0, "duplicate": 1, "unused": 0}
    [conflict] = findings(admin, kind="conflict")
    assert conflict["reason"] == "5 notes have one subject, but they differ in the time."


def test_a_scope_with_no_notes_has_no_findings_and_a_wrong_kind_is_refused(admin):
    assert health(admin)["total_entries"] == 0
    refused(admin.get(f"{ETL}/health", params={"kind": "stale"}), 400, "kind")


def test_notes_are_compared_with_wider_scopes_but_not_with_narrower_or_neighbouring_ones(admin):
    shared = f"{B}/shared/warehouse"
    admin.put(f"{shared}/access", json={"admitted_dags": ["etl"]}).raise_for_status()
    save(admin, EARLY, scope=B)
    save(admin, KEPT, scope=shared)
    save(admin, OTHER)
    save(admin, LATE, RETAINED, "Globex pays in dollars.", key="acme")
    save(admin, "Globex pays in yen.", RETAINED, scope=f"{B}/dags/sales")
    assert [one["reason"].split(". ")[1] for one in findings(admin, key="acme")] == [
        "1 is in global memory.",
        "1 is in the memory of DAG 'etl'.",
        "1 is in the shared memory 'warehouse'.",
    ]
    assert [listed(admin, scope) for scope in (B, shared, ETL, f"{B}/dags/sales")] == [[]] * 4


def test_a_wider_note_is_shown_only_to_those_who_may_read_it(api, admin, configure):
    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    create_dag("ledger", team="finance")
    shared = f"{B}/shared/books"
    admin.put(f"{shared}/access", json={"admitted_dags": ["*"], "team": "finance"}).raise_for_status()
    save(admin, EARLY, scope=shared)
    save(admin, LATE)
    assert listed(api("op", teams=["sales"])) == []
    refused(api("op", teams=["finance"]).get(f"{ETL}/health"), 403)
    refused(api.task("ledger").get(f"{ETL}/health"), 403)


def test_headings_steps_and_expired_notes_make_no_findings(admin, monkeypatch):
    steps = "1. Wait 5 minutes.\n2. Restart it.\n3. Wait 9 minutes.\n"
    put(admin, f"# Acme\n\n- The feed is at 02:00.\n\n# Globex\n\n- The feed is at 05:00.\n\n{steps}")
    save(admin, KEPT)
    save(admin, RETAINED, expires_at="2090-01-01")
    assert [kind for kind, _ in listed(admin)] == ["duplicate"]
    pass_days(monkeypatch, 36_500)
    assert listed(admin, kind="duplicate") == []


def test_a_large_memory_is_compared_again_after_a_change(admin):
    put(admin, "".join(f"- Store {number} opens at 09:00.\n" for number in range(1100)))
    assert listed(admin) == []
    save(admin, "Store 7 opens at 10:00.")
    expected = [("conflict", ["Store 7 opens at 10:00.", "Store 7 opens at 09:00."])]
    assert listed(admin) == listed(admin) == expected


def test_a_long_finding_shows_its_newest_notes_and_counts_the_rest(admin):
    put(admin, "".join(f"- The batch size is {size}.\n" for size in range(1, 61)))
    [finding] = findings(admin)
    assert (len(finding["notes"]), finding["more_notes"]) == (50, 10)


def test_only_a_match_is_use_and_filler_is_not(any_database, api, admin, monkeypatch):
    save(admin, EARLY, KEPT, OTHER)
    save(admin, "Answer briefly.", pinned=True)
    pass_days(monkeypatch, 60)
    task = api.task("etl")
    assert OTHER in load(task, q="When does the Acme feed arrive?")["block"]
    assert found(task, "logs") == [KEPT]
    save(admin, "Refunds take a week.")
    assert listed(admin) == []

    pass_days(monkeypatch, 40)
    [unused] = findings(admin)
    assert (unused["kind"], unused["notes"][0]["text"]) == ("unused", OTHER)
    assert unused["reason"] == "No prompt or recall has matched it in the 100 days since it was written."
    pass_days(monkeypatch, 55)
    assert findings(admin)[0]["reason"] == "No prompt or recall has matched it for 95 days."


def test_an_agent_that_runs_as_a_person_uses_notes_but_a_person_who_looks_does_not(
    any_database, admin, monkeypatch
):
    save(admin, EARLY, KEPT, OTHER)
    pass_days(monkeypatch, 100)
    assert OTHER in load(admin, q="Acme")["block"]
    ok(admin.post(f"{ETL}/search", json={"q": "logs"}))
    assert found(admin, "Globex") == [OTHER]
    assert listed(admin) == [("unused", [OTHER])]


@pytest.mark.parametrize(("days", "count"), [(0, 0), (7, 1), (10**12, 0)])
def test_the_time_for_unused_is_a_setting(admin, configure, monkeypatch, days, count):
    configure(unused_after_days=days)
    save(admin, OTHER)
    pass_days(monkeypatch, 8)
    assert len(findings(admin)) == count


def test_a_dismissal_lasts_until_a_note_is_reworded_or_joins(any_database, admin):
    early, _ = save(admin, EARLY, LATE)
    [finding] = findings(admin)
    assert ok(dismiss(admin, finding, finding)) == {"total_entries": 1}
    ok(dismiss(admin, finding))
    save(admin, OTHER)
    ok(admin.patch(f"{ETL}/notes/{early}", json={"pinned": True}))
    assert (listed(admin), health(admin)["dismissed_count"]) == ([], 1)
    assert listed(admin, dismissed=True) == [("conflict", [LATE, EARLY])]

    ok(admin.patch(f"{ETL}/notes/{early}", json={"text": SAME}))
    refused(dismiss(admin, finding), 409, "List them again")
    ok(dismiss(admin, *findings(admin)))
    save(admin, "Acme's feed arrives at 07:00.")
    [finding] = findings(admin)
    ok(dismiss(admin, finding))
    ok(dismiss(admin, finding, dismissed=False))
    assert findings(admin) == [finding]


def test_only_a_person_who_may_change_the_scope_dismisses(api, admin, task):
    save(admin, EARLY, LATE)
    [finding] = findings(api("viewer"))
    assert findings(task) == [finding]
    refused(dismiss(api("viewer"), finding), 403)
    refused(dismiss(task, finding), 403, "dismiss")


def test_dismissals_and_last_uses_survive_a_save_an_export_and_a_move(
    database,
    api,
    admin,
    cli,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    save(admin, EARLY, LATE, OTHER, KEPT)
    ok(dismiss(admin, *findings(admin)))
    pass_days(monkeypatch, 100)
    load(api.task("etl"), q="Acme feed and Globex")
    put(admin, ok(admin.get(ETL))["content"] + "- Refunds take a week.\n")
    cli("export", tmp_path / "memory.jsonl")
    database.reset()
    cli("import", tmp_path / "memory.jsonl")
    cli("move", "etl", "billing")
    cli("clean", "--keep-days", 1)
    assert listed(admin, f"{B}/dags/billing") == [("unused", [KEPT])]


def test_a_note_that_was_in_use_is_not_unused_after_an_export_of_notes_only(
    database,
    api,
    admin,
    cli,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    save(admin, OTHER, KEPT)
    save(admin, OTHER, key="globex-eu")
    pass_days(monkeypatch, 100)
    load(api.task("etl"), key="globex-eu", q="Globex")
    cli("export", tmp_path / "notes.jsonl", "--notes-only")
    assert "globex-eu" not in (tmp_path / "notes.jsonl").read_text()
    database.reset()
    cli("import", tmp_path / "notes.jsonl")
    assert listed(admin) == [("unused", [KEPT])]


def test_clean_drops_what_health_kept_about_forgotten_notes(database, api, admin, cli, monkeypatch):  # noqa: F811
    def rows():
        with database.engine.connect() as connection:
            count = "SELECT count(*) FROM agent_memory_{}".format
            return [connection.exec_driver_sql(count(name)).scalar() for name in ("dismissal", "last_use")]

    save(admin, EARLY, LATE)
    ok(dismiss(admin, *findings(admin)))
    load(api.task("etl"), q="Acme feed")
    assert rows() == [1, 2]
    ok(admin.post(f"{ETL}/notes/forget", json={"notes": [note["id"] for note in notes(admin)]}))
    remember(admin, OTHER)
    pass_days(monkeypatch, 10)
    cli("clean", "--keep-days", 1)
    assert rows() == [0, 0]
