"""Exception handlers. Every error response is ``{"code", "message"}``."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError, TimeoutError
from starlette.exceptions import HTTPException

from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput, Unavailable
from airflow_agent_memory.service import metrics

_OURS_OR_DATABASE = (AgentMemoryError, OperationalError, TimeoutError)
_RETRY_SECONDS = 1


class Error(BaseModel):
    code: str
    message: str


def install(app: FastAPI) -> None:
    for kind in (
        AgentMemoryError,
        RequestValidationError,
        HTTPException,
        OperationalError,
        TimeoutError,
        Exception,
    ):
        app.add_exception_handler(kind, answer)


def headers_for(error: AgentMemoryError) -> dict[str, str]:
    if error.status == HTTPStatus.UNAUTHORIZED:
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": str(_RETRY_SECONDS)} if error.code == Unavailable.code else {}


async def answer(request: Request, error: Exception) -> JSONResponse:
    # FastAPI wraps whatever is raised while it reads a body.
    if isinstance(error, HTTPException) and isinstance(error.__cause__, _OURS_OR_DATABASE):
        error = error.__cause__
    if isinstance(error, RequestValidationError):
        error = InvalidInput(" ".join(_explain(problem) for problem in error.errors()[:5]))
    elif isinstance(error, HTTPException) and error.status_code == HTTPStatus.BAD_REQUEST:
        error = InvalidInput("The body could not be read. Send JSON in UTF-8.")
    elif isinstance(error, (OperationalError, TimeoutError)):  # From Airflow's own queries for the login.
        error = Unavailable("Airflow's database did not answer. Try again.")

    if isinstance(error, AgentMemoryError):
        if error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
            metrics.count("refusals", code=error.code)
        return _error(error.status, error.code, str(error), headers_for(error))
    if isinstance(error, HTTPException):
        message = f"{error.detail}. The routes are listed in /api/v1/settings/agent/openapi.json."
        return _error(error.status_code, HTTPStatus(error.status_code).name.lower(), message, error.headers)
    return _error(
        500, AgentMemoryError.code, "Agent memory failed unexpectedly. The API server's log has the cause."
    )


def _error(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    printable = message.encode(errors="replace").decode()
    return JSONResponse({"code": code, "message": printable}, status, headers)


def _explain(problem: Mapping[str, Any]) -> str:
    """Names the field but never repeats its value, which may be a secret."""
    where, *path = problem["loc"]
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON: {problem['ctx']['error']} at character {path[0]}. Correct it."
    if where == "body" and not path:
        return "The body must be a JSON object, sent with `Content-Type: application/json`."
    name = ".".join(map(str, path))[:60]
    if problem["type"] == "extra_forbidden":
        return f"The body has an unknown field {name!r}. Correct its spelling, or leave it out."
    return f"{name!r} in the {where}: {problem['msg']}."
