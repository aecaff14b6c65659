"""The grammar of durations, for every argument that takes one.

pandas' parser is not used, because it ignores what it does not understand: it reads "1,5h" as 15 hours.
"""

import re
from datetime import timedelta
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

NANOS_PER_UNIT = frozendict(s=10**9, ms=10**6, us=10**3, ns=1)
NANOS_PER_DAY = 86_400 * 10**9

_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_UNITS = frozendict(  # in descending order: the length in nanoseconds, and a regex for the spellings
    weeks=(7 * NANOS_PER_DAY, "(?i:w|weeks?)"),
    days=(NANOS_PER_DAY, "(?i:d|days?)"),
    hours=(3_600 * 10**9, "(?i:h|hrs?|hours?)"),
    minutes=(60 * 10**9, "m|(?i:mins?|minutes?)"),  # "M" means months
    seconds=(10**9, "(?i:s|secs?|seconds?)"),
    milliseconds=(10**6, "ms|(?i:millis?|milliseconds?)"),  # "MS" means the start of a month
    microseconds=(10**3, "us|\N{MICRO SIGN}s|\N{GREEK SMALL LETTER MU}s|(?i:micros?|microseconds?)"),
    nanoseconds=(1, "ns|(?i:nanos?|nanoseconds?)"),
)


def _build_terms_regex(**spellings: str) -> str:
    """Return a regex for optional terms in the order of `spellings`, with each number in a named group."""
    return "".join(rf"(?:(?P<{unit}>{_NUMBER}) ?(?:{regex}) *)?" for unit, regex in spellings.items())


_SIGN = r"(?P<sign>[+-]?)"
_FORMS = (
    # 90min, 1.5 hours, 1h30min
    _SIGN + "(?=.)" + _build_terms_regex(**{unit: regex for unit, (_, regex) in _UNITS.items()}),
    # ISO 8601 without years and months: P1DT1.5H
    rf"{_SIGN}P(?=.){_build_terms_regex(weeks='W', days='D')}"
    rf"(?:T(?=.){_build_terms_regex(hours='H', minutes='M', seconds='S')})?",
    # 01:30:00, or a timedelta as Python and pandas print it: 2 days 01:30:00
    rf"(?:(?P<days>-?[0-9]+) days?,? \+?|{_SIGN})"
    r"(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9](?:\.[0-9]+)?)",
)


def parse_duration(value: Any) -> Fraction:
    """Return `value` in nanoseconds, exactly. It is a text, a timedelta, or a pandas offset of whole days.

    Raises ValueError for any other value, and for a text that is outside the grammar.
    """
    if isinstance(value, str):
        if match := next(filter(None, (re.fullmatch(form, value.strip()) for form in _FORMS)), None):
            numbers = match.groupdict()
            sign = -1 if numbers.pop("sign") == "-" else 1
            return sign * sum((Fraction(n) * _UNITS[unit][0] for unit, n in numbers.items() if n), Fraction())
    elif type(value) is timedelta:  # it may exceed the range of a pandas Timedelta
        return Fraction(value // timedelta(microseconds=1) * 1000)
    elif isinstance(value, pd.offsets.Day):
        return Fraction(value.n * NANOS_PER_DAY)
    elif isinstance(value, timedelta | np.timedelta64) and not pd.isna(value) and _has_fixed_unit(value):
        return Fraction(to_nanos(pd.Timedelta(value)))
    raise ValueError(
        "Pass a Timedelta, or text such as '30D', '1.5h', '90min' or '1h30min', with the units W, D, h, min, "
        "s, ms, us and ns. Express months and years in days."
    )


def to_nanos(time: pd.Timestamp | pd.Timedelta) -> int:
    """Return `time` in nanoseconds as a Python integer, which cannot overflow."""
    return int(time.asm8.astype(np.int64)) * NANOS_PER_UNIT[time.unit]


def _has_fixed_unit(duration: timedelta | np.timedelta64) -> bool:
    """Return False for a NumPy timedelta in months, in years or without a unit."""
    return isinstance(duration, timedelta) or np.datetime_data(duration.dtype)[0] not in ("generic", "M", "Y")
