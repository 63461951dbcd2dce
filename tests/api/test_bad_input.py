import asyncio

import pytest

from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)

SECRETS = [
    ("postgresql://etl:" + "s3cr3tPw9@db/orders", "s3cr3tPw9"),
    (f"Use {AWS_KEY} for the bucket", AWS_KEY),
    ("the password is Tr0ub4dor&3", "Tr0ub4dor&3"),
    ("-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEowIBAAKCAQEAx7Kq9", "MIIEowIBAAKCAQEAx7Kq9"),
    ("eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiJldGwifQ.Qm9vZ3VzU2lnbmF0dXJlMTIz", "Qm9vZ3VzU2lnbmF0dXJlMTIz"),
]


@pytest.mark.parametrize(("text", "value"), SECRETS)
def test_a_secret_is_refused_on_every_way_in_and_kept_nowhere(admin, task, database, caplog, text, value):
    note = remember(admin, "Harmless.")
    proposal = remember(task, "Also harmless.", B)
    text = f"First line\n\n{text}"
    for response in (
        admin.put(ETL, json={"content": text}),
        admin.post(f"{ETL}/notes", json={"text": text}),
        admin.post(f"{ETL}/notes", json={"text": text, "replaces": note["id"]}),
        admin.patch(f"{ETL}/notes/{note['id']}", json={"text": text}),
        task.post(f"{B}/notes", json={"text": text}),
        admin.post(f"{B}/proposals/{proposal['id']}/approve", json={"text": text}),
    ):
        assert refused(response, 400, "line 3")["code"] == "secret"
        assert value not in response.text
    for response in (
        task.post(f"{ETL}/load", json={"q": text}),
        task.post(f"{ETL}/forget", json={"note": text}),
        admin.post(f"{ETL}/notes", json={"text": [text]}),
    ):
        assert value not in response.text
    assert stored_anywhere(database, value) == []
    assert stored_anywhere(database, "Harmless.") == ["agent_memory_entry"]
    assert value not in caplog.text


def test_talk_about_secrets_is_accepted(admin):
    harmless = [
        "Password rotation happens on Mondays",
        "the token is in the connection `s3_default`",
        "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Batch 123e4567-e89b-12d3-a456-426614174000",
        "s3://lake/raw/orders/2026/01/part-0001.parquet",
        "password={{ conn.db.password }}",
    ]
    assert [remember(admin, text)["text"] for text in harmless] == harmless


def test_an_admin_can_allow_a_false_alarm(admin, configure):
    configure(secret_allow_patterns=f"something else\n{AWS_KEY}")
    assert remember(admin, f"The manual's example is {AWS_KEY}")["outcome"] == "created"
    configure(secret_allow_patterns="(")
    refused(admin.post(f"{ETL}/notes", json={"text": "a"}), 503, "[agent_memory] secret_allow_patterns")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"text": ', "not valid JSON"),
        (b"[]", "JSON object"),
        (b"", "JSON object"),
        (b"{}", "'text'"),
        (b'{"text": "a", "pined": true}', "'pined'"),
        (b'{"text": " - "}', "empty"),
        (b'{"text": "a\\u0000b"}', "NUL"),
        (b'{"text": "a\\ud800"}', "'text'|surrogate"),
        (b'{"text": "caf\xe9"}', "UTF-8"),
        (b'{"text": "a", "expires_at": "soon"}', "expires_at is not a time"),
        (b'{"text": "a", "expires_at": "2001-01-01"}', "in the past"),
        pytest.param(b"[" * 50_000, "JSON", id="deep"),
    ],
)
def test_a_bad_body_is_refused_by_its_cause(admin, body, words):
    response = admin.post(f"{ETL}/notes", content=body, headers={"Content-Type": "application/json"})
    assert any(word in refused(response, 400)["message"] for word in words.split("|"))
    assert content(admin) == ""


def test_a_note_past_its_limit_is_refused(admin):
    assert remember(admin, "数" * 4000)["outcome"] == "created"
    refused(admin.post(f"{ETL}/notes", json={"text": "x" * 4001}), 413, "4,000", "max_note_length")


def test_a_full_scope_refuses_more_and_evicts_nothing(admin, configure):
    put(admin, "- a\n- b\n- c\n")
    configure(max_scope_notes=2, max_scope_bytes=100)
    refused(
        admin.post(f"{ETL}/notes", json={"text": "d"}), 413, "limit of 2", "Forget notes", "max_scope_notes"
    )
    refused(admin.put(ETL, json={"content": "- 1\n- 2\n- 3\n- 4\n"}), 413, "max_scope_notes")
    refused(admin.put(ETL, json={"content": "é" * 51}), 413, "max_scope_bytes")
    refused(admin.post(f"{ETL}/notes", json={"text": "x" * 99, "replaces": "a"}), 413, "max_scope_bytes")
    assert texts(admin) == ["a", "b", "c"]
    ok(admin.post(f"{ETL}/forget", json={"note": "a"}))


def test_a_try_has_a_limit_of_changes_that_repeats_do_not_use_up(api, admin, task, configure):
    configure(max_writes_per_try=2)
    for _ in range(3):
        remember(task, "One.")
        remember(task, "Two.", B)
    refused(task.post(f"{ETL}/notes", json={"text": "Three."}), 413, "max_writes_per_try")
    assert (texts(admin), len(pending(admin))) == (["One."], 1)
    assert remember(api.client_of(task.task.retry()), "Three.")["outcome"] == "created"


@pytest.mark.parametrize(
    ("role", "declared", "status", "most_read"),
    [("admin", True, 413, 0), ("admin", False, 413, 61), (None, False, 401, 0)],
)
def test_a_huge_body_is_refused_before_it_is_read(api, role, declared, status, most_read):
    headers = [(b"content-type", b"application/json")]
    headers += [(b"authorization", f"Bearer {api.token(role)}".encode())] if role else []
    headers += [(b"content-length", b"1000000000")] if declared else []
    megabytes_read, sent = [], []

    async def receive():
        megabytes_read.append(1)
        return {"type": "http.request", "body": b" " * 2**20, "more_body": len(megabytes_read) < 1000}

    async def send(message):
        sent.append(message)

    request = {"type": "http", "method": "PUT", "path": ETL, "query_string": b"", "headers": headers}
    asyncio.run(api.app(request, receive, send))
    assert sent[0]["status"] == status
    assert len(megabytes_read) <= most_read


def test_a_missing_migration_is_named(admin, any_database):
    from airflow_agent_memory.store.tables import metadata

    metadata.drop_all(any_database.engine)
    refused(admin.get(ETL), 503, "airflow db migrate")
    refused(admin.put(ETL, json={"content": "a"}), 503, "airflow db migrate")
