"""Tests of your own DAGs. They need no server, no migrated Airflow and no model."""

import pytest
from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from airflow.sdk import DAG, task
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from airflow_agent_memory import AgentMemoryHook, AgentOperator
from airflow_agent_memory.testing import temporary_memory


@pytest.fixture
def memory():
    with temporary_memory(dag_id="etl", notes=["The feed is late on Mondays."]) as hook:
        yield hook


@pytest.fixture
def model(monkeypatch):
    """A model that saves one note, and then answers with what it was sent."""

    def reply(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("remember", {"text": "Refunds come in a second file."})])
        return ModelResponse([TextPart("\n".join(part.content for part in messages[0].parts))])

    monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", '{"conn_type": "pydanticai"}')
    monkeypatch.setattr(PydanticAIHook, "get_conn", lambda hook: FunctionModel(reply))


def test_code_that_uses_the_hook(memory):
    AgentMemoryHook().forget("The feed is late on Mondays.")

    assert memory.recall("feed") == []


def test_an_operator(memory, model):
    operator = AgentOperator(task_id="check", prompt="Check the feed.", memory=True)

    answer = operator.execute({})

    assert "The feed is late on Mondays." in answer
    assert "Refunds come in a second file." in memory.get_memory()


def test_a_whole_dag(memory):
    with DAG("etl") as dag:  # Or import it from your DAG file.

        @task
        def load(agent_memory=None):
            agent_memory.remember(f"The last load knew {len(agent_memory.load().notes)} note.")

        load()

    assert dag.test().state == "success"
    assert memory.get_memory() == "- The feed is late on Mondays.\n- The last load knew 1 note.\n"
