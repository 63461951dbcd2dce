import pytest

from tests.api.health.checkup import EARLY, KEPT, LATE, RETAINED, save
from tests.api.memory import B


@pytest.fixture(autouse=True)
def ailing(api):
    admin = api("admin")
    save(admin, KEPT, RETAINED, scope=B)
    save(admin, EARLY, LATE, "We keep logs for 30 days.")
    save(admin, "Globex pays in euros.", "Globex pays in yen.", key="globex")


def test_doctor_lists_every_memory_or_one(cli):
    def places(*arguments):
        return [(row["dag_id"], row["key"], row["kind"]) for row in cli("doctor", *arguments)]

    own, keyed = [("etl", None, "conflict"), ("etl", None, "duplicate")], [("etl", "globex", "conflict")]
    assert places() == [(None, None, "duplicate"), *own, *keyed]
    assert places("-d", "etl") == own + keyed
    assert places("-d", "etl", "--key", "globex") == keyed
    assert places("--kind", "conflict") == [own[0], *keyed]
    assert places("-d", "etl", "--limit", 1) == [own[0], *keyed]
    assert places("-d", "sales") == []


def test_doctor_shows_each_note_with_its_id(cli):
    [row, _] = cli("doctor", "--kind", "conflict")
    assert [note["text"] for note in row["notes"]] == [LATE, EARLY]
    assert f"[{row['notes'][0]['id']}] {LATE}" in cli("doctor", output="plain")
    assert row["notes"][0]["id"] in cli("doctor", output="table")
