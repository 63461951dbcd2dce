"""What every database must do the same, seen through the service that is the store's only user."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pytest
import sqlalchemy as sa

from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, history, overview, reading, writing
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.service.runs import task_identity
from airflow_agent_memory.service.search import retrieval
from tests.harness.api import start_task

pytestmark = pytest.mark.usefixtures("any_database")

ADMIN = Trusted("admin")
ETL = Scope("etl")


def texts(scope=ETL):
    return [note.text for note in reading.page(ADMIN, scope, 1000).notes]


def at_once(call):
    tasks = [start_task(map_index=index) for index in range(20)]
    with ThreadPoolExecutor(20) as threads:
        return list(
            threads.map(lambda task: call(task_identity.authenticate(str(task.id), task.secret)), tasks)
        )


def test_twenty_tasks_at_once_make_one_note_of_one_fact_and_twenty_of_twenty():
    def work(task):
        writing.remember(task, ETL, f"Fact {task.author.map_index}", inherit=True)
        writing.remember(task, GLOBAL, "One proposal.")
        retrieval.load(task, ETL)
        return writing.remember(task, Scope("etl", "same"), "The same fact.").outcome

    assert sorted(at_once(work)) == ["created"] + ["existing"] * 19
    assert texts(Scope("etl", "same")) == ["The same fact."]
    assert sorted(texts()) == sorted(f"Fact {n}" for n in range(20))
    assert len(retrieval.search(ADMIN, ETL, "fact", 100)) == 20
    assert [proposal.repeats for proposal in proposals.listed(ADMIN, 10).proposals] == [19]


def test_a_limit_holds_exactly_under_concurrent_writers(configure):
    configure(max_scope_notes=7)

    def work(task):
        try:
            return writing.remember(task, ETL, f"Fact {task.author.map_index}").outcome
        except LimitExceeded:
            return "full"

    assert at_once(work).count("created") == len(texts()) == 7


def test_names_that_differ_only_slightly_are_separate_memories():
    scopes = [Scope(dag_id) for dag_id in ("etl_a", "etl-a", "etl_ab", "ETL_A")]
    scopes += [
        Scope("keyed", key) for key in ("cafe", "café", "Cafe", "cafe ", "%", "_", "🙂", "🙃", "数" * 250)
    ]
    for number, scope in enumerate(scopes):
        writing.remember(ADMIN, scope, f"Note {number}")
    documents.clear(ADMIN, scopes[0])
    assert [texts(scope) for scope in scopes] == [[]] + [[f"Note {n}"] for n in range(1, len(scopes))]
    assert overview.keys(ADMIN, "keyed") == sorted(scope.key for scope in scopes[4:])


def test_text_and_times_come_back_exactly():
    document = "- {{ var.value.x }} <script> 100% a_b \\ ' \" :name 🙂 数据\r\n\n" + "long " * 50_000
    documents.put(ADMIN, ETL, document)
    assert documents.get(ADMIN, ETL).content == document
    far = datetime(2100, 1, 2, 3, 4, 5, 678901, tzinfo=UTC)
    note = writing.remember(ADMIN, ETL, "Lasts.", expires_at=far)
    assert reading.get(ADMIN, ETL, note.id).expires_at == far


def test_a_crash_at_any_statement_of_a_correction_leaves_the_old_note_whole(any_database):
    class Crash(BaseException):
        pass

    def count_down(*_):
        if next(statements) == crash_at:
            raise Crash

    writing.remember(ADMIN, ETL, "Owner is A")
    for crash_at in count():
        statements = count()
        sa.event.listen(any_database.engine, "after_cursor_execute", count_down)
        try:
            writing.remember(ADMIN, ETL, "Owner is B", replaces="Owner is A")
            break
        except Crash:
            pass
        finally:
            sa.event.remove(any_database.engine, "after_cursor_execute", count_down)
        assert (texts(), history.page(ADMIN, ETL, 10).total_entries) == (["Owner is A"], 1), crash_at
    assert crash_at > 5
    assert texts() == ["Owner is B"]
