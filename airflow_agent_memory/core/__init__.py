"""Pure logic: imports neither Airflow nor SQL."""
