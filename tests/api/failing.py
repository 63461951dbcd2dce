"""Tasks that fail, and calls on known failures."""

import itertools

from tests.api.memory import ETL, B, ok

ERROR = "DatabaseError: ORA-01555: snapshot too old: rollback segment number 9"
OTHER = "KeyError: 'price'"
FIX = "Rerun the export after 03:00."

_runs = itertools.count()


def report(task, error=ERROR):
    return ok(task.post(f"{B}/failures/report", json={"error": error}))


def fail(api, error=ERROR, dag_id="etl", **options):
    """A task fails in a new run. Returns what it is told."""
    return report(api.task(dag_id, **{"run_id": f"failed_{next(_runs)}", **options}), error)


def kinds(client, scope=ETL, **params):
    return ok(client.get(f"{scope}/failures", params=params))["failures"]


def counts(client, scope=ETL, **params):
    return [(kind["error"], kind["count"]) for kind in kinds(client, scope, **params)]


def post_fix(client, kind, text=FIX, **body):
    return client.post(f"{B}/dags/{kind['dag_id']}/failures/{kind['id']}/fix", json={"text": text, **body})


def fix(client, kind, text=FIX, **body):
    return ok(post_fix(client, kind, text, **body))
