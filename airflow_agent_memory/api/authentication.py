"""Who sent a request. Airflow gives a plugin's routes no authentication of its own."""

from __future__ import annotations

from functools import partial
from urllib.parse import urlsplit

from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from fastapi import HTTPException, Request

from airflow_agent_memory.core import proof
from airflow_agent_memory.core.errors import Forbidden, NotAuthenticated
from airflow_agent_memory.service import bulkhead
from airflow_agent_memory.service.callers import Caller, Person
from airflow_agent_memory.service.runs import task_identity

#: The ASGI scope key that holds the caller of an in-process request. A client cannot set it.
KNOWN_CALLER = "airflow_agent_memory.caller"


async def authenticate(request: Request) -> Caller:
    known: Caller | None = request.scope.get(KNOWN_CALLER)
    if known is not None:
        return known
    if credentials := proof.parse_authorization(request.headers.get("Authorization", "")):
        return await bulkhead.run(bulkhead.CHECKING, partial(task_identity.authenticate, *credentials))

    bearer = await bearer_scheme(request)
    try:
        user = await get_user(request, None, bearer)
    except HTTPException as error:
        raise NotAuthenticated(
            f"{error.detail}. Sign in to Airflow, or get a token from POST /auth/token and send it as "
            "`Authorization: Bearer TOKEN`."
        ) from None
    if bearer is None and request.method != "GET" and _is_from_another_site(request):
        raise Forbidden("A page of another site may not change memory with your login. Send a bearer token.")
    return Person(user)


def _is_from_another_site(request: Request) -> bool:
    """Browsers always send one of these headers with a write request, and a page cannot set either."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    try:
        return origin is not None and urlsplit(origin).netloc != request.headers.get("Host")
    except ValueError:
        return True
