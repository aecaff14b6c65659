"""Dates whose year is missing or has two digits. They are accepted only where their order is certain."""

import re
from typing import Any

import numpy as np
import pandas as pd

from seqframe._encoding.order.flooring import get_calendar_period

_COMMON_YEAR = 1900  # as in strptime
LEAP_YEAR = 1904
_LEAP_YEAR_FORMAT = "leap year"  # stored in PMML files


def lacks_year(date_format: str | None) -> bool:
    """Return whether the strptime `date_format` has a day or a month, but no year."""
    directives = set(re.findall("%-?(.)", str(date_format)))
    return bool(directives & set("dejmbB")) and not directives & set("YyGcxFD")


def has_partial_year(date_format: str) -> bool:
    """Return whether the dates of the strptime `date_format` have no year, or one of two digits."""
    return "%y" in date_format or lacks_year(date_format)


def parse_times(strings: pd.Series, date_format: str) -> pd.Series:
    """Parse `strings` with the strptime `date_format` to naive datetimes in UTC, with NaT for mismatches.

    Without a year in the format, they get a leap year only if that makes more of them valid.
    """
    if not lacks_year(date_format):
        return pd.to_datetime(strings, format=date_format, utc=True, errors="coerce").dt.tz_localize(None)
    times = parse_times(f"{_COMMON_YEAR} " + strings, f"%Y {date_format}")
    if times.hasnans:
        return max(times, parse_times(f"{LEAP_YEAR} " + strings, f"%Y {date_format}"), key=pd.Series.count)
    return times


def require_known_weekdays(argument: str, freq: Any, date_format: str | None) -> None:
    """Raise ValueError if `freq`, the value of `argument`, is weekly and `date_format` has no year."""
    if lacks_year(date_format) and get_calendar_period(freq) == "W":
        raise ValueError(
            f"the weeks of {argument}={freq!r} depend on the year, which the dates lack. Add it to the "
            "column, and %Y to date_format."
        )


def align_leap_year(times: np.ndarray, preferred_format: str | None) -> tuple[np.ndarray, str | None]:
    """Return `times`, whose texts have no year, and the `text_format` that records if it is a leap year.

    With that as `preferred_format`, they move to the leap year even if none is on February 29.
    """
    index = pd.DatetimeIndex(times)
    if (index.year >= LEAP_YEAR - 1).any():  # a UTC offset may move a time to the year before
        return times, _LEAP_YEAR_FORMAT
    if preferred_format == _LEAP_YEAR_FORMAT:
        return (index + pd.DateOffset(years=LEAP_YEAR - _COMMON_YEAR)).to_numpy(), _LEAP_YEAR_FORMAT
    return times, None


def get_cycle_positions(times: Any, date_format: str) -> np.ndarray:
    """Return the day of the year of `times` if `date_format` has no year, and otherwise their year."""
    index = pd.DatetimeIndex(times)
    return np.asarray(index.day_of_year if lacks_year(date_format) else index.year)


def require_certain_order(times: np.ndarray, date_format: str) -> None:
    """Raise ValueError if `times`, parsed with `date_format`, may wrap around a year or a century.

    They may if they would span no more time after the earliest ones were moved to the next cycle.
    """
    if not (len(times) and has_partial_year(date_format)):
        return
    distinct = np.sort(pd.unique(get_cycle_positions(times, date_format)))
    first, last = pd.Timestamp(times.min()), pd.Timestamp(times.max())
    cycle_length = 365 + first.is_leap_year if lacks_year(date_format) else 100
    if np.diff(distinct).max(initial=0) < cycle_length - np.ptp(distinct):
        return
    if lacks_year(date_format):
        raise ValueError(
            f"the dates have no year and range from {first:%b %d} to {last:%b %d}, so the log may cross New "
            "Year. Add each row's year, as in '2024 ' + df[order] if it does not cross, and pass "
            f"date_format={'%Y ' + date_format!r}."
        )
    raise ValueError(
        f"the two-digit years {first:%y} and {last:%y} would be read as {first.year} and {last.year}, but "
        "may be in one century. Write the years with four digits."
    )
