"""Reads numbers, times, dates and amounts, so that "2 am" equals "02:00" and "1 hour" equals "60 min"."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

NUMBER, TIME, DATE = "number", "time", "date"

_SMALL = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "twice": 2,
}
_MULTIPLIERS = {"hundred": 100, "k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9, "bn": 1e9}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, None)}
_DAY = 86400
_UNITS = {
    name: (kind, factor)
    for kind, names, factor in (
        ("duration", "ms millisecond", 0.001),
        ("duration", "s sec second", 1),
        ("duration", "m min minute", 60),
        ("duration", "h hr hour", 3600),
        ("duration", "d day", _DAY),
        ("duration", "week wk", 7 * _DAY),
        ("duration", "month", 30 * _DAY),
        ("duration", "year yr", 360 * _DAY),
        ("size", "byte", 1),
        ("size", "kb kib kilobyte", 2**10),
        ("size", "mb mib mi megabyte", 2**20),
        ("size", "gb gib gi gigabyte gig", 2**30),
        ("size", "tb tib terabyte", 2**40),
        ("weight", "g gram", 1),
        ("weight", "kg kilo kilogram", 1000),
        ("weight", "tonne", 1e6),
        ("percentage", "% percent pct", 1),
        ("usd", "$ usd dollar", 1),
        ("eur", "€ eur euro", 1),
        ("gbp", "£ gbp pound", 1),
    )
    for singular in names.split()
    for name in (singular, f"{singular}s" if len(singular) > 1 else singular)
}
_CURRENCIES = ("usd", "eur", "gbp")
_NAMED_TIMES = {"noon": "12:00", "midday": "12:00", "midnight": "00:00"}
_HALF_DAYS = {"am": 0, "a.m": 0, "pm": 12, "p.m": 12}
_PARTS_OF_DAY = {"morning": 0, "afternoon": 12, "evening": 12}

_AMOUNT = re.compile(r"([$€£])?(-?\d{1,18}(?:,\d{3})*(?:\.\d{1,9})?)([a-z%€]*)")
_CLOCK = re.compile(r"(\d\d?)(?:[:h](\d\d)(?::00)?)?(am|pm)?z?")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_DAY_OF_MONTH = re.compile(r"(\d\d?)(st|nd|rd|th)?")
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)|v(\d+)")
_YEAR = re.compile(r"(?:19|20)\d\d")
_FIRST_WORDS = frozenset([*_NUMBER_WORDS, *_NAMED_TIMES, *_MONTHS, *_CURRENCIES])

#: The kinds that a quantity can have.
KINDS = frozenset({NUMBER, TIME, DATE, "amount", *(kind for kind, _ in _UNITS.values())}) - set(_CURRENCIES)


class Quantity(NamedTuple):
    kind: str
    #: Equal for two ways to write one quantity.
    value: str
    #: How many words it takes.
    length: int


def may_start(word: str) -> bool:
    """A quick test of a lower-case word."""
    return word in _FIRST_WORDS or word.lstrip("$€£v-")[:1].isdigit()


def read(words: Sequence[str], previous: str) -> Quantity | None:
    """The quantity that the lower-case words start with, if any."""
    padded = [*words, "", "", "", ""]
    return _date(padded) or _time(padded, previous) or _times_per(padded) or _amount(padded)


def month_of(kind: str, term: str) -> int | None:
    """The month that a date or a month's name is in."""
    if kind == DATE:
        return int(month) if (month := term.split("-")[1]) else None
    return _MONTHS.get(term)


def _times_per(words: Sequence[str]) -> Quantity | None:
    """Reads "twice a day" as "every 12 hours"."""
    at = 1 + (words[1] == "times")
    if (at == 1 and words[0] != "twice") or words[at] not in ("a", "per", "each", "daily"):
        return None
    unit, length = ("day", at + 1) if words[at] == "daily" else (words[at + 1], at + 2)
    count = int(words[0]) if re.fullmatch("[0-9]{1,9}", words[0]) else 0
    count = _NUMBER_WORDS.get(words[0], count)
    kind, seconds = _UNITS.get(unit, ("", 0))
    is_rate = kind == "duration" and count
    return Quantity("frequency", f"{seconds / count:.12g} duration", length) if is_rate else None


def _date(words: Sequence[str]) -> Quantity | None:
    if iso := _ISO_DATE.fullmatch(words[0]):
        return Quantity(DATE, f"{iso[1]}-{int(iso[2])}-{int(iso[3])}", 1)
    length = 3 if words[1] == "of" else 2
    month, day = (words[0], words[1]) if words[0] in _MONTHS else (words[length - 1], words[0])
    if not (number := _DAY_OF_MONTH.fullmatch(day)):
        return None
    if month not in _MONTHS:
        return Quantity(DATE, f"--{int(number[1])}", 1) if number[2] else None
    year_at = length + (words[length] == ",")
    if _YEAR.fullmatch(words[year_at]):
        return Quantity(DATE, f"{words[year_at]}-{_MONTHS[month]}-{int(number[1])}", year_at + 1)
    return Quantity(DATE, f"-{_MONTHS[month]}-{int(number[1])}", length)


def _time(words: Sequence[str], previous: str) -> Quantity | None:
    if words[0] in _NAMED_TIMES:
        return Quantity(TIME, _NAMED_TIMES[words[0]], 1)
    if not (clock := _CLOCK.fullmatch(str(_NUMBER_WORDS.get(words[0], words[0])))):
        return None
    hour, length, half = int(clock[1]), 1 + (words[1] == "o'clock"), _HALF_DAYS.get(clock[3])
    if half is None and words[length] in _HALF_DAYS:
        half, length = _HALF_DAYS[words[length]], length + 1
    elif half is None and words[length + 1] == "the" and words[length + 2] in _PARTS_OF_DAY:
        half, length = _PARTS_OF_DAY[words[length + 2]], length + 3
    is_bare_hour = previous == "at" and words[1] in ("utc", "gmt", "cet", "noon", "sharp")
    if hour > 24 or not (clock[2] or half is not None or length > 1 or is_bare_hour):
        return None
    hour = hour % 24 if half is None else hour % 12 + half
    return Quantity(TIME, f"{hour:02}:{clock[2] or '00'}", length)


def _amount(words: Sequence[str]) -> Quantity | None:
    at, unit = (2, words[0]) if words[0] in _CURRENCIES else (1, "")
    first = words[at - 1]
    value: float
    if first in _NUMBER_WORDS:
        value = _NUMBER_WORDS[first]
        if value >= 20 and 0 < _NUMBER_WORDS.get(words[at], 0) < 10:
            value, at = value + _NUMBER_WORDS[words[at]], at + 1
    elif amount := _AMOUNT.fullmatch(first):
        value, suffix = float(amount[2].replace(",", "")), amount[3]
        if suffix in _MULTIPLIERS or (suffix == "m" and amount[1]):
            value, suffix = value * _MULTIPLIERS.get(suffix, 1e6), ""
        unit = unit or amount[1] or suffix.removesuffix("x")
    else:
        version = _VERSION.fullmatch(first)
        return Quantity(NUMBER, version[1] or version[2], 1) if version and not unit else None
    while words[at] in _MULTIPLIERS:
        value, at = value * _MULTIPLIERS[words[at]], at + 1
    if not unit and words[at] in _UNITS:
        unit, at = words[at], at + 1
    if not unit:
        if first == "one" and at == 1 and words[1] in ("of", ""):
            return None
        # Version 3.10 is not 3.1, and a long id must keep all its digits.
        is_literal = at == 1 and first.replace(".", "").isdigit()
        return Quantity(NUMBER, first if is_literal else f"{value:.15g}", at)
    if unit not in _UNITS:
        return None
    kind, factor = _UNITS[unit]
    if kind == "duration" and value * factor == 365 * _DAY:
        value, factor = _UNITS["year"][1], 1
    return Quantity("amount" if kind in _CURRENCIES else kind, f"{value * factor:.12g} {kind}", at)
