import sqlalchemy as sa
from airflow.utils.session import create_session
from alembic import command

from airflow_agent_memory.store.manager import AgentMemoryDBManager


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


def test_db_reset_drops_our_tables(database):
    with create_session() as session:
        AgentMemoryDBManager(session).resetdb(skip_init=True)
    assert our_tables(database) == set()
