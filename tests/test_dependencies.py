"""``tests/e2e/test_versions.py`` checks that the floors work. These check that none is missing."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [
    Requirement(line)
    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for line in lines
]


def imported_modules():
    for path in (ROOT / "airflow_agent_memory").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def imported_packages():
    installed = packages_distributions() | {"airflow": ["apache-airflow"]}
    for top, *rest in {tuple(module.split(".")) for module in imported_modules()}:
        if (top, *rest[:1]) == ("airflow", "providers"):
            yield "-".join(["apache-airflow", *rest[: 3 if rest[1] == "common" else 2]])
        elif top not in {*sys.stdlib_module_names, "airflow_agent_memory"}:
            yield canonicalize_name(installed[top][0])


def test_the_declared_packages_are_those_that_are_imported():
    assert set(imported_packages()) == {canonicalize_name(requirement.name) for requirement in REQUIREMENTS}


def test_every_declared_package_has_a_floor():
    assert [one.name for one in REQUIREMENTS if ">=" not in {spec.operator for spec in one.specifier}] == []
