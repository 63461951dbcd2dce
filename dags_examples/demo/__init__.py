"""A throwaway local Airflow that shows agent memory at work. Run it with ``python -m dags_examples.demo``."""
