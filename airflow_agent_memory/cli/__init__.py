"""The ``airflow agent-memory`` commands."""
