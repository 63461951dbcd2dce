"""Refuses unknown and repeated query parameters, which FastAPI would ignore."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from fastapi import Request, Response, params
from pydantic import BaseModel

from airflow_agent_memory.api.parameters import ScopeDep, dag_scope_parameters
from airflow_agent_memory.core.errors import InvalidInput


def refuse_unknown_parameters(request: Request, endpoint: Callable[..., Any]) -> None:
    if not request.scope["query_string"]:
        return
    given = [pair for pair in request.query_params.multi_items() if pair != ("remoteNode", "local")]
    for name, times in Counter(name for name, _ in given).items():
        if name not in (known := _names(endpoint, frozenset(request.path_params))):
            takes = ", ".join(sorted(known)) or "none"
            raise InvalidInput(f"Unknown query parameter {name[:60]!r}. This route takes: {takes}.")
        if times > 1:
            raise InvalidInput(f"The query parameter {name!r} is given {times} times. Give it once.")


@cache
def _names(function: Callable[..., Any], in_path: frozenset[str]) -> frozenset[str]:
    """
    The query parameters of an endpoint and its dependencies.

    FastAPI has no public way to ask, so this reads the signatures. A test compares it with the schema.
    """
    names: set[str] = set()
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        hint = parameter.annotation
        kind, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        mark = next((one for one in marks if isinstance(one, (params.Depends, params.Param))), None)
        if hint is ScopeDep and "dagName" in in_path:
            names |= _names(dag_scope_parameters, in_path)
        elif isinstance(mark, params.Depends) and mark.dependency:
            names |= _names(mark.dependency, in_path)
        elif isinstance(mark, params.Query):
            names.add(mark.alias or name)
        elif mark is None and name not in in_path and not _is_body_or_context(kind):
            names.add(name)
    return frozenset(names)


def _is_body_or_context(kind: Any) -> bool:
    return any(
        inspect.isclass(one) and issubclass(one, (BaseModel, Request, Response))
        for one in (kind, *get_args(kind))
    )
