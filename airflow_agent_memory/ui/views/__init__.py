"""The pages. A view reads the request, calls a service and names a template."""

from airflow_agent_memory.ui.views import agents, document, files, notes, review, sync, task

VIEWS = (
    notes.OverviewView,
    notes.NotesView,
    document.DocumentView,
    document.HistoryView,
    review.ReviewView,
    task.TaskView,
    agents.AgentsView,
    files.FilesView,
    agents.ChatView,
    sync.SyncView,
)
