from airflow.observability import stats

from tests.api.memory import AWS_KEY, ETL, load, put, remember


class Recorder:
    def __init__(self):
        self.counts, self.timed = [], []

    def incr(self, name, count=1, tags=None):
        self.counts.append((name, count, tags))

    def timing(self, name, duration):
        self.timed.append(name)


def test_loads_writes_and_refusals_go_to_airflows_stats(api):
    from airflow._shared.observability.metrics.base_stats_logger import NoStatsLogger

    admin, task, recorder = api("admin"), api.task("etl"), Recorder()
    put(admin, "- Short.\n- " + "Long. " * 100)
    stats.initialize(factory=lambda: recorder, export_legacy_names=True)
    try:
        load(task, budget=30)
        remember(task, "New.")
        task.post(f"{ETL}/notes", json={"text": AWS_KEY})
    finally:
        stats.initialize(factory=NoStatsLogger, export_legacy_names=True)
    assert recorder.timed == ["agent_memory.load_duration"]
    assert recorder.counts == [
        ("agent_memory.notes_loaded", 1, None),
        ("agent_memory.notes_left_out", 1, None),
        ("agent_memory.writes", 1, {"action": "remember"}),
        ("agent_memory.refusals", 1, {"code": "secret"}),
    ]
