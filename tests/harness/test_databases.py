import sqlalchemy as sa
from airflow.models import DagModel, TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.state import TaskScope, get_state_backend
from airflow.utils.session import create_session

from airflow_agent_memory import settings
from airflow_agent_memory.core import proof
from tests.harness.api import start_task


def test_a_retried_task_has_a_new_id_and_proof_and_its_first_try_in_history(any_database):
    first = start_task("etl", team="sales")
    second = first.retry()
    second.end(minutes_ago=6)

    assert (second.try_number, DagModel.get_team_name("etl")) == (2, "sales")
    key = proof.state_key(str(second.id), second.secret)
    assert get_state_backend().get(TaskScope("etl", "run_1", "agent"), key)
    with create_session() as session:
        assert session.bind.dialect.name == any_database.dialect
        assert session.scalar(sa.select(TaskInstanceHistory.task_instance_id)) == first.id != second.id
        assert session.get(TaskInstance, second.id).state == "success"


def test_reset_brings_back_the_migrated_database(any_database):
    start_task()
    with any_database.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE alembic_version")

    any_database.reset()

    with any_database.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM task_instance")) == 0
        assert connection.scalar(sa.text("SELECT count(*) FROM alembic_version")) == 1


def test_configure_changes_a_setting_that_was_already_read(configure):
    before = settings.max_note_length()
    configure(max_note_length=before + 1)
    assert settings.max_note_length() == before + 1
