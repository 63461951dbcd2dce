"""What all views share: the base class, route decorators, response helpers and error handling."""

from __future__ import annotations

import logging
from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar

from airflow.providers.fab.www.app import csrf
from flask import Blueprint, Response, jsonify, make_response, request, send_file
from flask_appbuilder import BaseView, expose
from werkzeug.exceptions import HTTPException

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, metrics, shared
from airflow_agent_memory.service.notes import overview
from airflow_agent_memory.ui import addresses, gate
from airflow_agent_memory.ui.inputs import PastLastPage
from airflow_agent_memory.ui.rendering import here, render, waiting_in

log = logging.getLogger(__name__)

Handler = TypeVar("Handler", bound=Callable[..., Any])


_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def page(path: str) -> Callable[[Handler], Handler]:
    """A GET route."""
    decorator: Callable[[Handler], Handler] = expose(f"/{path}")
    return decorator


def action(path: str) -> Callable[[Handler], Handler]:
    """A POST route for a form. It returns ``done`` or ``show``, or raises an ``AgentMemoryError``."""
    decorator: Callable[[Handler], Handler] = expose(f"/{path}", methods=("POST",))
    return decorator


def done(message: str, go_to: str | None = None) -> Response:
    """Tell the page's script to reload, or open ``go_to``, and then show the message."""
    return jsonify(message=message, location=go_to)


def show(template: str, status: int = 200, **context: object) -> Response:
    """Tell the page's script to show this HTML in the form, keeping what the user typed."""
    return make_response(jsonify(html=render(template, **context)), status)


def attachment(path: str, data: bytes) -> Response:
    """Always a download, so that the browser never renders an untrusted file."""
    name = path.rpartition("/")[2]
    return send_file(BytesIO(data), "application/octet-stream", as_attachment=True, download_name=name)


class View(BaseView):  # type: ignore[misc]
    """The gate has checked the login. Each service call checks the permission."""

    route_base = addresses.ROUTE_BASE
    class_permission_name = "Agent Memory"

    def create_blueprint(self, appbuilder: Any, endpoint: Any = None, static_folder: Any = None) -> Blueprint:
        blueprint: Blueprint = super().create_blueprint(appbuilder, f"AgentMemory{type(self).__name__}")
        # The gate checks for CSRF. Flask's tokens would expire while an editor is open, and on each login.
        csrf.exempt(blueprint)
        blueprint.before_request(_begin)
        blueprint.after_request(_with_headers)
        blueprint.register_error_handler(PastLastPage, _to_last_page)
        blueprint.register_error_handler(Exception, _refusal)
        return blueprint


def _begin() -> None:
    gate.caller()
    request.max_content_length = request.max_form_memory_size = gate.most_body_bytes()


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _to_last_page(error: PastLastPage) -> Response:
    return Response(status=302, headers={"Location": here(page=error.last)})


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = InvalidInput(f"The request could not be read. {error.description}")
    if not isinstance(error, AgentMemoryError):
        log.error("The admin view failed at %s", request.path, exc_info=error)
        error = AgentMemoryError("Agent memory failed unexpectedly. The API server's log has the cause.")
    elif error.status < 500:
        metrics.count("refusals", code=error.code)
    if request.method == "POST" or error.status == 401:
        return make_response(jsonify(code=error.code, message=str(error)), error.status)
    return make_response(render("refusal", error=error), error.status)


def render_scope(template: str, scope: Scope, **context: object) -> str:
    """Render a page about one scope, with what its header and tabs need."""
    caller = gate.caller()
    caller.require("GET", scope)
    return render(
        template,
        scope=scope,
        where=scope.names,
        partitions=overview.partitions(caller, scope.without_key(), limit=10),
        admitting=shared.readable_beside(caller, scope),
        waiting=waiting_in(scope),
        may_add=caller.may("POST", scope),
        may_change=caller.may("PUT", scope),
        may_delete=caller.may("DELETE", scope),
        **context,
    )


def render_agent(template: str, name: str, key: str | None = None, **context: object) -> str:
    """Render a page about one agent or one of its keys, with what its header and tabs need."""
    caller = gate.caller()
    return render(
        template,
        agent=agents.use(caller, name, key=key),
        max_size=settings.max_agent_bytes(),
        may_change=agents.may(caller, "PUT"),
        may_delete=agents.may(caller, "DELETE"),
        **context,
    )
