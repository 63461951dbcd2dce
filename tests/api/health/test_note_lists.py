"""Filtering and sorting notes, and forgetting many at once."""

import pytest

from tests.api.health.checkup import EARLY, KEPT, OTHER, pass_days, save
from tests.api.memory import ETL, B, history, load, notes, ok, refused, texts


@pytest.fixture
def ids(api, admin, monkeypatch):
    """Written 100, 50 and 0 days ago. Only the oldest was matched since, 50 days ago."""
    [early] = save(api("op", username="Zoe_1"), EARLY)
    pass_days(monkeypatch, 50)
    task = api.task("etl", task_id="load")
    [kept] = save(task, KEPT)
    load(task, q="Acme")
    pass_days(monkeypatch, 50)
    return early, kept, *save(admin, OTHER)


def test_notes_are_filtered_and_sorted_by_author_age_and_use(any_database, admin, ids):
    for params, expected in [
        ({"author": "zoe"}, [EARLY]),
        ({"author": "etl.load"}, [KEPT]),
        ({"author": "_"}, [EARLY]),
        ({"author": "%"}, []),
        ({"older_than_days": 30}, [EARLY, KEPT]),
        ({"older_than_days": 10**15}, []),
        ({"unused_days": 30}, [EARLY, KEPT]),
        ({"unused_days": 60}, []),
        ({"older_than_days": 30, "author": "ETL"}, [KEPT]),
        ({"sort": "newest"}, [OTHER, KEPT, EARLY]),
        ({"sort": "oldest", "limit": 1, "offset": 1}, [KEPT]),
        ({"sort": "author"}, [OTHER, KEPT, EARLY]),
        ({"sort": "least_used"}, [KEPT, OTHER, EARLY]),
        ({"sort": "last_used"}, [EARLY, KEPT, OTHER]),
    ]:
        assert texts(admin, **params) == expected, params
    assert ok(admin.get(f"{ETL}/notes", params={"older_than_days": 30, "limit": 1}))["total_entries"] == 2


def test_bad_filters_are_refused(admin):
    for params in ({"sort": "best"}, {"unused_days": -1}, {"author": "\0"}):
        refused(admin.get(f"{ETL}/notes", params=params), 400)
    refused(admin.get(f"{ETL}/notes", params={"sort": "newest", "as_of": "2026-01-01"}), 400, "as_of")


def test_many_notes_are_forgotten_as_one_revision_or_not_at_all(any_database, api, admin, ids):
    def forget(client, *note_ids):
        return client.post(f"{ETL}/notes/forget", json={"notes": note_ids})

    before = history(admin)
    refused(forget(admin, ids[0], *save(admin, "Use UTC.", scope=B), "\0"), 404, "none was forgotten")
    refused(forget(api("viewer"), *ids), 403)
    assert ok(forget(admin, ids[0], ids[2], ids[0]))["forgotten"] == 2
    assert (texts(admin), history(admin)[1:]) == ([KEPT], before)
    ok(admin.post(f"{ETL}/rollback", json={"revision": before[0]["id"]}))
    assert tuple(note["id"] for note in notes(admin)) == ids


def test_a_task_cannot_get_round_review_by_forgetting_in_bulk(admin, task):
    refused(task.post(f"{B}/notes/forget", json={"notes": save(admin, EARLY, scope=B)}), 403)
