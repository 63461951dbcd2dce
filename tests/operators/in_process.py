"""Runs DAGs that a test defines with ``dag.test()``, on the ``database`` fixture and with no server."""

from contextlib import contextmanager

from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.models.serialized_dag import SerializedDagModel
from airflow.sdk import DAG
from airflow.serialization.definitions.dag import SerializedDAG
from airflow.serialization.serialized_objects import LazyDeserializedDAG

from airflow_agent_memory.api.app import in_process_transport
from airflow_agent_memory.hooks.client import MemoryClient

B = "/api/v1/settings/agent/memory"


@contextmanager
def new_dag(dag_id="etl", **options):
    with DAG(dag_id, **options) as dag:
        yield dag
    # dag.test() looks for a DAG in the bundles' files, and then in the database.
    dag.relative_fileloc = "in_process.py"
    DagBundlesManager().sync_bundles_to_db()
    SerializedDAG.bulk_write_to_db("dags-folder", None, [dag])
    SerializedDagModel.write_dag(LazyDeserializedDAG.from_dag(dag), bundle_name="dags-folder")


def run(dag, expected="success", **options):
    dag_run = dag.test(**options)
    assert dag_run.state == expected
    return dag_run


def result(dag_run, task_id, key="return_value"):
    return dag_run.get_task_instance(task_id).xcom_pull(task_ids=task_id, key=key)


def save(api, content, path="/dags/etl", **params):
    api("admin").put(B + path, params=params, json={"content": content}).raise_for_status()


def notes(api, path="/dags/etl", **params):
    answer = api("admin").get(f"{B}{path}/notes", params=params).raise_for_status().json()
    return [note["text"] for note in answer["notes"]]


def proposals(api):
    return [proposal["text"] for proposal in api("admin").get(f"{B}/proposals").json()["proposals"]]


def client_for(authorization):
    """For a hook outside any task, as in chat."""

    def sign(request):
        request.headers["Authorization"] = authorization
        return request

    return MemoryClient.in_process(in_process_transport(), auth=sign)
