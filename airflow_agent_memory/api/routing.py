"""The route class of every route, so that a new one is authenticated, authorized and bounded by default."""

from __future__ import annotations

import hashlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, wraps
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from airflow_agent_memory.api.authentication import authenticate
from airflow_agent_memory.api.bodies import GuardedRequest, with_small_body_kept
from airflow_agent_memory.api.parameters import scope_of
from airflow_agent_memory.api.query import refuse_unknown_parameters
from airflow_agent_memory.service import agents, bulkhead
from airflow_agent_memory.service.callers import Caller, Method, Task
from airflow_agent_memory.settings import MB, Setting

T = TypeVar("T")
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Permission = Callable[[Caller, Request], object]

_DEFAULT_BODY_BYTES = 2 * MB
_METHODS: dict[str, Method] = {"GET": "GET", "POST": "POST", "DELETE": "DELETE"}


@dataclass
class _Rules:
    """How an endpoint is checked and queued. The decorators below set most of it."""

    permission: Permission | None = None
    #: Without ``permission``: the right that is needed, if it is not the one that the HTTP method names.
    needs: Method | None = None
    tasks_may_propose: bool = False
    body_limit: tuple[Setting[int], int] | None = None
    only_reads: bool = False
    is_load: bool = False
    is_slow: bool = False
    outlives_client: bool = False
    takes_scope: bool = False
    #: The router's tag. Its routes that name no DAG or agent queue together.
    group: str = ""


_rules: defaultdict[Callable[..., Any], _Rules] = defaultdict(_Rules)
_current: ContextVar[tuple[GuardedRequest, _Rules]] = ContextVar("agent_memory_request")


def _rule(**values: Any) -> Callable[[Endpoint], Endpoint]:
    def register(endpoint: Endpoint) -> Endpoint:
        vars(_rules[endpoint]).update(values)
        return endpoint

    return register


def body_limit(setting: Setting[int], escaping: int) -> Callable[[Endpoint], Endpoint]:
    """Limit a route's body to a setting times ``escaping``, the most JSON bytes per character or byte."""
    return _rule(body_limit=(setting, escaping))


def permission(check: Permission) -> Callable[[Endpoint], Endpoint]:
    """
    What is checked before a route's body is read. The service still makes the exact check afterwards.

    The default is the right that the HTTP method names, on the agent or scope in the URL.
    """
    return _rule(permission=check)


def needs(method: Method, *, tasks_may_propose: bool = False) -> Callable[[Endpoint], Endpoint]:
    """Check this right before the body is read, in place of the one that the HTTP method names."""
    return _rule(needs=method, tasks_may_propose=tasks_may_propose)


def only_reads(endpoint: Endpoint) -> Endpoint:
    """Mark a POST route that changes nothing, so that it needs only read access and waits for no writer."""
    _rules[endpoint].only_reads = True
    return needs("GET")(endpoint)


def loads(endpoint: Endpoint) -> Endpoint:
    """Mark a route that builds a prompt. A thread is kept free for these."""
    _rules[endpoint].is_load = True
    return only_reads(endpoint)


def slow(endpoint: Endpoint) -> Endpoint:
    """Mark a route that may take seconds, so that few such run at once."""
    _rules[endpoint].is_slow = True
    return endpoint


def outlives_client(endpoint: Endpoint) -> Endpoint:
    """Mark a route whose caller waits only briefly, and whose work is wanted even after that."""
    _rules[endpoint].outlives_client = True
    return endpoint


async def in_turn(work: Callable[[], T], part: Hashable = None) -> T:
    """
    Run the current route's blocking work in the bulkhead. A plain ``def`` endpoint is run this way.

    :param part: What it changes, such as a file, if the URL does not say.
    """
    request, rules = _current.get()
    names = request.path_params
    owner: Hashable
    if _names_an_agent(request):
        owner, part = ("agent", names["name"]), part or names.get("path") or tuple(names.values())
    elif rules.takes_scope or "dagName" in names:
        # As `bulkhead.owner_of` names it. No Scope is made here, since the names may be invalid.
        owner = ("shared", names["name"]) if "name" in names else names.get("dagName")
        part = request.query_params.get("key")
    else:
        owner, part = (rules.group, request.state.caller.author.dag_id), tuple(names.values())
    if rules.is_load:
        claims = bulkhead.loading(owner)
    elif rules.only_reads or request.method == "GET":
        claims = bulkhead.reading(owner)
    else:
        claims = bulkhead.writing(owner, part)
    is_slow = rules.is_slow or (request.is_large and not rules.is_load)
    return await bulkhead.run([*claims, bulkhead.SLOW] if is_slow else claims, work)


class GuardedRoute(APIRoute):
    """
    Checks the caller and the query, and the permission before the body. FastAPI would read the body first.

    Dependencies must be ``async`` and must not block: FastAPI runs any other in Airflow's threads.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        is_async = inspect.iscoroutinefunction(endpoint)
        super().__init__(path, endpoint if is_async else _in_bulkhead(endpoint), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        endpoint = inspect.unwrap(self.endpoint)
        rules = _rules[endpoint]
        rules.takes_scope = "scope" in inspect.signature(endpoint).parameters
        rules.group = str(self.tags[:1])

        async def guarded(request: Request) -> Response:
            if rules.outlives_client:
                request = await with_small_body_kept(request)
            request.state.caller = await authenticate(request)
            request.state.takes_scope = rules.takes_scope
            refuse_unknown_parameters(request, endpoint)
            async with AsyncExitStack() as held:
                bounded = GuardedRequest(request, held, partial(_admit_body, request, rules))
                held.callback(_current.reset, _current.set((bounded, rules)))
                response = await handle(bounded)
            response.headers.setdefault("Cache-Control", "no-store")
            response.headers["X-Content-Type-Options"] = "nosniff"
            if request.method == "GET" and "ETag" not in response.headers and hasattr(response, "body"):
                response.headers["ETag"] = f'"{hashlib.blake2b(response.body, digest_size=12).hexdigest()}"'
            return response

        return guarded


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, tags=[tag])


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CallerDep = Annotated[Caller, Depends(_caller)]


def _in_bulkhead(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(endpoint)
    async def run(**arguments: Any) -> Any:
        return await in_turn(partial(endpoint, **arguments))

    return run


async def _admit_body(request: Request, rules: _Rules) -> tuple[int, str]:
    caller = request.state.caller
    # A task has every right on its own DAG's memory. Only a key needs checking there, for secrets.
    if rules.permission or "key" in request.query_params or not _is_tasks_own(caller, request):
        check = rules.permission or partial(_require, rules)
        await bulkhead.run(bulkhead.CHECKING, partial(check, caller, request))
    if rules.body_limit is None:
        return _DEFAULT_BODY_BYTES, "Send less."
    setting, escaping = rules.body_limit
    advice = f"Its content may be at most {setting():,}; send less, or raise {setting}."
    return setting() * escaping + 64 * 1024, advice


def _names_an_agent(request: Request) -> bool:
    return "name" in request.path_params and not request.state.takes_scope


def _is_tasks_own(caller: Caller, request: Request) -> bool:
    return isinstance(caller, Task) and request.path_params == {"dagName": caller.author.dag_id}


def _require(rules: _Rules, caller: Caller, request: Request) -> None:
    method = rules.needs or _METHODS.get(request.method, "PUT")
    if rules.tasks_may_propose and isinstance(caller, Task):
        method = "GET"
    if _names_an_agent(request):
        agents.find(caller, request.path_params["name"], method)
    else:
        caller.require(method, scope_of(request))
