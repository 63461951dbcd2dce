"""How tries ended, from Airflow's own tables."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, Literal
from uuid import UUID

import sqlalchemy as sa
from airflow.models.hitl import HITLDetail
from airflow.providers.common.ai.utils.hitl_review import XCOM_HUMAN_ACTION

from airflow_agent_memory import version_compat
from airflow_agent_memory.store.database import Connection, batches

#: ``rejected`` is a failure because a person rejected the output. Airflow no longer has an ``unknown`` try.
TryOutcome = Literal["success", "failed", "rejected", "skipped", "running", "unknown"]

_BY_STATE: dict[str | None, TryOutcome] = {
    "success": "success",
    "failed": "failed",
    "up_for_retry": "failed",
    "skipped": "skipped",
    **dict.fromkeys(("running", "deferred", "up_for_reschedule", "awaiting_input"), "running"),
}
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_STATES = [
    sa.select(columns["id"], table.c.state).where(columns["id"].in_(_IDS))
    for table, columns in version_compat.try_tables()
]
_tries = version_compat.try_tables()[0][0]
_xcom, _is_of_try = version_compat.xcom_table()
_REVIEWS = (
    sa.select(_tries.c.id, _xcom.c.value)
    .join_from(_tries, _xcom, _is_of_try)
    .where(_tries.c.id.in_(_IDS), _xcom.c.key == XCOM_HUMAN_ACTION)
)
_approval = HITLDetail.__table__
_APPROVALS = sa.select(_approval.c.ti_id, _approval.c.chosen_options).where(_approval.c.ti_id.in_(_IDS))


def of_tries(connection: Connection, ti_ids: Iterable[str]) -> dict[str, TryOutcome]:
    outcomes: dict[str, TryOutcome] = dict.fromkeys(ti_ids, "unknown")
    for batch in batches(filter(None, map(_as_uuid, list(outcomes)))):
        for query in _STATES:
            for ti_id, state in connection.execute(query, {"ids": batch}):
                outcomes[str(ti_id)] = _BY_STATE.get(state, "unknown")
    for batch in batches([UUID(ti_id) for ti_id, outcome in outcomes.items() if outcome == "failed"]):
        for ti_id, action in connection.execute(_REVIEWS, {"ids": batch}):
            if _is_rejection(action):
                outcomes[str(ti_id)] = "rejected"
        for ti_id, chosen in connection.execute(_APPROVALS, {"ids": batch}):
            if chosen == ["Reject"]:
                outcomes[str(ti_id)] = "rejected"
    return outcomes


def _as_uuid(ti_id: str) -> UUID | None:
    """An edited export can hold any text as an id."""
    try:
        return UUID(ti_id)
    except ValueError:
        return None


def _is_rejection(action: Any) -> bool:
    if isinstance(action, str):  # Airflow's REST API stores an XCom as JSON text.
        try:
            action = json.loads(action)
        except ValueError:
            return False
    return isinstance(action, dict) and action.get("action") == "reject"
