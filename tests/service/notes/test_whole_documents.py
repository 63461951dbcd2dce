from functools import partial

import pytest

from airflow_agent_memory.core.errors import PreconditionFailed
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import preconditions
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import commits, documents, writing
from airflow_agent_memory.store import database as connections
from airflow_agent_memory.store import scopes

CALLER, ETL = Trusted("test"), Scope("etl")


def save_while_a_task_writes(content, if_match=None):
    compare = partial(documents.change_to, parsed=documents.parse(content))
    pending = ["Written meanwhile."]

    def plan(connection, state):
        change = compare(connection, state)
        if pending:
            writing.remember(CALLER, ETL, pending.pop())
        return change

    with documents.planned(ETL, plan, if_match) as (connection, state, change):
        commits.commit(connection, CALLER, state, "put", change)


@pytest.mark.parametrize("before", ["", "- Old.\n"])
def test_a_save_is_compared_again_if_someone_wrote_meanwhile(any_database, before):
    if before:
        documents.put(CALLER, ETL, before)
    save_while_a_task_writes("- New.\n")
    assert documents.get(CALLER, ETL).content == "- New.\n"


def test_an_etag_that_goes_stale_during_the_comparison_is_refused(database):
    revision = documents.put(CALLER, ETL, "- Old.\n")
    with pytest.raises(PreconditionFailed):
        save_while_a_task_writes("- New.\n", preconditions.etag(revision))
    assert documents.get(CALLER, ETL).content == "- Old.\n- Written meanwhile.\n"


def test_a_read_gives_its_revision_whatever_is_saved_meanwhile(any_database):
    documents.put(CALLER, ETL, "- One.\n- Two.\n")
    with connections.reading() as connection:
        state = scopes.get(connection, ETL)
    for later in ("- One.\n- Two.\n- Three.\n", "- Two.\n"):
        documents.put(CALLER, ETL, later)
        with connections.reading() as connection:
            assert documents.content_at(connection, state, state.revision) == "- One.\n- Two.\n"


def test_a_document_of_several_batches_comes_back_whole(any_database):
    content = "".join(f"- Table {number} is late.\n" for number in range(4500))
    documents.put(CALLER, ETL, content)
    assert documents.get(CALLER, ETL).content == content
