"""What the plugin hands to Airflow. Every task imports the plugin, so imports here wait until needed."""

from __future__ import annotations

from typing import Any


def flask_blueprints() -> list[Any]:
    return []


def appbuilder_views() -> list[dict[str, Any]]:
    return []


def external_views() -> list[dict[str, Any]]:
    return []
