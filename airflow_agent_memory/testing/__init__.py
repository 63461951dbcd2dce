"""For the tests of your own DAGs."""

from airflow_agent_memory.testing.memory import temporary_memory

__all__ = ["temporary_memory"]
