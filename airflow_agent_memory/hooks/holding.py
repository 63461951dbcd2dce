"""The end of a task that held its changes: they are applied if it succeeded, and dropped if not."""

from __future__ import annotations

import logging

from airflow_agent_memory.hooks.task import RunningTask

log = logging.getLogger(__name__)


def apply_held(task: RunningTask) -> None:
    """The task has succeeded already, so an error is only logged."""
    if not task.holds:
        return
    try:
        answer = task.client.call("POST", "held", "apply", body={"holds": sorted(task.holds)})
    except Exception as error:
        log.error("Memory: the task succeeded, but its held changes could not be applied. %s", error)
        return
    log.info(
        "Memory: the task succeeded, so %d held change(s) were applied and %d sent to review.",
        answer["applied"],
        answer["proposed"],
    )
    for remark in answer["remarks"]:
        log.warning("Memory: %s", remark)


def drop_held(task: RunningTask) -> None:
    """Before a retry, the changes that a durable run will not make again are kept for it."""
    if not task.holds:
        return
    keep = sorted(task.holds) if task.instance.state == "up_for_retry" else []
    try:
        task.client.call("POST", "held", "drop", body={"keep": keep})
    except Exception as error:
        log.warning("Memory: held changes stay unapplied until a later try or `clean` drops them. %s", error)
    else:
        log.info("Memory: the task did not succeed, so none of its held changes were applied.")
