"""Reading and changing an agent's files."""

import random
from itertools import product
from urllib.parse import quote

import pytest

from tests.api.workspace.agent_files import (
    AWS_KEY,
    A,
    at_once,
    chunk_bytes,
    edit,
    paths,
    put,
    read,
    refusal,
    save,
    versions,
)

NOISE = random.Random(0).randbytes(100_000)


def test_any_bytes_come_back_exactly_as_a_download(any_database, admin):
    files = {"a/b/noise.bin": NOISE, "empty": b"", "zeros": bytes(50_000), 'é "1" 100%.html': b"<script>\r\n"}
    for path, content in files.items():
        assert save(admin, quote(path), content)["outcome"] == "created"
    for path, content in files.items():
        response = admin.get(f"{A}/files/{quote(path)}")
        assert response.content == content
        assert response.headers["Content-Type"] == "application/octet-stream"
        assert response.headers["Content-Disposition"].startswith("attachment; filename*=UTF-8''")
    assert admin.get(A).json()["size"] == sum(map(len, files.values()))


def test_a_path_that_is_not_plainly_inside_the_workspace_is_refused(task):
    for path in (
        *(
            "/etc/passwd",
            "%2Fetc/passwd",
            "%2E%2E/x",
            "a/%2E%2E/%2E%2E/x",
            "..%2Fx",
            "..%5Cx",
            "%252E%252E/x",
        ),
        *("C:/x", "a//b", "a/", "", "a%00b", "a%1Bb", "a%FF", "x" * 501),
        *("%2E/SOUL.md", "soul.md", "SOUL.md%20", "SOUL.md.", "SOUL.md/x", "SOUL%252Emd/", "ＳOUL.md"),
    ):
        assert "path" in refusal(put(task, path, "x"), 400), path
    assert paths(task) == []


@pytest.mark.parametrize("path", ["SOUL.md%0A", "a.md%0A", "a%0Ab"])
def test_a_line_break_in_the_url_writes_nothing(admin, path):
    save(admin, "kept", "x")
    assert put(admin, path, "x").status_code in (400, 404)
    assert paths(admin) == ["kept"]


def test_a_name_cannot_be_a_file_and_a_folder(admin):
    save(admin, "research/a.md", "x")
    assert "research/a.md" in refusal(put(admin, "research", "x"), 409)
    assert "research/a.md" in refusal(put(admin, "research/a.md/b", "x"), 409)
    admin.delete(f"{A}/files/research/a.md").raise_for_status()
    save(admin, "research", "x")


def test_a_stale_etag_changes_nothing(admin):
    save(admin, "a.md", "one")
    stale = {"If-Match": admin.get(f"{A}/files/a.md").headers["ETag"]}
    save(admin, "a.md", "two", headers=stale)
    assert "changed a.md after you read it" in refusal(put(admin, "a.md", "three", headers=stale), 412)
    assert admin.delete(f"{A}/files/a.md", headers=stale).status_code == 412
    assert edit(admin, "a.md", "two", "three", headers=stale).status_code == 412
    assert put(admin, "a.md", "three", headers={"If-None-Match": "*"}).status_code == 412
    assert read(admin, "a.md") == b"two"


def test_concurrent_edits_all_count(any_database, api, admin):
    save(admin, "TASKS.md", "".join(f"- [ ] job {n}.\n" for n in range(10)))
    tasks = [api.task(map_index=n) for n in range(10)]

    def work(task):
        n = task.task.map_index
        edit(task, "TASKS.md", f"[ ] job {n}.", f"[x] job {n}.").raise_for_status()
        edit(task, "log.md", "", f"did {n}").raise_for_status()

    at_once(work, tasks)
    assert read(admin, "TASKS.md").count(b"[x]") == 10
    assert sorted(read(admin, "log.md").decode().splitlines()) == [f"did {n}" for n in range(10)]


def test_an_edit_that_cannot_be_placed_says_why(task):
    save(task, "a.md", "one one")
    save(task, "a.bin", NOISE)
    assert "more than once" in refusal(edit(task, "a.md", "one", "two"), 409)
    assert "does not hold" in refusal(edit(task, "a.md", "three", "two"), 409)
    assert "not a text file" in refusal(edit(task, "a.bin", "", "two"), 400)
    assert "no file b.md" in refusal(edit(task, "b.md", "one", "two"), 404)
    assert "NUL" in refusal(edit(task, "a.md", "", "\0"), 400)


def test_a_retried_call_applies_once_and_gets_the_same_answer(any_database, admin, task):
    key = {"Idempotency-Key": "once"}
    first, again = (edit(task, "log.md", "", "line\n", headers=key).json() for _ in range(2))
    assert (first, read(task, "log.md")) == (again, b"line\n")

    save(task, "a.md", "task", headers=key)
    save(admin, "a.md", "admin", headers=key)
    save(task, "a.md", "task", headers=key)
    assert read(task, "a.md") == b"admin"
    assert [task.delete(f"{A}/files/a.md", headers=key).status_code for _ in range(2)] == [200, 200]
    assert task.delete(f"{A}/files/a.md").status_code == 404


def test_the_size_limit_holds_exactly_under_concurrent_writers(any_database, admin, configure):
    configure(max_agent_bytes=10_000)
    save(admin, "SOUL.md", "s" * 4000)
    answers = at_once(lambda n: put(admin, f"f{n}", "x" * 1000), range(12))

    assert sorted(answer.status_code for answer in answers) == [200] * 6 + [413] * 6
    assert admin.get(A).json()["size"] == 10_000
    for content in ("x", "x" * 50_000, iter([b"x" * 50_000])):
        message = refusal(put(admin, "more", content), 413)
        assert "use 10,000 of their 10,000 bytes" in message
        assert "Largest files: SOUL.md (4,000)" in message
    configure(max_agent_bytes=5000)
    assert save(admin, "SOUL.md", "shorter")["outcome"] == "updated"


def test_an_identity_file_must_be_text_within_its_limit(admin, task):
    save(admin, "USER.md", "u" * 16_384)
    assert "max_identity_bytes" in refusal(put(admin, "USER.md", "u" * 16_385), 413)
    assert "max_identity_bytes" in refusal(edit(task, "USER.md", "", "more"), 413)
    assert "binary" in refusal(put(admin, "SOUL.md", NOISE[:500]), 400)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "shift_jis", "cp1251"]
)
def test_a_secret_is_refused_in_any_encoding(database, admin, encoding):
    text = f"Ключ для работы\nis {AWS_KEY} now\n"
    for content in (text.encode(encoding), text.encode(encoding) + b"\0\1"):
        message = refusal(put(admin, "a.txt", content), 400)
        assert "line 2" in message
        assert AWS_KEY not in message
    assert chunk_bytes(database) == 0


def test_a_secret_is_refused_in_a_path_or_made_by_an_edit(task):
    assert AWS_KEY not in refusal(put(task, f"keys/{AWS_KEY}", "x"), 400)
    save(task, "a.md", f"{AWS_KEY[:10]} HERE")
    assert edit(task, "a.md", " HERE", AWS_KEY[10:]).json()["code"] == "secret"


def test_writes_count_towards_the_limit_of_a_try(admin, task, configure):
    configure(max_writes_per_try=2)
    save(admin, "kept", "x")
    save(task, "a.md", "x")
    save(task, "a.md", "x")
    save(task, "SOUL.md", "x")
    assert "max_writes_per_try" in refusal(put(task, "b.md", "x"), 413)


def test_a_deleted_file_is_restored_from_its_history(any_database, admin, task):
    first = save(task, "a.bin", NOISE)["version"]
    save(admin, "a.bin", NOISE[:50_000] + b"changed")
    admin.delete(f"{A}/files/a.bin").raise_for_status()

    assert read(admin, "a.bin") is None
    assert read(admin, "a.bin", version=first) == NOISE
    assert read(admin, "other", version=first) is None
    admin.post(f"{A}/restore", json={"version": first}).raise_for_status()

    assert read(admin, "a.bin") == NOISE
    history = versions(admin, path="a.bin")
    assert [version["action"] for version in history] == ["restore", "delete", "write", "write"]
    assert (history[0]["author"]["user"], history[-1]["author"]["run_id"]) == ("admin", "run_1")
    assert chunk_bytes(any_database) < len(NOISE) + 16_384


def test_history_drops_its_oldest_versions_and_their_chunks(any_database, admin, configure):
    configure(max_agent_history_bytes=250_000)
    save(admin, "shares_chunks", random.Random(0).randbytes(100_000))
    for seed in range(8):
        save(admin, "a.bin", random.Random(seed).randbytes(100_000))

    kept = versions(admin, path="a.bin")
    assert [read(admin, "a.bin", version=version["id"]) for version in kept] == [
        random.Random(seed).randbytes(100_000) for seed in (7, 6, 5)
    ]
    assert read(admin, "shares_chunks") == NOISE
    assert chunk_bytes(any_database) == 400_000


@pytest.mark.parametrize("filler_lines", [1, 40_000])
def test_search_ranks_passages_and_names_their_place(admin, filler_lines):
    filler = "The nightly load of orders ran as usual.\n" * filler_lines
    save(admin, "log.md", f"{filler}\nThe load failed with ORA-01555 at the café.\n{filler}")
    save(admin, "research/study.md", "We study 供应商 prices.".encode("utf-16"))
    save(admin, "zebra.png", NOISE)

    def best(query):
        return admin.post(f"{A}/search", json={"q": query}).raise_for_status().json()["passages"][:1]

    [found] = best("why did the orders load fail with ORA-01555?")
    assert found["line"] + found["text"].partition("The load failed")[0].count("\n") == filler_lines + 2
    assert "ORA-01555" in found["text"]
    assert best("cafe") == [found]
    assert best("studies")[0]["path"] == best("供应")[0]["path"] == "research/study.md"
    assert best("zebra") == [{"path": "zebra.png", "line": 1, "text": ""}]
    assert best("unrelated") == best("") == []


def test_no_text_makes_a_route_fail(any_database, admin):
    texts = ["\\u0000", "\\ud800", "x" * 20_000]
    save(admin, "a.md", "x")
    bodies = {
        "edit": ['{"path": "@", "new_text": "x"}', '{"path": "a.md", "old_text": "@", "new_text": "@"}'],
        "sql": ['{"database": "@", "sql": "@"}', '{"database": "d", "sql": "SELECT ?", "parameters": ["@"]}'],
        "search": ['{"q": "@"}'],
        "restore": ['{"version": 99999999999999999999}'],
    }
    for route, templates in bodies.items():
        for body, text in product(templates, texts):
            headers = {"Content-Type": "application/json"}
            assert (
                admin.post(f"{A}/{route}", content=body.replace("@", text), headers=headers).status_code < 500
            )
    for query in ("files?prefix=%00", "history?path=%00", f"files?prefix={texts[-1]}"):
        assert admin.get(f"{A}/{query}").status_code < 500
