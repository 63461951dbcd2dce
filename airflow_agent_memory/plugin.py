"""The Airflow plugin. Every task imports it, so what only the API server needs is imported on use."""

from __future__ import annotations

from typing import Any

from airflow.sdk.plugins_manager import AirflowPlugin

from airflow_agent_memory import listener, macros


class AgentMemoryPlugin(AirflowPlugin):
    """Serves the memory API and its pages, and gives every task its hook and template macro."""

    name = "agent_memory"
    listeners = [listener]  # noqa: RUF012
    macros = [macros.load]  # noqa: RUF012

    @property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        from airflow_agent_memory.api.app import create_app

        return [{"app": create_app(), "url_prefix": "/api/v1/settings/agent", "name": "Agent Memory"}]

    @property
    def fastapi_root_middlewares(self) -> list[Any]:  # type: ignore[override]
        from airflow_agent_memory.ui import registration

        return registration.fastapi_root_middlewares()

    @property
    def flask_blueprints(self) -> list[Any]:  # type: ignore[override]
        from airflow_agent_memory.ui import registration

        return registration.flask_blueprints()

    @property
    def appbuilder_views(self) -> list[Any]:  # type: ignore[override]
        from airflow_agent_memory.ui import registration

        return registration.appbuilder_views()

    @property
    def external_views(self) -> list[Any]:  # type: ignore[override]
        from airflow_agent_memory.ui import registration

        return registration.external_views()
