"""The FastAPI app that the plugin mounts in Airflow's API server."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from airflow.api_fastapi.core_api.security import bearer_scheme
from fastapi import Depends, FastAPI

from airflow_agent_memory import __version__
from airflow_agent_memory.api import errors
from airflow_agent_memory.api.in_process import InProcessTransport
from airflow_agent_memory.api.parameters import dag_scope_parameters, shared_scope_parameters
from airflow_agent_memory.api.routes import (
    chat,
    conversations,
    documents,
    erase,
    failures,
    health,
    mcp,
    notes,
    proposals,
    replay_state,
    runs,
    shared,
    sync,
    workspace,
)
from airflow_agent_memory.chat.replies import ending_replies_on_exit
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.failures.sweep import sweeping_in_background
from airflow_agent_memory.service.health import uses
from airflow_agent_memory.service.review.gauge import reporting_in_background
from airflow_agent_memory.service.search.embedding.indexing import embedding_in_background
from airflow_agent_memory.sync.actions import syncing_in_background


@asynccontextmanager
async def _background_work(app: FastAPI) -> AsyncIterator[None]:
    """Only Airflow's API server runs a mounted app's lifespan, so tasks and commands start no thread."""
    with (
        embedding_in_background(),
        syncing_in_background(),
        reporting_in_background(),
        sweeping_in_background(),
        uses.writing_in_background(),
        ending_replies_on_exit(),
    ):
        yield


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Declares the bearer token here, since a dependency would parse it again for every request."""
        document, name = super().openapi(), bearer_scheme.scheme_name
        scheme = bearer_scheme.model.model_dump(mode="json", by_alias=True, exclude_none=True)
        document["components"]["securitySchemes"] = {name: scheme}
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["security"] = [{name: []}]
        return document


def create_app() -> FastAPI:
    app = _Api(
        title="Airflow agent memory",
        version=__version__,
        lifespan=_background_work,
        # These pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        # A slash left by an empty DAG id must not be redirected to a wider scope.
        redirect_slashes=False,
        responses={status: {"model": errors.Error} for status in ("4XX", "5XX")},
    )
    errors.install(app)
    scope_routers = (
        notes.search_router,
        notes.scope_router,
        documents.scope_router,
        documents.history_router,
        health.scope_router,
    )
    for router in (*scope_routers, documents.dag_router):
        app.include_router(
            router, prefix="/memory/dags/{dagName}", dependencies=[Depends(dag_scope_parameters)]
        )
    for router in (*scope_routers, shared.scope_router):
        app.include_router(
            router, prefix="/memory/shared/{name}", dependencies=[Depends(shared_scope_parameters)]
        )
    app.include_router(shared.router)
    for router in scope_routers:
        app.include_router(router, prefix="/memory")
    for module in (documents, runs, replay_state, proposals, conversations, chat, workspace, sync):
        app.include_router(module.router)
    app.include_router(failures.router)
    app.include_router(erase.router)
    app.include_router(mcp.router)
    app.include_router(runs.held_router)
    return app


_shared_app = cache(create_app)


def in_process_transport(caller: Caller | None = None) -> InProcessTransport:
    """For a process that runs no API server, such as ``dag.test()`` or a command."""
    return InProcessTransport(_shared_app(), caller)
