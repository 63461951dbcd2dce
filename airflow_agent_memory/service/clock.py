"""The current time, and parsing of the times that users give."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime

import pendulum
from airflow import settings

from airflow_agent_memory.core.errors import InvalidInput

# In a URL, an offset's unescaped "+" arrives as a space.
_LOST_PLUS = re.compile(r"(?<=[T ]\d\d:\d\d)((?::\d\d(?:\.\d+)?)?) (?=\d\d(?::?\d\d)?$)")
_YEARS = range(1900, 9999)


def now() -> datetime:
    return datetime.now(UTC)


def day_of(moment: datetime) -> date:
    """The day in Airflow's default zone."""
    return moment.astimezone(settings.TIMEZONE).date()


def parse(value: str | None, name: str) -> datetime | None:
    """An ISO 8601 time. With no zone, it is in Airflow's default zone."""
    if value is None:
        return None
    text = _LOST_PLUS.sub(r"\1+", value.strip()[:100])
    try:
        moment = pendulum.parse(text, tz=settings.TIMEZONE, exact=True)
        if isinstance(moment, pendulum.Date) and not isinstance(moment, pendulum.DateTime):
            moment = pendulum.datetime(moment.year, moment.month, moment.day, tz=settings.TIMEZONE)
        if isinstance(moment, pendulum.DateTime) and moment.year in _YEARS:
            return datetime.fromisoformat(moment.isoformat()).astimezone(UTC)
    except (ValueError, OverflowError, TypeError):
        pass
    raise InvalidInput(f"{name} is not a time. Write it as 2026-03-01, or 2026-03-01T02:00:00+00:00.")
