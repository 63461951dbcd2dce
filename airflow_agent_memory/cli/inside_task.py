"""
Tells whoever runs our command inside a task what to use instead.

A task's children inherit a database URL that cannot be parsed, so ``import airflow`` fails before any command
is loaded. Airflow imports its ``airflow.policy`` entry points earlier than that, which is why this module is
one. It defines no policy, and does nothing in any other process.
"""

import os
import sys

_ADVICE = (
    "`airflow agent-memory` needs Airflow's database, which a task cannot reach. In a Python task, use "
    "AgentMemoryHook. In a shell, container or virtualenv task, pass {{ macros.agent_memory.url() }} and "
    "{{ macros.agent_memory.token() }} as MEMORY_URL and MEMORY_TOKEN, and call the HTTP API:\n"
    '  curl -H "Authorization: Bearer $MEMORY_TOKEN" "$MEMORY_URL/notes"'
)

_DATABASE_URL = os.environ.get("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "")
if sys.argv[1:2] == ["agent-memory"] and _DATABASE_URL.startswith("airflow-db-not-allowed:"):
    raise SystemExit(_ADVICE)
