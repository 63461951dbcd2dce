"""The pages. A view reads the request, calls a service and names a template."""

from airflow_agent_memory.ui.views import (
    agents,
    chat,
    document,
    files,
    history,
    notes,
    overview,
    review,
    sync,
    task,
)

VIEWS = (
    overview.Overview,
    notes.Notes,
    document.Document,
    history.History,
    review.Review,
    task.Task,
    agents.Agents,
    files.Files,
    chat.Chat,
    sync.Sync,
)
