"""The workspace from a task, under ``dag.test()``."""

from datetime import timedelta

import pytest
from airflow.sdk import task
from airflow.sdk.log import mask_secret

from airflow_agent_memory import AgentMemoryHook, AgentOperator
from airflow_agent_memory.core.errors import InvalidInput, PreconditionFailed, SecretRefused
from tests.api.workspace.agent_files import AWS_KEY, paths, read, rows, save
from tests.harness.model import Call, Failure
from tests.operators.in_process import client_for, new_dag, run


@pytest.fixture
def hook(api):
    return AgentMemoryHook(dag_id="etl", agent="scout", client=client_for(api.task().task.authorization))


def test_files_and_values_come_back_as_they_were_sent(hook):
    path = "a b/100% #1?.bin"
    assert hook.workspace_write(path, b"\0\xff").outcome == "created"
    assert hook.workspace_read_bytes(path) == b"\0\xff"
    assert [(file.path, file.size) for file in hook.workspace_list("a b/")] == [(path, 2)]
    assert hook.workspace_sql("d", "SELECT ?, ?, x'00'", ["it's", None]).rows == [("it's", None, b"\0")]


def test_a_name_that_holds_a_secret_never_gets_into_a_url(hook, monkeypatch):
    monkeypatch.setattr(hook.get_conn(), "request", lambda *route, **_: pytest.fail(f"Sent to {route}"))
    for call in (
        hook.workspace_read,
        hook.workspace_list,
        hook.workspace_delete,
        hook.session_read,
        hook.session_delete,
        lambda name: hook.workspace_write(name, "x"),
        lambda name: hook.for_agent(name).workspace_list(),
    ):
        with pytest.raises(SecretRefused):
            call(AWS_KEY)


def test_a_hook_overwrites_a_file_unless_it_has_changed_since_the_hook_read_it(api, hook):
    save(api("admin"), "a.md", "one")
    hook.workspace_write("a.md", "two")
    save(api("admin"), "a.md", "three")
    for change in (lambda: hook.workspace_write("a.md", "four"), lambda: hook.workspace_delete("a.md")):
        with pytest.raises(PreconditionFailed):
            change()
    hook.workspace_write("a.md", hook.workspace_read("a.md") + " four")
    assert hook.workspace_read("a.md") == "three four"


def test_a_hook_needs_an_agent():
    client = client_for("unused")
    with pytest.raises(InvalidInput, match="needs an agent"):
        AgentMemoryHook(dag_id="etl", client=client).workspace_list()


def test_a_value_that_the_tasks_masker_knows_is_refused(api):
    known = "quince" + "Harbour7lamp"

    @task
    def leak(agent_memory=None):
        mask_secret(known)
        hook = agent_memory.for_agent("scout")
        hook.workspace_write("a.md", "harmless")
        for call in (
            lambda: hook.workspace_write("b.md", known),
            lambda: hook.workspace_write("b.md", f"It is {known}".encode("utf-16")),
            lambda: hook.workspace_write(known, "x"),
            lambda: hook.workspace_edit("a.md", "", known),
            lambda: hook.workspace_sql("d", f"CREATE TABLE t AS SELECT '{known}'"),
            lambda: hook.workspace_sql("d", "CREATE TABLE t AS SELECT ?", [known]),
        ):
            with pytest.raises(SecretRefused):
                call()
        hook.workspace_write("done", "")

    with new_dag() as dag:
        leak()
    run(dag)
    assert paths(api("admin")) == ["a.md", "done"]


def test_a_durable_retry_gets_the_first_trys_prompt_although_files_changed(api, model_connection):
    admin, failures = api("admin"), iter([Failure()])
    save(admin, "SOUL.md", "The first soul.")

    def fail_once(request):
        save(admin, "SOUL.md", "The second soul.")
        return next(failures, "Done.")

    script = model_connection.script(
        Call("workspace_edit", path="log.md", old_text="", new_text="once"),
        Call(
            "workspace_sql",
            database="trends",
            sql="CREATE TABLE IF NOT EXISTS t (n); INSERT INTO t VALUES (1)",
        ),
        fail_once,
    )
    with new_dag() as dag:
        retry = {"retries": 1, "retry_delay": timedelta(0)}
        AgentOperator(task_id="agent", prompt=script.prompt, memory={"agent": "scout"}, durable=True, **retry)
    run(dag)

    assert len(script.requests) == 4
    assert script.requests[3].messages == script.requests[2].messages
    assert (read(admin, "log.md"), rows(admin, "SELECT n FROM t")) == (b"once", [[1]])
