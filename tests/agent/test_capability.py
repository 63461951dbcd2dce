"""The capability on a plain pydantic-ai agent, with a given hook and no task context."""

import asyncio
import logging
import threading

import httpx
import pytest
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from airflow_agent_memory import AgentMemory, AgentMemoryHook
from airflow_agent_memory.core import errors
from airflow_agent_memory.hooks.client import MemoryClient
from tests.harness.model import Call
from tests.operators.in_process import B, client_for, notes, proposals, save

AWS_KEY = "AKIA" + "Q7W2E9R4T6Y1U3I8"
EMPTY_LOAD = {"id": None, "block": "", "notes": [], "left_out": 0, "tokens": 0}


@pytest.fixture
def hook(api):
    return AgentMemoryHook(dag_id="etl", client=client_for(api.task().task.authorization))


@pytest.fixture
def agent_with(model):
    def build(*capabilities):
        provider = OpenAIProvider(base_url=model.url, api_key="unused")
        return Agent(OpenAIChatModel("stand-in", provider=provider), capabilities=capabilities)

    return build


@pytest.fixture
def play(model, agent_with):
    def run(hook, *replies, about="", **options):
        script = model.script(*replies)
        script.result = agent_with(AgentMemory(hook=hook, **options)).run_sync(f"{script.prompt} {about}")
        return script

    return run


def hook_answering(respond):
    return AgentMemoryHook(dag_id="etl", client=MemoryClient.in_process(httpx.MockTransport(respond)))


def test_notes_are_user_level_guidance_is_system_level_and_both_stay_put(api, hook, play):
    save(api, "- Loads run at night\n")
    script = play(hook, Call("remember", text="Exports run at noon"))
    first, second = script.requests
    assert [message.role for message in first.messages] == ["system", "user", "user"]
    assert "Never save secrets" in first.messages[0].text
    assert "Loads run at night" in first.messages[1].text
    assert "Loads run at night" not in first.messages[0].text
    assert second.messages[:3] == first.messages
    assert b"Loads run at night" not in script.result.all_messages_json()
    assert sorted(first.tools) == ["forget", "recall", "remember"]


def test_the_prompt_chooses_the_notes_when_they_do_not_fit(api, hook, play):
    save(api, "- The zebra feed is late\n" + "".join(f"- Table t{n} has {n} columns\n" for n in range(499)))
    block = play(hook, about="why is the zebra feed late?", budget=100).requests[0].texts("user")[0]
    assert "The zebra feed is late" in block
    assert "more notes are not shown" in block


def test_the_tool_and_the_reminder_give_an_item_with_its_lead_in(api, hook, play):
    save(api, "Never do these:\n\n- Truncate orders\n- Drop orders\n\nUse UTC.\n")
    [found] = play(hook, Call("recall", query="orders")).tool_results
    assert found.count("Never do these:\\n- Truncate orders\\n- Drop orders") == 1
    block, *_, reminder = play(hook, about="truncate?", tools=False, filler=False).requests[0].texts("user")
    assert 'says: "Never do these:\\nTruncate orders' in reminder
    assert "Use UTC." not in block


def test_the_tools_correct_find_and_forget_in_the_order_they_were_called(api, hook, play):
    old = hook.remember("The owner is team A")
    script = play(
        hook,
        [
            Call("remember", text="The owner is team B", replaces=f"- [{old.id}] The owner is team A"),
            Call("remember", text="Sundays are quiet", replaces="", expires_in_days=3),
            Call("recall", query="owner"),
            Call("forget", note="The owner is team B"),
            Call("recall", query="owner"),
        ],
    )
    corrected, saved, found, forgotten, not_found = script.tool_results
    assert (corrected[:9], saved[:5], forgotten[:6]) == ("Corrected", "Saved", "Forgot")
    assert "The owner is team B" in found
    assert not_found == "No note matches."
    (note,) = api("admin").get(f"{B}/dags/etl/notes").json()["notes"]
    assert (note["text"], note["expires_at"] is not None) == ("Sundays are quiet", True)


def test_remember_names_a_close_note_and_merges_nothing(api, hook, play):
    old = hook.remember("The vendor API rate limit is 10 requests per second")
    script = play(hook, Call("remember", text="The vendor API rate limit is 20 requests per second"))
    assert f'replaces="{old.id}"' in script.tool_results[0]
    assert old.text in script.tool_results[0]
    assert len(notes(api)) == 2


def test_under_review_every_change_waits(api, hook, play):
    save(api, "- Old\n")
    script = play(hook, Call("remember", text="New"), Call("forget", note="Old"), write="review")
    assert [answer[:8] for answer in script.tool_results] == ["Proposed"] * 2
    assert notes(api) == ["Old"]
    assert len(proposals(api)) == 2


@pytest.mark.parametrize("options", [{"write": "off"}, {"as_of": "2999-01-01"}])
def test_read_only_memory_offers_no_way_to_write(api, hook, play, options):
    script = play(hook, Call("remember", text="New"), **options)
    assert script.requests[0].tools == ["recall"]
    assert "read-only" in script.requests[0].texts("system")[0]
    assert notes(api) == []


def test_refused_and_malformed_calls_go_back_to_the_model(api, hook, play):
    wrong = [Call("remember", text="x", scope="team"), Call("remember"), Call("remember", text="x", key="k")]
    refused = [
        Call("forget", note="Nothing"),
        Call("remember", text="long " * 1000),
        Call("remember", text=" "),
    ]
    for calls, sign in ((wrong, '"loc"'), (refused, "Refused:")):
        script = play(hook, *calls, "Gave up.")
        assert script.result.output == "Gave up."
        assert [sign in answer for answer in script.tool_results] == [True] * 3
    assert notes(api) == []


def test_a_secret_is_refused_and_masked_in_the_transcript_unless_the_server_allows_it(
    api, hook, play, configure
):
    script = play(hook, Call("remember", text=f"Use {AWS_KEY} for S3"))
    assert script.tool_results[0].startswith("Refused:")
    assert AWS_KEY.encode() not in script.result.all_messages_json()
    assert notes(api) == []
    configure(secret_allow_patterns=AWS_KEY)
    play(hook, Call("remember", text=f"Use {AWS_KEY} for S3"))
    assert notes(api) == [f"Use {AWS_KEY} for S3"]


def test_the_log_tells_what_was_written_whatever_the_model_claims(hook, play, caplog):
    caplog.set_level(logging.INFO)
    play(hook, "Saved!")
    assert "Memory: this run wrote nothing." in caplog.text
    play(hook, Call("remember", text="A fact"), Call("remember", text="A fact"))
    assert "Memory: this run's writes: 1 created, 1 existing." in caplog.text


def test_a_person_with_no_dag_writes_global_memory(api, play):
    person = AgentMemoryHook(client=client_for(f"Bearer {api.token('admin')}"))
    script = play(person, Call("remember", text="We use UTC"))
    assert "goes to global memory" in script.requests[0].texts("system")[0]
    assert notes(api, path="") == ["We use UTC"]


def test_runs_of_one_agent_share_no_state_and_do_not_block_the_loop(model, agent_with):
    both_inside = threading.Barrier(2, timeout=60)

    def respond(request):
        both_inside.wait()
        return httpx.Response(200, json={**EMPTY_LOAD, "block": request.content.decode()})

    agent = agent_with(AgentMemory(hook=hook_answering(respond)))
    scripts = [model.script(Call("recall", query="x")) for _ in range(2)]

    async def both():
        await asyncio.gather(*(agent.run(script.prompt) for script in scripts))

    asyncio.run(both())
    for script in scripts:
        assert script.prompt in script.requests[-1].texts("user")[0]
        assert script.tool_results == ["No note matches."]


def test_on_error_decides_what_an_outage_does(play, configure):
    configure(retry_seconds=0)
    down = hook_answering(lambda request: httpx.Response(503))
    with pytest.raises(errors.Unavailable):
        play(down)
    (request,) = play(down, on_error="continue").requests
    assert (request.tools, len(request.messages)) == ([], 1)

    down_later = hook_answering(
        lambda request: httpx.Response(200 if request.url.path.endswith("load") else 503, json=EMPTY_LOAD)
    )
    with pytest.raises(errors.Unavailable):
        play(down_later, Call("remember", text="A fact"))
    script = play(down_later, Call("remember", text="A fact"), on_error="continue")
    assert script.tool_results[0].startswith("Failed:")


def test_disabled_memory_adds_nothing(play):
    (request,) = play(None, enabled=False).requests
    assert (request.tools, len(request.messages)) == ([], 1)


def test_misuse_is_named(agent_with, play):
    with pytest.raises(errors.InvalidInput, match="Did you mean 'budget'"):
        AgentMemory(budgett=5)
    with pytest.raises(errors.InvalidInput, match="Give the key to the hook"):
        AgentMemory(hook=AgentMemoryHook(), key="acme")
    with pytest.raises(errors.InvalidInput, match="An agent has one memory"):
        agent_with(AgentMemory(), AgentMemory(key="acme")).run_sync("Hello")
    with pytest.raises(errors.InvalidInput, match="'budget' is a template"):
        play(None, budget="{{ params.budget }}")
    with pytest.raises(errors.NotConfigured, match="No task is running"):
        play(None)


def test_a_streamed_run_gets_its_notes_and_masks_a_secret_too(api, hook, model, agent_with):
    save(api, "- Loads run at night\n")
    script = model.script(Call("remember", text=f"Use {AWS_KEY} for S3"))

    async def stream():
        async with agent_with(AgentMemory(hook=hook)).run_stream(script.prompt) as streamed:
            await streamed.get_output()
            return streamed.all_messages_json()

    assert AWS_KEY.encode() not in asyncio.run(stream())
    assert "Loads run at night" in script.requests[0].prompt
    assert script.tool_results[0].startswith("Refused:")


def test_without_tools_the_closest_note_is_repeated_after_the_request(api, hook, play):
    save(api, '- The zebra feed is "late"\n- The orders feed has no header\n')
    (request,) = play(hook, about="where is the zebra feed?", tools=False).requests
    block, _, reminder = request.texts("user")
    assert "no header" in block
    assert reminder.startswith(r'The closest note says: "The zebra feed is \"late\""')
    assert len(play(hook, about="hello", tools=False).requests[0].texts("user")) == 2
