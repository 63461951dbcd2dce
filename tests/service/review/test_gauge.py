from types import SimpleNamespace

from airflow.observability import stats

from airflow_agent_memory.service.review.gauge import report_pending
from tests.api.memory import B, ok, pending, remember


def test_the_gauge_counts_the_pending_proposals_about_notes_and_files(api):
    from airflow._shared.observability.metrics.base_stats_logger import NoStatsLogger

    def reported():
        sent = []
        recorder = SimpleNamespace(gauge=lambda name, value: sent.append((name, value)))
        stats.initialize(factory=lambda: recorder, export_legacy_names=True)
        try:
            report_pending()
        finally:
            stats.initialize(factory=NoStatsLogger, export_legacy_names=True)
        return sent

    admin, task, soul = api("admin"), api.task("etl"), f"{B}/agents/scout/files/SOUL.md"
    admin.put(soul, content="Be brief.").raise_for_status()
    task.put(soul, content="Be kind.").raise_for_status()
    remember(task, "Global.", B)
    remember(task, "Keyed.", key="acme", review=True)
    assert reported() == [("agent_memory.pending_proposals", 3)]
    for proposal in pending(admin):
        ok(admin.post(f"{B}/proposals/{proposal['id']}/reject"))
    assert reported() == [("agent_memory.pending_proposals", 0)]
