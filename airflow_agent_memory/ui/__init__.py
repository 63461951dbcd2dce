"""The admin view: Flask-AppBuilder views shown inside the Airflow UI."""
