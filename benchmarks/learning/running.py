"""Runs one step as a real task, with ``dag.test()``. Import it only once Airflow has its throwaway home."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import httpx
from airflow.api_fastapi.app import init_auth_manager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.models.serialized_dag import SerializedDagModel
from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from airflow.providers.common.ai.utils.hitl_review import XCOM_HUMAN_ACTION
from airflow.providers.standard.exceptions import HITLRejectException
from airflow.sdk import DAG, get_current_context
from airflow.serialization.definitions.dag import SerializedDAG
from airflow.serialization.serialized_objects import LazyDeserializedDAG
from pydantic_ai import FunctionToolset, ModelResponse, TextPart
from pydantic_ai.usage import UsageLimits

from airflow_agent_memory.api.app import in_process_transport
from airflow_agent_memory.hooks.client import MemoryClient
from airflow_agent_memory.operators.agent import AgentOperator
from benchmarks.learning.cases import Case, Stage
from benchmarks.learning.scoring import Run

REQUEST_LIMIT = 4
MODEL_SETTINGS = {"temperature": 0, "max_tokens": 100}


def run_step(
    dag_id: str, case: Case, stage: Stage, memory: dict[str, Any] | None, *, quick: bool = False
) -> Run:
    run = Run(case.id, stage)
    with DAG(dag_id) as dag:
        _observed_operator(case, run)(
            task_id="agent",
            prompt=getattr(case, stage).strip(),
            system_prompt=case.system,
            memory=memory,
            toolsets=[_lookup(case.tool_result)] if case.tool_result and stage == "prompt" else None,
            enable_hitl_review=bool(case.feedback) and stage == "prompt",
            hitl_poll_interval=0.1,
            usage_limits=UsageLimits(request_limit=REQUEST_LIMIT),
            agent_params={"model_settings": MODEL_SETTINGS},
        )
    _register(dag)
    run.notes_before, waiting = _stored(dag_id)
    started = time.monotonic()
    with _recording_requests(run, skips_answers=quick and stage != "later"):
        state = dag.test().state
    run.seconds = round(time.monotonic() - started, 1)
    if not run.requests:
        raise RuntimeError(f"Case {case.id} ended as {state} with no reply from the model: {run.error}")
    run.notes_after, proposals = _stored(dag_id)
    run.proposals = [text for id_, text in proposals.items() if id_ not in waiting]
    return run


def _observed_operator(case: Case, run: Run) -> type[AgentOperator]:
    def review(iteration: int, action: str | None, feedback: str | None = None) -> None:
        """Write the XCom that the review page writes, for the operator's own loop to find."""
        value = {"action": action, "feedback": feedback or "", "iteration": iteration}
        get_current_context()["ti"].xcom_push(XCOM_HUMAN_ACTION, value)

    class Observed(AgentOperator):
        def execute(self, context: Any) -> Any:
            if self.enable_hitl_review:
                review(1, "changes_requested", case.feedback)
            try:
                run.answer = super().execute(context)
            except HITLRejectException:
                raise
            except Exception as error:
                run.error = f"{type(error).__name__}: {error}"
                raise
            return run.answer

        def regenerate_with_feedback(self, **arguments: Any) -> tuple[str, Any]:
            review(2, case.verdict)
            return super().regenerate_with_feedback(**arguments)

    return Observed


def _lookup(result: str) -> FunctionToolset[Any]:
    def lookup(query: str) -> str:
        """Search incidents and support tickets."""
        return result

    return FunctionToolset([lookup])


@contextmanager
def _recording_requests(run: Run, *, skips_answers: bool) -> Iterator[None]:
    """Wrap the model's class, since the learning request is in neither the agent's messages nor its usage."""
    model_class = type(PydanticAIHook(llm_conn_id="pydanticai_default").get_conn())
    request = model_class.request

    async def recorded(model: Any, messages: Any, settings: Any, parameters: Any) -> Any:
        if skips_answers and parameters.output_mode == "text" and not parameters.function_tools:
            return ModelResponse([TextPart("Noted.")])
        response = await request(model, messages, settings, parameters)
        sent = [getattr(messages[-1], "instructions", None), *_texts(messages)]
        run.requests.append(
            {
                "sent": [text for text in sent if text],
                "reply": _texts([response]),
                "calls": [call.tool_name for call in response.tool_calls],
                "tokens": response.usage.total_tokens,
            }
        )
        return response

    with mock.patch.object(model_class, "request", recorded):
        yield


def _texts(messages: Any) -> list[str]:
    return [
        f"{part.tool_name}({part.args})" if hasattr(part, "args") else str(getattr(part, "content", ""))
        for message in messages
        for part in message.parts
    ]


def _register(dag: DAG) -> None:
    # dag.test() looks for a DAG in the bundles' files, and then in the database.
    dag.relative_fileloc = "learning.py"
    DagBundlesManager().sync_bundles_to_db()
    SerializedDAG.bulk_write_to_db("dags-folder", None, [dag])
    SerializedDagModel.write_dag(LazyDeserializedDAG.from_dag(dag), bundle_name="dags-folder")


def _stored(dag_id: str) -> tuple[dict[str, str], dict[str, str]]:
    """The DAG's notes and all waiting proposals, each by id, as an admin reads them."""
    token = init_auth_manager().generate_jwt(SimpleAuthManagerUser(username="admin", role="ADMIN"))

    def sign(request: httpx.Request) -> httpx.Request:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    client = MemoryClient.in_process(in_process_transport(), auth=sign)
    notes = client.call("GET", "dags", dag_id, "notes", params={"limit": 100})["notes"]
    proposals = client.call("GET", "proposals", params={"limit": 100})["proposals"]
    return {note["id"]: note["text"] for note in notes}, {item["id"]: item["text"] for item in proposals}
