"""Warns of a DAG id or a key that may be mistyped, and suggests what the user may have meant."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice

from airflow_agent_memory.core import admission
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.notes import overview
from airflow_agent_memory.ui import gate, inputs

_MOST_SUGGESTED = 3
# Each id is compared with every DAG's, so a long list gets suggestions only for its start.
_MOST_COMPARED = 10
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class UnknownDag:
    dag_id: str
    #: Of DAGs that the user may read, the closest first.
    suggestions: Sequence[str]

    def __str__(self) -> str:
        meant = " or ".join(map(repr, self.suggestions))
        return f"No DAG has the id {self.dag_id!r}." + (f" Did you mean {meant}?" if meant else "")


@dataclass(frozen=True)
class Doubts:
    """What looks mistyped in a scope's names."""

    #: The names. A form sends them back as ``anyway`` to go on despite the doubts.
    about: str
    unknown_dag: UnknownDag | None
    #: The key without the spaces around it, if it has any.
    trimmed_key: str | None


def unconfirmed(scope: Scope) -> Doubts | None:
    """The doubts about a scope that was typed into a form, unless the user has seen them and insists."""
    unknown = next(iter(unknown_dags([scope.dag_id])), None) if scope.dag_id else None
    trimmed = scope.key.strip() if scope.key and scope.key != scope.key.strip() else None
    doubts = Doubts(scope.title, unknown, trimmed)
    return doubts if (unknown or trimmed) and inputs.text("anyway", "") != doubts.about else None


def unknown_dags(dag_ids: Iterable[str]) -> list[UnknownDag]:
    """Those ids that no file defines. A DAG that the user may not read counts as unknown."""
    known = overview.active_dags(gate.caller())
    defined = set(known)
    unknown = [dag_id for dag_id in dict.fromkeys(dag_ids) if dag_id not in defined]
    return [
        UnknownDag(dag_id, _closest(dag_id, known) if place < _MOST_COMPARED else [])
        for place, dag_id in enumerate(unknown)
    ]


def _closest(typed: str, known: Sequence[str]) -> list[str]:
    """Near spellings in any case, then the ids that the typed one is a part of."""
    wanted, lowered = typed[:250].lower(), {dag_id.lower(): dag_id for dag_id in known}
    near = get_close_matches(wanted, lowered, _MOST_SUGGESTED, cutoff=0.65)
    found = dict.fromkeys([*near, *(one for one in lowered if wanted in one)])
    return [lowered[one] for one in found][:_MOST_SUGGESTED]


def admission_warnings(patterns: Sequence[str] | None) -> list[str]:
    """These are saved all the same, because a DAG may be admitted before it is deployed."""
    globs = [one for one in patterns or () if admission.is_glob(one)]
    dag_ids = [one for one in patterns or () if not admission.is_glob(one)]
    known = overview.active_dags(gate.caller()) if globs else []
    unmatched = (one for one in globs if not any(admission.admits([one], dag_id) for dag_id in known))
    warnings = chain(map(str, unknown_dags(dag_ids)), (f"No DAG matches {one!r}." for one in unmatched))
    return list(islice(warnings, _MOST_WARNINGS))
