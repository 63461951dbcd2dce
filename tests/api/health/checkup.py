"""Short ways to call the health routes, and to make the runs and the time that findings need."""

from datetime import timedelta

from airflow_agent_memory.service import clock
from tests.api.memory import ETL, load, notes, ok, remember

EARLY, SAME, LATE = (
    "Acme's feed arrives at 02:00.",
    "The Acme feed lands at 2 am.",
    "Acme's feed arrives at 05:30.",
)
KEPT, RETAINED = "Logs are kept for 30 days.", "Log retention is 30 days."
OTHER = "Globex pays in euros."


def save(client, *texts, scope=ETL, **options):
    """One revision each, so that the last is the newest. Returns their ids."""
    return [remember(client, text, scope, **options)["id"] for text in texts]


def health(client, scope=ETL, **params):
    return ok(client.get(f"{scope}/health", params=params))


def findings(client, scope=ETL, **params):
    return health(client, scope, **params)["findings"]


def listed(client, scope=ETL, **params):
    return [(one["kind"], [n["text"] for n in one["notes"]]) for one in findings(client, scope, **params)]


def cure(client, *cures, scope=ETL, **arguments):
    return client.post(f"{scope}/health/cure", json={"cures": cures}, **arguments)


def propose(client, keep, text=None, *, among=None, scope=ETL):
    seen = [{"id": one["id"], "text": one["text"]} for one in among or notes(client, scope)]
    return client.post(f"{scope}/health/propose", json={"notes": seen, "keep": keep, "text": text})


def run_task(api, run_id, query, state="success", dag_id="etl", **options):
    """A try that loads only what matches the query, and then ends."""
    client = api.task(dag_id, run_id=run_id, **options)
    load(client, f"{ETL.removesuffix('etl')}{dag_id}", q=query, filler=False)
    client.task.end(state=state)
    return client.task


def pass_days(monkeypatch, days):
    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + timedelta(days))
