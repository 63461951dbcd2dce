"""Who is calling, and what each kind of caller may do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection
from functools import cache, partial
from typing import Literal

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails, VariableDetails

from airflow_agent_memory import settings
from airflow_agent_memory.core import admission
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Forbidden
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import screening
from airflow_agent_memory.store import airflow_tables, conversations, database, scopes, shared

#: Read, add, change and delete, as Airflow's auth managers name them.
Method = Literal["GET", "POST", "PUT", "DELETE"]

# It need not exist. Keycloak takes a check with no key for listing Variables, which it lets every role do.
_VARIABLE_KEY = "agent_memory"


class Caller(ABC):
    """Check permissions before opening a database connection, since a check may open one itself."""

    author: Author

    @abstractmethod
    def may(self, method: Method, scope: Scope) -> bool:
        """For people, the permission on ``GLOBAL`` also covers agents, chat and sync."""

    @property
    def is_triage(self) -> bool:
        """Whether this is a task of a DAG that ``triage_dags`` names."""
        return False

    def may_for_team(self, method: Method, team: str | None) -> bool:
        """Whether this is a person with that right on the shared memories of a team, or of no team."""
        return False

    def require(self, method: Method, scope: Scope) -> None:
        if not self.may(method, scope):
            verb = "read" if method == "GET" else "change"
            raise Forbidden(f"You may not {verb} {scope}. {self._access_hint(method, scope)}")
        if scope.shared is not None and not isinstance(self, Task) and _shared_access(scope.shared) is None:
            raise shared.missing(scope.shared)
        # Keys are stored, logged and shown to the model, and every access to a partition passes here.
        if scope.key is not None:
            screening.screen(scope.key, "The key")

    def require_person(self, action: str) -> None:
        if isinstance(self, Task):
            raise Forbidden(f"A task may not {action}. A person can, in the Airflow UI or over the API.")

    def as_task(self, action: str) -> Task:
        if not isinstance(self, Task):
            raise Forbidden(f"Only a task may {action}, since its success decides on it. Leave out `hold`.")
        return self

    def readable_dags(self, dag_ids: Collection[str]) -> set[str]:
        return {dag_id for dag_id in dag_ids if self.may("GET", Scope(dag_id))}

    def readable_scopes(self, among: Collection[Scope]) -> set[Scope]:
        dags = self.readable_dags({scope.dag_id for scope in among if scope.dag_id})
        return {
            scope for scope in among if (scope.dag_id in dags if scope.dag_id else self.may("GET", scope))
        }

    def readable_chain(self, scope: Scope, shared: Collection[str] = ()) -> list[Scope]:
        """
        The wider scopes that the caller may read, then ``scope``.

        Raises if they may not read that, or one of the ``shared`` memories that are to be in the chain.
        """
        chain, named = scope.with_wider(shared), [scope, *(Scope(shared=name) for name in shared)]
        for one in named:
            self.require("GET", one)
        checked = (*named, scope.without_key())
        return [wider for wider in chain if wider in checked or self.may("GET", wider)]

    def _access_hint(self, method: Method, scope: Scope) -> str:
        if scope.kind == "shared":
            return "Ask an admin for the same access to Variables, in its team if it has one."
        if scope.kind == "global":
            return "Ask an admin for the same access to Variables (the Op and Admin roles have it)."
        return f"Ask an admin for {'read' if method == 'GET' else 'edit'} access to that DAG."


class Person(Caller):
    """A signed-in user, with the rights that Airflow's auth manager gives them."""

    def __init__(self, user: BaseUser) -> None:
        self.user = user
        self.author = Author(user=user.get_name())
        # A Person lasts one request, which checks its DAG before the body is read and again after.
        self._team_of = cache(lambda dag_id: _teams([dag_id]).get(dag_id))

    def may_for_team(self, method: Method, team: str | None) -> bool:
        details = VariableDetails(key=_VARIABLE_KEY, team_name=team)
        return get_auth_manager().is_authorized_variable(method=method, details=details, user=self.user)

    def may(self, method: Method, scope: Scope) -> bool:
        if scope.kind == "global":
            return self.may_for_team(method, None)
        if scope.shared is not None:
            access = _shared_access(scope.shared)
            return self.may_for_team(method, access.team if access else None)
        assert scope.dag_id is not None
        details = DagDetails(id=scope.dag_id, team_name=self._team_of(scope.dag_id))
        dag_method: Method = "GET" if method == "GET" else "PUT"
        return get_auth_manager().is_authorized_dag(method=dag_method, details=details, user=self.user)

    def readable_dags(self, dag_ids: Collection[str]) -> set[str]:
        teams = _teams(dag_ids)
        by_team = defaultdict(set)
        for dag_id in dag_ids:
            by_team[teams.get(dag_id)].add(dag_id)
        return {
            dag_id
            for team, ids in by_team.items()
            for dag_id in get_auth_manager().filter_authorized_dag_ids(
                dag_ids=ids, user=self.user, team_name=team
            )
        }


class Task(Caller):
    """One authenticated try of a task."""

    def __init__(self, ti_id: str, author: Author, *, counts_writes: bool = True) -> None:
        self.ti_id = ti_id
        self.author = author
        self.counts_writes = counts_writes
        # A Task lasts one request. After the first check, a shared memory can be checked in a transaction.
        self._rights = cache(partial(_rights_of_dag, str(author.dag_id)))

    @property
    def is_triage(self) -> bool:
        return admission.admits(settings.triage_dags(), str(self.author.dag_id))

    def may(self, method: Method, scope: Scope) -> bool:
        if scope.kind == "global":
            return method == "GET"
        if scope.shared is not None:
            return self._rights(scope.shared) in (("review", "direct") if method == "GET" else ("direct",))
        if scope.dag_id == self.author.dag_id:
            return True
        return method == "GET" and scope.dag_id is not None and self.is_triage

    def _access_hint(self, method: Method, scope: Scope) -> str:
        if self.may("GET", scope):
            return "A task can only propose changes to it, one note at a time."
        if scope.shared is not None and self._rights(scope.shared) == "missing":
            return str(shared.missing(scope.shared))
        if scope.shared is not None:
            return (
                f"It does not admit DAG {self.author.dag_id!r}. Ask an admin to admit the DAG on its Access "
                "page, or with `airflow agent-memory shared access`."
            )
        return (
            f"A task reaches only global memory and that of its own DAG, {self.author.dag_id!r}. To let it "
            f"read other DAGs' notes and propose to them, an admin adds that DAG to {settings.triage_dags}."
        )


class Trusted(Caller):
    """Code with direct database access: the command line, or the API server's background jobs."""

    def __init__(self, name: str) -> None:
        self.author = Author(user=name)

    def may_for_team(self, method: Method, team: str | None) -> bool:
        return True

    def may(self, method: Method, scope: Scope) -> bool:
        return True


def _shared_access(name: str) -> shared.SharedAccess | None:
    with database.reading() as connection:
        return shared.get(connection, name)


def _rights_of_dag(dag_id: str, name: str) -> Literal["missing", "none", "review", "direct"]:
    """What a DAG's tasks may do with a shared memory."""
    with database.reading() as connection:
        if (access := shared.get(connection, name)) is None:
            return "missing"
        team = airflow_tables.dag_teams(connection, [dag_id]).get(dag_id) if access.team else None
    return access.write if access.admits(dag_id, team) else "none"


def _teams(dag_ids: Collection[str]) -> dict[str, str | None]:
    """Each DAG's team. For a deleted DAG, that is the team last stored with its memory."""
    with database.reading() as connection:
        teams = airflow_tables.dag_teams(connection, dag_ids)
        for deleted in database.batches(dag_id for dag_id in dag_ids if dag_id not in teams):
            teams.update(conversations.last_known_teams(connection, deleted))
            teams.update(scopes.last_known_teams(connection, deleted))
    return teams
