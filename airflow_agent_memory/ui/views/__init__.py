"""The pages. A view reads the request, calls a service and names a template."""

from airflow_agent_memory.ui.views import (
    agent_keys,
    agents,
    document,
    erase,
    failures,
    files,
    health,
    notes,
    overview,
    review,
    shared,
    sync,
    task,
)

VIEWS = (
    overview.OverviewView,
    notes.NotesView,
    document.DocumentView,
    document.HistoryView,
    health.HealthView,
    review.ReviewView,
    shared.SharedView,
    failures.FailuresView,
    task.TaskView,
    agents.AgentsView,
    agent_keys.AgentKeysView,
    files.FilesView,
    agents.ChatView,
    sync.SyncView,
    erase.EraseView,
)
