"""Notes in each of common.ai's own operators and decorators. Most decorators render a prompt once more."""

import jinja2
import pytest
import sqlalchemy as sa
from airflow.providers.common.ai.operators.agent import AgentOperator as StockAgentOperator
from airflow.providers.common.ai.operators.llm import LLMOperator
from airflow.providers.common.ai.operators.llm_batch import LLMBatchOperator
from airflow.providers.common.ai.operators.llm_branch import LLMBranchOperator
from airflow.providers.common.ai.operators.llm_file_analysis import LLMFileAnalysisOperator
from airflow.providers.common.ai.operators.llm_schema_compare import LLMSchemaCompareOperator
from airflow.providers.common.ai.operators.llm_sql import LLMSQLQueryOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import TaskGroup, task

from airflow_agent_memory import AgentMemory, AgentMemoryHook, AgentOperator, escape_templates
from airflow_agent_memory.testing import temporary_memory
from tests.harness.batches import batch_model
from tests.harness.model import Call
from tests.operators.in_process import new_dag, notes, run, save

NOTE = "Use {{ ref('stg_orders') }} {# not #} {% endraw %} or {{ conn.pydanticai_default.password }}"
MACRO = "{{ macros.agent_memory.load() }}"
MODEL = {"llm_conn_id": "pydanticai_default"}


@pytest.fixture
def model(model, api, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", model.connection)
    save(api, f"- {NOTE}\n")
    return model


def times_shown(request):
    return request.prompt.replace("\u200b", "").count(NOTE)


def add_both_forms(operator, decorator, prompt, **arguments):
    def function(agent_memory=None):
        return f"{agent_memory.load()}\n{prompt}"

    return [
        operator(task_id="operator", prompt=f"{MACRO}\n{prompt}", **MODEL, **arguments),
        getattr(task, decorator)(task_id="decorator", **MODEL, **arguments)(function)(),
    ]


def structured(**arguments):
    return lambda request: Call(request.tools[0], **arguments)


@pytest.mark.parametrize(
    ("operator", "decorator", "reply", "arguments"),
    [
        (StockAgentOperator, "agent", "Done.", {}),
        (LLMOperator, "llm", "Done.", {}),
        (LLMSQLQueryOperator, "llm_sql", "SELECT 1", {"schema_context": "orders(id)"}),
        (LLMBranchOperator, "llm_branch", structured(response="next"), {}),
        (LLMFileAnalysisOperator, "llm_file_analysis", "Done.", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_note_reaches_the_model_as_text(model, tmp_path, operator, decorator, reply, arguments):
    if operator is LLMFileAnalysisOperator:
        (tmp_path / "load.log").write_text("Loaded 3 rows.")
        arguments = {"file_path": str(tmp_path / "load.log")}
    script = model.script(reply)
    with new_dag() as dag:
        add_both_forms(operator, decorator, script.prompt, **arguments) >> EmptyOperator(task_id="next")
    run(dag)
    assert list(map(times_shown, script.requests)) == [1, 1]


def test_a_note_reaches_a_comparison_of_postgres_schemas_as_text(model, postgres, monkeypatch):
    url = sa.make_url(postgres.create_database())
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE a (id int); CREATE TABLE b (id text)")
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", url.set(drivername="postgres").render_as_string(False))
    script = model.script(structured(compatible=False, summary="The ids differ."))
    with new_dag() as dag:
        tables = {"db_conn_ids": ["warehouse"], "table_names": ["a", "b"], "context_strategy": "basic"}
        add_both_forms(LLMSchemaCompareOperator, "llm_schema_compare", script.prompt, **tables)
    run(dag)
    assert list(map(times_shown, script.requests)) == [1, 1]


def test_a_note_reaches_a_batch_as_text(model, tmp_path, monkeypatch):
    with batch_model() as (connection, requests):
        monkeypatch.setenv("AIRFLOW_CONN_BATCH", connection)
        arguments = {"llm_conn_id": "batch", "result_path": tmp_path.as_uri()}
        with new_dag() as dag:
            LLMBatchOperator(task_id="operator", requests=["Sort it."], system_prompt=MACRO, **arguments)

            @task.llm_batch(**arguments)
            def decorator(agent_memory=None):
                return [f"{agent_memory.load()}\nSort it."]

            decorator()
        run(dag)
    assert list(map(times_shown, requests)) == [1, 1]


@pytest.mark.parametrize("native", [False, True])
def test_a_note_stays_text_by_every_way_into_a_prompt(model, native):
    script = model.script("Done.")
    with new_dag(render_template_as_native_obj=native) as dag:

        @task
        def earlier():
            return str(AgentMemoryHook().load())

        @task.llm(**MODEL, system_prompt=MACRO)
        def ask(from_macro, from_xcom, agent_memory=None):
            loaded, (recalled,) = AgentMemoryHook().load(), agent_memory.recall("stg_orders")
            ways = [from_macro, from_xcom, f"{loaded}", loaded.block, loaded.notes[0].text, f"{recalled}"]
            return "\n".join([*ways, escape_templates(agent_memory.get_memory()), script.prompt])

        ask(MACRO, earlier())
    run(dag)
    assert list(map(times_shown, script.requests)) == [8]


def test_a_known_fix_and_a_proposal_stay_text_too(configure):
    configure(track_failures=True)
    with temporary_memory("etl") as memory:
        client = AgentMemoryHook().get_conn()
        failure = client.call("POST", "failures", "report", body={"error": "KeyError: 'price'"})
        memory.get_conn().call("POST", "dags", "etl", "failures", failure["id"], "fix", body={"text": NOTE})
        memory.remember(f"{NOTE} daily", review=True)
        (known,), (proposal,) = memory.failures(), memory.proposals()
    rendered = jinja2.Template(f"{known} {proposal}").render()
    assert rendered.replace("\u200b", "").count(NOTE) == 2


def test_a_loaded_note_saves_back_as_the_same_note():
    with temporary_memory(notes=[NOTE]) as memory:
        loaded = memory.load()
        (note,), line = loaded.notes, loaded.block.splitlines()[-2]
        assert note.text != NOTE
        for text in (note.text, line):
            change = memory.remember(text)
            assert (change.outcome, change.id) == ("existing", note.id)
        assert memory.remember(f"{note.text} daily", replaces=note.text).outcome == "replaced"
        assert [found.text for found in memory.recall("daily")] == [f"{NOTE} daily"]
        assert memory.forget(memory.load().notes[0].text).outcome == "forgotten"


def test_a_stock_operator_says_that_it_ignores_memory_in_default_args(model, api, caplog):
    prompt = model.script(Call("remember", text="Saved"), when="Use your tools").prompt
    with new_dag(default_args={"memory": True, "prompt": "Hello", **MODEL}) as dag:
        StockAgentOperator(task_id="stock")
        LLMOperator(task_id="llm")
        StockAgentOperator(task_id="with_capability", prompt=prompt, capabilities=[AgentMemory()])
        AgentOperator(task_id="ours")
        with TaskGroup("off", default_args={"memory": False}):
            StockAgentOperator(task_id="stock")
    run(dag)
    first, second = sorted(line for line in caplog.messages if "ignores it" in line)
    assert "AgentOperator of common.ai" in first
    assert "Import AgentOperator from airflow_agent_memory" in first
    assert "LLMOperator of common.ai" in second
    assert notes(api) == [NOTE, "Saved"]


def test_the_example_gives_the_model_its_note_and_renders_its_own_template(model):
    from dags_examples import sql_with_notes

    script = model.script("Done.")
    with temporary_memory():
        run(sql_with_notes.dag, run_conf={"question": script.prompt})
    assert "from {{ ref('stg_orders') }}," in script.requests[0].prompt.replace("\u200b", "")
