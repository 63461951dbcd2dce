"""What the plugin registers with Airflow. Every task imports the plugin, so imports here are lazy."""

from __future__ import annotations

from typing import Any

from airflow_agent_memory.ui import addresses


def fastapi_root_middlewares() -> list[dict[str, Any]]:
    from airflow_agent_memory.ui.gate import Gate

    return [{"name": "Agent Memory", "middleware": Gate}]


def flask_blueprints() -> list[Any]:
    from flask import Blueprint

    static_path = f"{addresses.ROUTE_BASE}/static"
    return [Blueprint("agent_memory", __name__, static_folder="static", static_url_path=static_path)]


def appbuilder_views() -> list[dict[str, Any]]:
    from airflow_agent_memory.ui.views import VIEWS

    # With a name, Airflow would add a second entry to its menu, for "legacy views".
    return [{"view": view()} for view in VIEWS]


def external_views() -> list[dict[str, Any]]:
    icons = {
        "icon": addresses.page("static/icon.svg"),
        "icon_dark_mode": addresses.page("static/icon-dark.svg"),
    }
    of_a_task = "dag_id={DAG_ID}&run_id={RUN_ID}&task_id={TASK_ID}&map_index={MAP_INDEX}"
    return [
        {
            "name": "Agent Memory",
            "destination": "nav",
            "category": "admin",
            "url_route": addresses.ADMIN_ROUTE,
            "href": addresses.page(""),
            **icons,
        },
        {
            "name": "Memory",
            "destination": "dag",
            "url_route": addresses.DAG_ROUTE,
            "href": addresses.page("notes") + "?dag_id={DAG_ID}",
            **icons,
        },
        {
            "name": "Memory",
            "destination": "task_instance",
            "url_route": addresses.TASK_ROUTE,
            "href": f"{addresses.page('task')}?{of_a_task}",
            **icons,
        },
    ]
