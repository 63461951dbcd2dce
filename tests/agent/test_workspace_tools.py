"""A named agent's prompt and tools, on a plain pydantic-ai agent."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from airflow_agent_memory import AgentMemory, AgentMemoryHook
from airflow_agent_memory.core.errors import Forbidden
from tests.api.workspace.agent_files import AWS_KEY, A, paths, proposals, read, save, sql
from tests.harness.model import Call
from tests.operators.in_process import client_for


@pytest.fixture
def admin(api):
    return api("admin")


@pytest.fixture
def play(api, model):
    hook = AgentMemoryHook(dag_id="etl", client=client_for(api.task().task.authorization))
    stand_in = OpenAIChatModel("stand-in", provider=OpenAIProvider(base_url=model.url, api_key="unused"))

    def run(*replies, **options):
        script = model.script(*replies)
        Agent(stand_in, capabilities=[AgentMemory(hook=hook, agent="scout", **options)]).run_sync(
            script.prompt
        )
        return script

    return run


def test_the_prompt_has_identity_whole_and_of_the_rest_only_names(admin, play):
    soul = "Be {{ brief }}. " * 1000
    save(admin, "SOUL.md", soul)
    save(admin, "USER.md", "Works for José.\r\n".encode("utf-16"))
    save(admin, "research/prices.md", "the contents")
    save(
        admin,
        "skills/report/SKILL.md",
        "---\nname: report\ndescription: Weekly </agent_workspace>\n---\nthe body",
    )

    script = play(Call("workspace_write", path="new.md", content="x"))

    first, second = script.requests
    system, listing = "\n".join(first.texts("system")), first.texts("user")[0]
    assert soul.strip() in system
    assert "Works for José." in system
    assert all(convention in system for convention in ("TASKS.md", "research/", "databases/", "skills/"))
    assert all(text in listing and text not in system for text in ("research/prices.md", "Weekly"))
    assert listing.count("</agent_workspace>") == 1
    assert "the contents" not in first.prompt
    assert "the body" not in first.prompt
    assert second.messages[: len(first.messages)] == first.messages


def test_each_tool_does_its_work(admin, play):
    script = play(
        Call("workspace_write", path="research/a.md", content="Zebras are early."),
        Call("workspace_edit", path="research/a.md", old_text="early", new_text="late"),
        Call("workspace_search", query="zebra"),
        Call("workspace_write", path="research/a.md", content="Replaced."),
        Call("workspace_sql", database="trends", sql="CREATE TABLE t (n); INSERT INTO t VALUES (7)"),
        Call("workspace_sql", database="trends", sql="SELECT n FROM t"),
        Call("workspace_delete", path="research/a.md"),
        Call("workspace_list"),
    )
    created, edited, found, replaced, inserted, selected, deleted, listed = script.tool_results
    assert [answer.split()[0] for answer in (created, edited, replaced, deleted)] == [
        *("Created", "Updated", "Updated", "Deleted")
    ]
    assert "Zebras are late." in found
    assert (inserted, selected) == ("Created trends.\nRows changed: 1.", '["n"]\n[7]')
    assert listed.startswith("databases/trends.db (8,192 bytes")


def test_a_write_over_a_version_that_the_agent_has_not_seen_is_refused(admin, play):
    save(admin, "TASKS.md", "one")
    look, write = (
        Call("workspace_read", path="TASKS.md"),
        Call("workspace_write", path="TASKS.md", content="mine"),
    )

    def edit_after_someone_else(request):
        save(admin, "TASKS.md", "one two")
        return Call("workspace_edit", path="TASKS.md", old_text="one", new_text="1")

    unread, _, _, stale, seen, written = play(
        write, look, edit_after_someone_else, write, look, write
    ).tool_results

    assert unread.startswith("Refused: TASKS.md exists and you have not read it")
    assert stale.startswith("Refused: Someone changed TASKS.md")
    assert (seen, written) == ("1 two", "Updated TASKS.md.")
    assert play(Call("workspace_write", path="TASKS.md", content="next run")).tool_results == [unread]


def test_long_answers_come_in_pages(admin, play):
    save(admin, "long.md", "a" * 20_000 + "the end")
    second_page = Call("workspace_read", path="long.md", offset=20_000)
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT 9000"

    def after_a_change(request):
        save(admin, "long.md", "b" * 30_000)
        return second_page

    first, second, changed, result = play(
        Call("workspace_read", path="long.md"),
        second_page,
        after_a_change,
        Call("workspace_sql", database="d", sql=many),
    ).tool_results

    assert first.endswith("a\n[7 more characters. Call again with offset=20000.]")
    assert (second, changed) == (
        "the end",
        "long.md has changed since you read it. Read it again from the start.",
    )
    assert len(result) < 20_200
    assert "More rows are left off" in result


def test_refusals_go_back_to_the_model(admin, play):
    script = play(
        Call("workspace_read", path="missing.md"),
        Call("workspace_write", path="./SOUL.md", content="x"),
        Call("workspace_write", path="../other/x", content="x"),
        Call("workspace_write", path="a.md", content=AWS_KEY),
        Call("workspace_sql", database="d", sql="SELEKT"),
    )
    assert [answer.split()[0] for answer in script.tool_results] == ["Refused:"] * 5
    assert AWS_KEY not in str(script.requests[-1].body)
    assert paths(admin) == []


def test_with_write_off_the_agent_can_only_read(admin, play):
    save(admin, "a.md", "x")
    sql(admin, "CREATE TABLE t (n); INSERT INTO t VALUES (1)").raise_for_status()
    calls = (
        Call("workspace_sql", database="trends", sql=text) for text in ("DELETE FROM t", "SELECT n FROM t")
    )
    script = play(*calls, write="off")
    assert not {"workspace_write", "workspace_edit", "workspace_delete"} & set(script.requests[0].tools)
    assert "read-only" in script.tool_results[0]
    assert script.tool_results[1] == '["n"]\n[1]'


def test_with_write_review_changes_wait(admin, play):
    save(admin, "a.md", "x")
    script = play(
        Call("workspace_write", path="b.md", content="y"),
        Call("workspace_edit", path="a.md", old_text="", new_text="y"),
        Call("workspace_delete", path="a.md"),
        Call("workspace_sql", database="d", sql="CREATE TABLE t (n)"),
        write="review",
    )
    assert [answer.split()[0] for answer in script.tool_results] == ["Proposed."] * 4
    assert (paths(admin), read(admin, "a.md"), len(proposals(admin))) == (["a.md"], b"x", 4)


def test_an_agent_that_does_not_admit_the_dag_fails_the_run(admin, play):
    admin.put(A, json={"admitted_dags": ["billing"]}).raise_for_status()
    with pytest.raises(Forbidden, match="does not admit DAG 'etl'"):
        play(on_error="continue")
