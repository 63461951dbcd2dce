"""The Airflow plugin. Every task imports it, so what only the API server needs is imported on use."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from airflow.sdk.plugins_manager import AirflowPlugin

from airflow_agent_memory import listener, macros

log = logging.getLogger(__name__)


class AgentMemoryPlugin(AirflowPlugin):
    """Serves the memory API and its pages, and gives every task its hook and template macro."""

    name = "agent_memory"
    listeners = [listener]  # noqa: RUF012
    macros = [macros.url, macros.token, macros.known_failure, macros.load]  # noqa: RUF012

    @property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        return _server_parts().apps

    @property
    def fastapi_root_middlewares(self) -> list[Any]:  # type: ignore[override]
        return _server_parts().middlewares

    @property
    def flask_blueprints(self) -> list[Any]:  # type: ignore[override]
        return _server_parts().blueprints

    @property
    def appbuilder_views(self) -> list[Any]:  # type: ignore[override]
        return _server_parts().views

    @property
    def external_views(self) -> list[Any]:  # type: ignore[override]
        return _server_parts().links


@dataclass(frozen=True)
class _ServerParts:
    apps: list[Any] = field(default_factory=list)
    middlewares: list[Any] = field(default_factory=list)
    blueprints: list[Any] = field(default_factory=list)
    views: list[Any] = field(default_factory=list)
    links: list[Any] = field(default_factory=list)


@cache
def _server_parts() -> _ServerParts:
    """
    All parts or none, so that no page is served without the middleware that guards it.

    Airflow reads the plugin's properties outside its own guard for plugin errors, and again for each request
    that lists plugins.
    """
    try:
        from airflow_agent_memory.api.app import create_app
        from airflow_agent_memory.ui import registration

        app = create_app()
        app.router.lifespan_context = _safe_start(app.router.lifespan_context)
        return _ServerParts(
            [{"app": app, "url_prefix": "/api/v1/settings/agent", "name": "Agent Memory"}],
            registration.fastapi_root_middlewares(),
            registration.flask_blueprints(),
            registration.appbuilder_views(),
            registration.external_views(),
        )
    except Exception:
        log.exception("Agent memory could not be loaded, so Airflow runs without its API and pages.")
        return _ServerParts()


def _safe_start(background_work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """An error in a mounted app's lifespan would stop the whole API server."""
    from airflow_agent_memory.service.upkeep import schema

    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        try:
            await asyncio.to_thread(schema.migrate_if_asked)
        except Exception:
            log.exception("Agent memory could not migrate its tables. Run `airflow db migrate`, or restart.")
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(background_work(app))
            except Exception:
                log.exception("Agent memory could not start its background jobs, and runs without them.")
            yield

    return lifespan
