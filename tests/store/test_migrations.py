import pytest
import sqlalchemy as sa
from airflow.utils.session import create_session
from alembic import command

from airflow_agent_memory.store.manager import AgentMemoryDBManager
from tests.api.memory import B, ok, remember, texts
from tests.api.workspace.agent_files import chunk_bytes, read, save


def our_tables(database):
    return {name for name in sa.inspect(database.engine).get_table_names() if "agent_memory" in name}


def test_the_migrations_make_what_the_models_declare(any_database):
    with create_session() as session:
        manager = AgentMemoryDBManager(session)
        config = manager.get_alembic_config()
        command.downgrade(config, "base")
        assert our_tables(any_database) == {manager.version_table_name}
        manager.upgradedb(use_migration_files=True)
    command.check(config)


def test_a_downgrade_to_the_first_schema_keeps_notes_and_drops_held_changes(any_database, api):
    task = api.task("etl")
    remember(task, "Stays.", evidence={"source": "tool", "quote": "A quote"})
    save(task, "stays.md", "Stays")
    save(task, "held.md", "Only held", params={"hold": "run"})
    with create_session() as session:
        manager = AgentMemoryDBManager(session)
        command.downgrade(manager.get_alembic_config(), "0001")
        assert not [name for name in our_tables(any_database) if "held" in name]
        manager.upgradedb(use_migration_files=True)
    assert (texts(task), read(task, "stays.md")) == (["Stays."], b"Stays")
    assert chunk_bytes(any_database) == len("Stays")


def test_a_downgrade_that_would_lose_a_shared_memory_changes_nothing(any_database, api):
    ok(api("admin").put(f"{B}/shared/warehouse/access", json={"admitted_dags": ["etl"]}))
    before = our_tables(any_database)
    with (
        create_session() as session,
        pytest.raises(RuntimeError, match=r"\(warehouse\). Nothing was changed"),
    ):
        AgentMemoryDBManager(session).downgrade("0001")
    assert our_tables(any_database) == before


def test_db_reset_drops_our_tables(database):
    with create_session() as session:
        AgentMemoryDBManager(session).resetdb(skip_init=True)
    assert our_tables(database) == set()
