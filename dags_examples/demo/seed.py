"""What the demo's Airflow is given, beside what its runs save, so that each page has something on it."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Any

from dev.local_airflow import MEMORY_API, LocalAirflow

GLOBAL_MEMORY = """\
# Conventions

- All schedules and timestamps are in UTC.
- The warehouse is read-only on Sundays from 02:00 to 04:00.
"""
TRIAGE_MEMORY = """\
# Triage

- Name the failing task and the error code **first**, then the likely cause.
- Failures of `orders_load` go to the team Payments.
"""
AGENT_FILES = {
    "SOUL.md": "You are careful and brief, and you say when you are not sure.\n",
    "PURPOSE.md": "Find out why loads are late, and track the trend from night to night.\n",
    "USER.md": "The data platform team, who read your findings at 08:00 UTC.\n",
    "TASKS.md": "# Backlog\n\n- [x] Time each nightly load\n- [ ] Find out why Mondays are slow\n",
    "research/late-loads.md": "# Late loads\n\n`orders_load` takes twice as long on Mondays.\n",
}
LOAD_TIMES = """
CREATE TABLE load_times (day TEXT, dag_id TEXT, minutes INTEGER);
INSERT INTO load_times VALUES
    ('Friday', 'orders_load', 21), ('Monday', 'orders_load', 44), ('Tuesday', 'orders_load', 23);
"""


def git_settings(home: Path) -> dict[str, str]:
    """Make an empty repository to sync with, if there is git."""
    if shutil.which("git") is None:
        return {}
    repository = home / "memory.git"
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    return {"AIRFLOW__AGENT_MEMORY__GIT_URL": str(repository)}


def seed(airflow: LocalAirflow, *, chat: bool) -> None:
    """
    Called before the runs.

    :param chat: Also start a conversation. It offers many tools, which a small model is slow to read.
    """

    def call(method: str, path: str, raw: str | None = None, **fields: Any) -> Any:
        response = airflow.client().request(method, MEMORY_API + path, content=raw, json=fields or None)
        return response.raise_for_status().json()

    triage, agent = "/dags/log_reader", "/agents/researcher"
    call("PUT", "", content=GLOBAL_MEMORY)
    call("PUT", triage, content=TRIAGE_MEMORY)
    call("POST", f"{triage}/notes", text="Never suggest marking a failed load as a success.", pinned=True)
    for path, text in AGENT_FILES.items():
        call("PUT", f"{agent}/files/{path}", text)
    call("POST", f"{agent}/sql", database="trends", sql=LOAD_TIMES)
    if call("GET", "/sync")["configured"]:
        call("POST", "/sync/publish")

    owner = "Failures of `orders_load` go to the team {}."
    call("POST", f"{triage}/notes", text=owner.format("Billing"), replaces=owner.format("Payments"))
    call("POST", "/notes", text="Tables named `stg_*` are rebuilt every night.", review=True)
    window = "The warehouse is read-only on Sundays from 02:00 to {}."
    call("POST", "/notes", text=window.format("05:00"), replaces=window.format("04:00"), review=True)

    if chat:
        wish = "Please remember this: The supplier feed is late on the first of each month."
        call("POST", f"{agent}/sessions/Late feeds/messages", content=wish)
