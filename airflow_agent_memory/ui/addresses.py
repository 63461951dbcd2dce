"""URLs of our pages and Airflow's, under the path of ``[api] base_url``."""

from __future__ import annotations

from urllib.parse import quote, urlencode, urlsplit

#: Airflow mounts the Flask app at ``FLASK_MOUNT``, and our views lie at ``ROUTE_BASE`` within it.
FLASK_MOUNT = "/pluginsv2"
ROUTE_BASE = "/agent-memory"

ADMIN_ROUTE = "agent-memory"
DAG_ROUTE = "memory"
TASK_ROUTE = "task-memory"


def airflow(path: str) -> str:
    # Not from the request: with `[fab] enable_proxy_fix`, Flask's script root lacks the mount path.
    from airflow.configuration import conf

    return urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/") + path


def page(path: str, /, **query: object) -> str:
    """The URL of one of our pages. Names go in the query, where a slash or ``..`` is harmless."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return airflow(f"{FLASK_MOUNT}{ROUTE_BASE}/{path}") + (f"?{given}" if given else "")


def under_admin(address: str) -> str:
    """The URL that shows one of our pages inside Airflow's Admin menu entry."""
    return airflow(f"/plugin/{ADMIN_ROUTE}{address}")


def sessions_api(agent: str) -> str:
    """Chat streams from the API itself: through Flask, each reply would hold a thread."""
    return airflow(f"/api/v1/settings/agent/memory/agents/{quote(agent, safe='')}/sessions")


def login(then: str | None = None) -> str:
    return airflow("/api/v2/auth/login") + (f"?{urlencode({'next': then})}" if then else "")


def task_tab(dag_id: str, run_id: str, task_id: str, map_index: int | None) -> str:
    # Quote the run id as Airflow does, or it does not highlight the tab.
    dag, run, task = (quote(name, safe=":+") for name in (dag_id, run_id, task_id))
    mapped = "" if map_index in (None, -1) else f"/mapped/{map_index}"
    return airflow(f"/dags/{dag}/runs/{run}/tasks/{task}{mapped}/plugin/{TASK_ROUTE}")
