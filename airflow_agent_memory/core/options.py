"""The options of ``memory=`` and ``AgentMemory(...)``: checked when a DAG is parsed, read once rendered."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from difflib import get_close_matches
from typing import Any, Literal
from uuid import UUID

from airflow_agent_memory.core.conversations.transcript import check_session
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import check_dag_id, check_key, shared_names
from airflow_agent_memory.core.workspace.paths import check_agent_name

DEFAULT_BUDGET = 2000
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True, slots=True)
class MemoryOptions:
    enabled: bool = True
    write: Literal["direct", "on_success", "review", "off"] = "direct"
    budget: int = DEFAULT_BUDGET
    key: str | None = None
    #: With no zone, it is in Airflow's default zone.
    as_of: datetime | None = None
    agent: str | None = None
    session: str | None = None
    on_error: Literal["fail", "continue"] = "fail"
    learn: bool = False
    learn_conn_id: str | None = None
    tools: bool = True
    filler: bool = True
    #: Another DAG, whose notes to use in place of the task's own. Changes to them are proposals.
    dag_id: str | None = None
    #: The names of shared memories to load and search too.
    shared: tuple[str, ...] = ()

    @property
    def read_only(self) -> bool:
        return self.write == "off" or self.as_of is not None

    @classmethod
    def parse(cls, memory: object, *, only: Collection[str] = ()) -> MemoryOptions:
        """Read rendered options. ``only`` narrows which are accepted."""
        options = _as_mapping(memory)
        _check_names(options, only or _READERS)
        if not _read("enabled", options.get("enabled", True)):
            return cls(enabled=False)
        values = {name: _read(name, value) for name, value in options.items()}
        _check_together({name for name, value in values.items() if value is not None})
        return cls(**values)


def check_declared(memory: object) -> None:
    """Check options as a DAG file states them, as far as that can be done before they are rendered."""
    if is_templated(memory):
        return
    options = _as_mapping(memory)
    _check_names(options, _READERS)
    given = set()
    for name, value in options.items():
        if is_templated(value):
            if name != "as_of":  # The one option that may render to nothing.
                given.add(name)
        elif _read(name, value) is not None:
            given.add(name)
    _check_together(given)
    if is_templated(agent := options.get("agent")) and "key" not in given:
        warnings.warn(
            f"The memory option 'agent' is templated ({agent!r:.80}), and there is no 'key'. Notes belong to "
            "the DAG, so each of these agents is given the notes of all the others. To keep customers "
            "apart, give the agent a fixed name and template 'key'.",
            stacklevel=2,
        )


def without_unset(memory: Any) -> Any:
    """Drop the options that a DAG file sets to None, so that a None seen later was rendered."""
    if not isinstance(memory, Mapping):
        return memory
    return {name: value for name, value in memory.items() if value is not None or name not in _READERS}


def is_templated(value: object) -> bool:
    """Whether Airflow gives this its value at run time: Jinja, a callable, an XComArg or a DAG param."""
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    if isinstance(value, list | tuple):
        return any(map(is_templated, value))
    return callable(value) or hasattr(value, "resolve")


def _as_mapping(memory: object) -> Mapping[str, object]:
    if isinstance(memory, Mapping):
        return memory
    try:
        return {"enabled": memory is not None and _boolean(memory)}
    except ValueError:
        raise InvalidInput(f"memory must be True, False or a dict of options, not {memory!r:.80}.") from None


def _check_names(options: Mapping[str, object], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            close = get_close_matches(str(name).lower(), known, n=1)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise InvalidInput(f"{name!r} is not a memory option. {hint}The options are {', '.join(known)}.")


def _check_together(given: set[str]) -> None:
    if {"agent", "as_of"} <= given:
        raise InvalidInput(
            "The memory options 'agent' and 'as_of' cannot be combined: an agent's files and conversations "
            "are always read as they are now. Leave one out."
        )
    if "session" in given and "agent" not in given:
        raise InvalidInput(
            "The memory option 'session' needs 'agent': name the agent whose conversation it is."
        )


def _read(name: str, value: object) -> Any:
    try:
        return _READERS[name](value)
    except InvalidInput:
        raise
    except ValueError as expected:
        raise InvalidInput(f"The memory option {name!r} must be {expected}, not {value!r:.80}.") from None


def _boolean(value: object) -> bool:
    if (word := str(value).strip().lower()) not in _BOOLEANS:
        raise ValueError("True or False")
    return _BOOLEANS[word]


def _one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (word := str(value).strip()) not in choices:
            raise ValueError(" or ".join(map(repr, choices)))
        return word

    return read


def _budget(value: object) -> int:
    digits = str(value).strip()
    if not digits.isdecimal() or len(digits) > 9 or int(digits) == 0:
        raise ValueError("a whole number of tokens from 1 to 999,999,999")
    return int(digits)


def _is_nothing(value: object) -> bool:
    """Jinja renders None as "None", and an undefined value as "" unless the DAG is strict."""
    return value is None or (isinstance(value, str) and value.strip() in ("", "None"))


def _name(value: object) -> str:
    if _is_nothing(value):
        # Ignoring an empty option would mix, say, one customer's notes into those that all customers see.
        raise ValueError("a name that is not empty (check its template, or leave the option out)")
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise ValueError("text or a whole number")
    return str(value)


def _key(value: object) -> str:
    check_key(key := _name(value))
    return key


def _dag_id(value: object) -> str:
    check_dag_id(dag_id := _name(value))
    return dag_id


def _shared(value: object) -> tuple[str, ...]:
    if _is_nothing(value):
        raise ValueError("a name or a list of names (check its template, or leave the option out)")
    return shared_names(value)


def _session(value: object) -> str:
    check_session(name := _name(value))
    return name


def _agent(value: object) -> str:
    check_agent_name(name := _name(value))
    return name


def _time(value: object) -> datetime | None:
    if _is_nothing(value):
        return None
    try:
        return datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value).strip())
    except ValueError:
        raise ValueError("an ISO 8601 time, such as 2026-01-31T09:00:00+00:00") from None


_READERS: dict[str, Callable[[object], object]] = {
    "enabled": _boolean,
    "write": _one_of("direct", "on_success", "review", "off"),
    "budget": _budget,
    "key": _key,
    "as_of": _time,
    "agent": _agent,
    "session": _session,
    "on_error": _one_of("fail", "continue"),
    "learn": _boolean,
    "learn_conn_id": _name,
    "tools": _boolean,
    "filler": _boolean,
    "dag_id": _dag_id,
    "shared": _shared,
}
