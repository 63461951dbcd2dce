"""The throwaway Airflow and the stand-in model that the demo, the tests and the benchmarks share."""
