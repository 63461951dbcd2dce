"""The current time, and parsing of the times that users give."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta

import pendulum
from airflow import settings

from airflow_agent_memory.core.errors import InvalidInput

# In a URL, an offset's unescaped "+" arrives as a space.
_LOST_PLUS = re.compile(r"(?<=[T ]\d\d:\d\d)((?::\d\d(?:\.\d+)?)?) (?=\d\d(?::?\d\d)?$)")
_YEARS = range(1900, 9999)
_MAX_DAYS = 36_500


def now() -> datetime:
    return datetime.now(UTC)


def days_ago(days: int) -> datetime:
    """More than a century is read as a century, which no data is older than."""
    return now() - timedelta(min(days, _MAX_DAYS))


def day_of(moment: datetime) -> date:
    """The day in Airflow's default zone."""
    return moment.astimezone(settings.TIMEZONE).date()


def parse(value: str | None, name: str, zone: str | None = None) -> datetime | None:
    """An ISO 8601 time. With no offset, it is in the named ``zone``, or else in Airflow's default zone."""
    if value is None:
        return None
    tz = _zone(zone) if zone else settings.TIMEZONE
    text = _LOST_PLUS.sub(r"\1+", value.strip()[:100])
    try:
        moment = pendulum.parse(text, tz=tz, exact=True)
        if isinstance(moment, pendulum.Date) and not isinstance(moment, pendulum.DateTime):
            moment = pendulum.datetime(moment.year, moment.month, moment.day, tz=tz)
        if isinstance(moment, pendulum.DateTime) and moment.year in _YEARS:
            return datetime.fromisoformat(moment.isoformat()).astimezone(UTC)
    except (ValueError, OverflowError, TypeError):
        pass
    raise InvalidInput(f"{name} is not a time. Write it as 2026-03-01, or 2026-03-01T02:00:00+00:00.")


def _zone(name: str) -> pendulum.Timezone | pendulum.FixedTimezone:
    try:
        return pendulum.timezone(name)
    except (ValueError, OSError):
        raise InvalidInput(
            f"The server does not know the time zone {name[:60]!r}. Choose another in Airflow's user menu."
        ) from None
