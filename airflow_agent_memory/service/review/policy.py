"""Which changes to notes must wait for approval, and who may give it."""

from __future__ import annotations

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Forbidden
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Caller, Method, Task

#: The permission that each proposed action needs, for notes and on files.
METHODS: dict[str, Method] = {
    "add": "POST",
    "replace": "PUT",
    "forget": "DELETE",
    "write": "PUT",
    "edit": "PUT",
    "sql": "PUT",
    "delete": "DELETE",
}


def needs_review(caller: Caller, scope: Scope) -> bool:
    """Whether this caller's changes to the scope become proposals, even without ``review=True``."""
    return isinstance(caller, Task) and (not caller.may("PUT", scope) or settings.require_review())


def require_direct_write(caller: Caller, method: Method, scope: Scope) -> None:
    """Check the right to a change that no proposal can describe, such as saving a whole document."""
    caller.require(method, scope)
    if needs_review(caller, scope):
        raise Forbidden(
            f"With {settings.require_review} on, a task can only propose to add, correct or forget a note."
        )
