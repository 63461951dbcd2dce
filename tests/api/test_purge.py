"""What a purge must leave alone."""

from tests.api.conversing import contents, talk
from tests.api.memory import ETL, content, forget, history, notes, ok, pending, put, remember


def purge(client, note):
    ok(client.delete(f"{ETL}/notes/{note['id']}", params={"purge": True}))


def test_purge_leaves_a_longer_number_in_conversations_and_quotes(admin, task):
    said = "The limit is 1000 now. The limit is 10, it said."
    talk(task, said)
    remember(task, "It was raised.", evidence={"source": "prompt", "quote": said})
    purge(admin, remember(admin, "limit is 10"))
    expected = "The limit is 1000 now. The [purged], it said."
    assert contents(task)[0] == expected
    assert [one["evidence"]["quote"] for one in history(admin) if one["evidence"]] == [expected]


def test_purge_leaves_the_same_text_under_another_heading_with_its_proposals(admin, task):
    put(admin, "# Acme\n\n- Pays late.\n\n# Globex\n\n- Pays late.\n")
    acme, globex = notes(admin)
    forget(task, globex["id"], review=True)
    purge(admin, acme)
    assert content(admin) == "# Acme\n\n# Globex\n\n- Pays late.\n"
    assert [(one["note_id"], one["text"]) for one in pending(admin)] == [(globex["id"], "Pays late.")]
