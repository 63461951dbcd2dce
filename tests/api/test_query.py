import re

from airflow_agent_memory.api.app import create_app
from tests.api.memory import refused
from tests.harness.api import MOUNT


def test_every_route_takes_exactly_the_query_parameters_of_its_schema(admin):
    for path, operations in create_app().openapi()["paths"].items():
        for method, operation in operations.items():
            names = sorted(one["name"] for one in operation.get("parameters", []) if one["in"] == "query")
            response = admin.request(method, MOUNT + re.sub(r"{\w+}", "x", path), params={"misspelt": 1})
            refused(response, 400, f"This route takes: {', '.join(names) or 'none'}.")
