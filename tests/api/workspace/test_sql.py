"""SQL on an agent's databases."""

import sqlite3
import threading
from contextlib import closing

import pytest

from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.workspace import changes, contents
from airflow_agent_memory.store.database import writing
from tests.api.workspace.agent_files import (
    AWS_KEY,
    A,
    at_once,
    paths,
    put,
    read,
    refusal,
    rows,
    save,
    sql,
    sqlite_file,
    stored,
    versions,
)

MB = 1024 * 1024
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture
def table(admin):
    save(admin, "TASKS.md", "")
    sql(admin, "CREATE TABLE t (n INTEGER)").raise_for_status()


def test_twenty_tasks_leave_twenty_rows_in_a_file_that_sqlite_opens(any_database, api, admin, tmp_path):
    script = "CREATE TABLE IF NOT EXISTS t (n); INSERT INTO t VALUES (1)"
    at_once(lambda task: sql(task, script).raise_for_status(), [api.task(map_index=n) for n in range(20)])

    (tmp_path / "copy.db").write_bytes(read(admin, "databases/trends.db"))
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        assert copy.execute("SELECT count(*) FROM t").fetchall() == [(20,)]
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_write_by_another_replica_in_the_middle_of_a_statement_is_kept(admin, table, monkeypatch, tmp_path):
    other = [sqlite_file(tmp_path / "other.db", "CREATE TABLE t (n); INSERT INTO t VALUES (1)")]
    submit = changes.submit

    def overtaken(*arguments):
        if other:
            save(admin, "databases/trends.db", other.pop())
        return submit(*arguments)

    monkeypatch.setattr(changes, "submit", overtaken)
    sql(admin, "INSERT INTO t VALUES (2)").raise_for_status()
    assert rows(admin, "SELECT n FROM t") == [[1], [2]]


def test_a_retried_insert_applies_once(task, table):
    key = {"Idempotency-Key": "once"}
    answers = at_once(
        lambda _: sql(task, "INSERT INTO t VALUES (7) RETURNING n", headers=key).json(), range(3)
    )
    assert [(answer["outcome"], answer["rows"]) for answer in answers] == [("updated", [[7]])] * 3
    assert rows(task, "SELECT n FROM t") == [[7]]


def test_reading_makes_no_version_and_no_file(admin, task, table):
    before = versions(admin)
    answer = sql(task, "SELECT ? AS a, ?, ?, x'00ff', 9e999, CAST(x'ff' AS TEXT)", "it's", 2.5, None).json()
    assert answer["rows"] == [["it's", 2.5, None, {"hex": "00ff"}, "inf", "\ufffd"]]
    assert (answer["columns"][0], answer["outcome"]) == ("a", "unchanged")
    sql(task, "SELECT 1", database="new").raise_for_status()
    sql(task, "CREATE TEMP TABLE x (n); DELETE FROM t WHERE n = 1").raise_for_status()
    assert "There is no databases/new.db yet" in refusal(sql(task, "SELECT * FROM t", database="new"), 400)
    insert = {"database": "trends", "sql": "INSERT INTO t VALUES (1)", "read_only": True}
    assert "read-only" in refusal(task.post(f"{A}/sql", json=insert), 403)
    assert versions(admin) == before


def test_statements_apply_all_together_or_not_at_all(task, table):
    assert "no such table" in refusal(sql(task, "INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)"), 400)
    assert "COMMIT" in refusal(sql(task, "BEGIN; INSERT INTO t VALUES (1)"), 400)
    script = """
        BEGIN; -- it's; a comment
        CREATE TABLE users (name TEXT, password TEXT);
        CREATE TRIGGER copy AFTER INSERT ON t BEGIN INSERT INTO users VALUES (';', NULL); END;
        INSERT INTO t VALUES (2); COMMIT; VACUUM; SELECT n, name FROM t, users; -- done"""
    assert rows(task, script) == [[2, ";"]]


def test_what_an_analyst_needs_is_allowed(task, table):
    assert rows(task, "PRAGMA table_info(t)")[0][1] == "n"
    assert rows(task, "SELECT sum(value) FROM json_each('[1, 2]')") == [[3]]
    search = "CREATE VIRTUAL TABLE f USING fts5(x); INSERT INTO f VALUES ('red fox'); SELECT x FROM f('fox')"
    assert rows(task, search) == [["red fox"]]
    for name in ("trends.db", "databases/trends", "databases/trends.db"):
        assert sql(task, "SELECT n FROM t", database=name).status_code == 200


def test_a_statement_reaches_nothing_outside_its_database(task, table, tmp_path):
    outside = tmp_path / "outside.db"
    for statement in (
        f"ATTACH '{outside}' AS other",
        f"ATTACH '' || '{outside}' AS other",
        f"SELECT 1; VACUUM INTO '{outside}'",
        f"SELECT load_extension('{outside}')",
        f"PRAGMA temp_store_directory = '{tmp_path}'",
        "PRAGMA Writable_Schema = ON",
        "PRAGMA journal_mode = WAL",
        "PRAGMA hard_heap_limit = 0",
        "PRAGMA max_page_count = 1000000000",
        "SELECT * FROM pragma_database_list",
    ):
        assert "may not use" in refusal(sql(task, statement), 400)
    for name in (str(outside), "../SOUL.md", "databases/../../x.db"):
        assert "path" in refusal(sql(task, "CREATE TABLE x (n)", database=name), 400)
    assert list(tmp_path.iterdir()) == []
    assert paths(task) == ["TASKS.md", "databases/trends.db"]


def test_a_secret_is_refused_in_sql_and_its_parameters(task, table):
    assert sql(task, f"INSERT INTO t VALUES ('{AWS_KEY}')").json()["code"] == "secret"
    assert sql(task, "INSERT INTO t VALUES (?)", AWS_KEY).json()["code"] == "secret"


def test_a_secret_is_refused_in_a_text_value_of_an_uploaded_database(admin, tmp_path):
    harmless = "CREATE TABLE t (a, b); INSERT INTO t VALUES ('password:', 'Ab3dEf6hIj9k'), (x'00', char(0))"
    save(admin, "databases/trends.db", sqlite_file(tmp_path / "a.db", harmless))
    for number, table in enumerate(('TABLE "a""b" (a, b)', 'VIRTUAL TABLE "a""b" USING fts5(a, b)')):
        script = f"""CREATE {table}; INSERT INTO "a""b" VALUES ('aws', '{AWS_KEY}')"""
        message = refusal(put(admin, "keys.bin", sqlite_file(tmp_path / f"{number}.db", script)), 400)
        assert message.startswith("A value in the table 'a\"b")
        assert AWS_KEY not in message
    assert paths(admin) == ["databases/trends.db"]


def test_time_is_limited_also_within_one_function_call_and_in_a_files_view(admin, configure, tmp_path):
    configure(sql_timeout=1)
    view = f"CREATE VIEW v AS {ENDLESS} SELECT count(*) FROM n"
    save(admin, "databases/trends.sqlite", sqlite_file(tmp_path / "view.db", view))
    one_call = "SELECT instr(printf('%.*c', 15000000, 'a'), printf('%.*c', 5000000, 'a') || 'b')"
    for statement in ("SELECT * FROM v", one_call):
        assert "time limit of 1 s" in refusal(sql(admin, statement), 413)


def test_memory_size_and_results_are_limited(task, table, configure):
    configure(sql_timeout=120)
    assert "memory" in refusal(sql(task, "SELECT zeroblob(900000000)"), 413)
    assert "memory" in refusal(sql(task, f"{ENDLESS} SELECT zeroblob(1000000) FROM n ORDER BY i"), 413)
    many = sql(task, f"{ENDLESS} SELECT i FROM n").json()
    assert (len(many["rows"]), many["truncated"]) == (10_000, True)
    wide = sql(task, f"{ENDLESS} SELECT hex(zeroblob(200000)) FROM n").json()
    assert (len(wide["rows"]), wide["truncated"]) == (2, True)
    assert "too large" in refusal(sql(task, "SELECT ?", 10**30), 400)
    configure(max_agent_bytes=100_000)
    assert "Largest files" in refusal(sql(task, f"{ENDLESS} INSERT INTO t SELECT i FROM n"), 413)
    with closing(sqlite3.connect(":memory:")) as here:
        assert here.execute("PRAGMA hard_heap_limit").fetchone() == (0,)


def test_others_write_while_a_statement_runs(admin, table, monkeypatch):
    check, written = contents.check, threading.Event()

    def write_first(path, data):
        if path == "databases/trends.db":  # The statement's result is checked before it is stored.
            at_once(lambda _: save(admin, "a.md", "x"), [1])
            written.set()
        return check(path, data)

    monkeypatch.setattr(contents, "check", write_first)
    sql(admin, "INSERT INTO t VALUES (1)").raise_for_status()
    assert written.is_set()


def test_an_uploaded_file_in_wal_mode_works_and_a_damaged_one_is_named(admin, tmp_path):
    wal = sqlite_file(
        tmp_path / "wal.db", "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)"
    )
    save(admin, "databases/trends.db", wal)
    assert rows(admin, "SELECT n FROM t") == [[1]]
    assert read(admin, "databases/trends.db") == wal
    sql(admin, "INSERT INTO t VALUES (2)").raise_for_status()
    assert rows(admin, "SELECT n FROM t") == [[1], [2]]

    save(admin, "databases/trends.db", wal[:100] + b"\xff" * 8000)
    assert "malformed" in refusal(sql(admin, "SELECT n FROM t"), 400)
    save(admin, "databases/trends.db", "a,b\n")
    assert "not a SQLite database" in refusal(sql(admin, "SELECT n FROM t"), 400)


def test_a_hundred_inserts_into_20_mb_grow_storage_by_less_than_20_mb(database, admin, task, tmp_path):
    script = f"""
        CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, body BLOB); CREATE INDEX by_name ON t (name);
        {ENDLESS} INSERT INTO t SELECT i, hex(randomblob(8)), randomblob(950) FROM n LIMIT 20000"""
    big = sqlite_file(tmp_path / "big.db", script)
    assert len(big) > 20 * MB
    save(admin, "databases/trends.db", big)

    def storage():
        return stored(database, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")

    insert = "INSERT INTO t (name, body) VALUES (hex(randomblob(8)), randomblob(950))"
    before = storage()
    # These are stored as the route stores them, without its slow copying of 20 MB to a process and back.
    caller = Trusted("tests")
    agent = agents.use(caller, "scout")
    for _ in range(95):
        content = contents.check("databases/trends.db", sqlite_file(tmp_path / "big.db", insert))
        with writing() as connection:
            contents.commit(connection, caller, agent, content, "sql", reason=insert)
    before_the_route = storage()
    for _ in range(5):
        sql(task, insert).raise_for_status()

    assert storage() - before_the_route < 20 * MB * 5 / 100
    print(f"Storage grew by {(storage() - before) / MB:.1f} MB.")
    assert storage() - before < 20 * MB
    assert rows(task, "SELECT count(*) FROM t") == [[20_100]]
    assert len(versions(admin, limit=200)) == 101
