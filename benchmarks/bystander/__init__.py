"""What crowds of memory requests do to the rest of Airflow."""
