"""The year benchmark's data is what the product would have stored, and a try is small in it."""

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import history, overview
from airflow_agent_memory.store import database as db
from benchmarks.year import seeding


def test_a_try_that_loads_forty_notes_stores_under_a_kilobyte(database):
    seeding.fill(300)
    with db.reading() as connection:
        assert 200 < seeding.run_record_bytes(connection) / 300 < 1000
    admin = Trusted("admin")
    page = history.page(admin, Scope("corrections"), 1)
    assert (page.total_entries, [change.kind for change in page.revisions[0].changes]) == (300, ["edited"])
    assert [(one.dag_id, one.partitions, one.pending_proposals) for one in overview.summaries(admin)][
        2:4
    ] == [
        ("keys", 30, 0),
        ("proposals", 0, 30),
    ]
