import asyncio

import pytest
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.harness.model import Call, Failure


@pytest.fixture
def agent(model):
    def double(number: int) -> int:
        return 2 * number

    provider = OpenAIProvider(base_url=model.url, api_key="unused")
    return Agent(OpenAIChatModel("stand-in", provider=provider), tools=[double])


def test_concurrent_runs_each_play_a_script_from_its_start(model, agent):
    script = model.script(Call("double", number=21), lambda request: f"It is {request.texts('tool')[0]}.")

    async def run_three():
        return await asyncio.gather(*(agent.run(script.prompt) for _ in range(3)))

    assert [result.output for result in asyncio.run(run_three())] == ["It is 42."] * 3
    assert len(script.requests) == 6


def test_tool_calls_and_text_are_streamed(model, agent):
    script = model.script([Call("double", number=1), Call("double", number=2)], "Two and four.")

    async def stream():
        async with agent.run_stream(script.prompt) as result:
            return [piece async for piece in result.stream_text(delta=True, debounce_by=None)]

    assert asyncio.run(stream()) == ["Two ", "and ", "four."]
    assert script.tool_results == ["2", "4"]


def test_a_failure_is_an_http_error(model, agent):
    with pytest.raises(ModelHTTPError, match="400"):
        asyncio.run(agent.run(model.script(Failure()).prompt))
