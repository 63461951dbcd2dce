"""A DAG run, as Airflow's REST API shows it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

if TYPE_CHECKING:
    from dev.local_airflow import LocalAirflow


@dataclass(frozen=True)
class DagRun:
    airflow: LocalAirflow = field(repr=False)
    dag_id: str
    run_id: str

    @property
    def path(self) -> str:
        return f"/api/v2/dags/{self.dag_id}/dagRuns/{quote(self.run_id, safe='')}"

    @property
    def state(self) -> str:
        return str(self._get("")["state"])

    def wait(self, expected: str = "success") -> Self:
        """Wait for the run to end. If it ends otherwise, raise with the logs of the tasks that failed."""
        self.airflow.wait_for(lambda: self.state in ("success", "failed"), f"{self} to end")
        if self.state != expected:
            failed = [task for task in self.tasks() if task["state"] == "failed"]
            logs = "\n\n".join(self.log(task["task_id"], task["map_index"]) for task in failed)
            raise RuntimeError(f"{self} ended as {self.state}.\n{logs}")
        return self

    def tasks(self) -> list[dict[str, Any]]:
        return list(self._get("/taskInstances", limit=100)["task_instances"])

    def task(self, task_id: str, map_index: int = -1) -> dict[str, Any]:
        return dict(self._get(f"/taskInstances/{task_id}" + (f"/{map_index}" if map_index >= 0 else "")))

    def xcom(self, task_id: str, map_index: int = -1, key: str = "return_value") -> Any:
        path = f"/taskInstances/{task_id}/xcomEntries/{key}"
        return self._get(path, map_index=map_index, stringify=False)["value"]

    def log(self, task_id: str, map_index: int = -1, try_number: int | None = None) -> str:
        """A try's log (by default the latest), with each entry's fields and exceptions after its message."""
        try_number = try_number or self.task(task_id, map_index)["try_number"]
        path = f"/taskInstances/{task_id}/logs/{try_number}"
        return "\n".join(map(_log_line, self._get(path, map_index=map_index, full_content=True)["content"]))

    def _get(self, path: str, **params: Any) -> Any:
        return self.airflow.client().get(self.path + path, params=params).raise_for_status().json()


def _log_line(entry: dict[str, Any]) -> str:
    noise = {"event", "timestamp", "level", "logger", "filename", "lineno", "error_detail"}
    noise |= {"dag_id", "run_id", "task_id", "map_index", "try_number", "ti_id"}
    parts = [entry["event"], *(f"{name}={value}" for name, value in entry.items() if name not in noise)]
    for error in entry.get("error_detail", []):
        parts += [
            f"\n  {frame['filename']}:{frame['lineno']} in {frame['name']}" for frame in error["frames"]
        ]
        parts.append(f"\n{error['exc_type']}: {error['exc_value']}")
    return " ".join(parts)
