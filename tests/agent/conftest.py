import pytest
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from airflow_agent_memory import AgentMemory, AgentMemoryHook
from tests.harness.learner import LOG, Learner
from tests.operators.in_process import client_for


@pytest.fixture
def learner():
    with Learner() as learner:
        yield learner


@pytest.fixture
def ask(api, learner):
    """Runs a plain agent on ``learner``, with the memory options given, as a task of the DAG ``etl``."""
    client = client_for(api.task().task.authorization)
    model = OpenAIChatModel("stand-in", provider=OpenAIProvider(base_url=learner.url, api_key="unused"))

    def run(prompt=LOG, *, key=None, own_tools=(), limits=None, **options):
        memory = AgentMemory(hook=AgentMemoryHook(dag_id="etl", key=key, client=client), **options)
        return Agent(model, capabilities=[memory], tools=own_tools).run_sync(prompt, usage_limits=limits)

    return run
