"""Floor times to the frequency `freq`."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from seqframe._encoding.order.durations import NANOS_PER_DAY, NANOS_PER_UNIT, parse_duration
from seqframe._encoding.order.time_encoding import TimeEncoding, localize_times

_ANCHORS = "MON|TUE|WED|THU|FRI|SAT|SUN|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_CALENDAR_FREQ = re.compile(rf"([1-9]\d*)?(W|M|Q|Y)[SE]?(-(?:{_ANCHORS}))?")  # multiple, period, anchor


def floor_times(
    times: pd.DatetimeIndex | pd.TimedeltaIndex, encoding: TimeEncoding, freq: str
) -> tuple[np.ndarray, TimeEncoding]:
    """Floor `times` to `freq` in local time, and return them as int64 with the updated `encoding`.

    For a day or more, the integers count wall-clock time, so that every day has 24 hours. The result for
    NaT is undefined.
    """
    freq = _format_freq(freq)
    calendar_freq = (
        _CALENDAR_FREQ.fullmatch(normalize_units(freq)) if isinstance(times, pd.DatetimeIndex) else None
    )
    interval = NANOS_PER_DAY if calendar_freq else _parse_fixed_freq(freq)
    if interval % NANOS_PER_UNIT[times.unit]:
        times = times.as_unit("ns")
    elif times.unit == "ns" and not interval % 1000 and np.abs(times.asi8).max(initial=0) > 2**62:
        times = times.as_unit("us")  # the floor may precede the earliest time that nanoseconds can represent
    local_times = times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times
    is_wall_clock = interval >= NANOS_PER_DAY and encoding.kind == "datetime"
    remainders = local_times.asi8 % (interval // NANOS_PER_UNIT[times.unit])
    original = (local_times if is_wall_clock else times).asi8
    floors = _floor_to_calendar(local_times, calendar_freq) if calendar_freq else original - remainders
    if ((floors > original) & times.notna()).any():  # integer underflow
        raise ValueError(
            f"{times.min()} is too early to floor to freq={freq!r}. Drop those rows, or use a later time."
        )
    if not is_wall_clock and isinstance(times, pd.DatetimeIndex) and times.tz:
        _correct_dst_transitions(floors, local_times.asi8 - remainders, times)
    return floors, replace(encoding, unit=times.unit, freq=freq, is_local_time=is_wall_clock)


def is_daily_or_coarser(freq: str | None) -> bool:
    """Return whether `freq` is specified and is at least one day long."""
    return (
        freq is not None
        and get_tick_resolution(TimeEncoding("datetime", freq=_format_freq(freq))) >= NANOS_PER_DAY
    )


def get_tick_resolution(encoding: TimeEncoding) -> int:
    """Return the number of ticks that divides every gap between two events, or 0 for float ticks."""
    if not encoding.is_time:
        return int(encoding.kind != "float")
    freq = encoding.freq or "ns"
    if calendar_freq := _CALENDAR_FREQ.fullmatch(normalize_units(freq)):
        nanos = 7 * NANOS_PER_DAY * int(calendar_freq[1] or 1) if calendar_freq[2] == "W" else NANOS_PER_DAY
    else:
        nanos = max(_parse_fixed_freq(freq), NANOS_PER_DAY if encoding.is_date else 1)
    return max(nanos // NANOS_PER_UNIT[encoding.unit], 1)


def get_calendar_period(freq: Any) -> str | None:
    """Return "W", "M", "Q" or "Y" if `freq` counts that period of the calendar, and otherwise None."""
    calendar_freq = _CALENDAR_FREQ.fullmatch(normalize_units(_format_freq(freq)))
    return calendar_freq[2] if calendar_freq else None


def normalize_units(text: str) -> str:
    """Replace the units in the duration `text` that pandas deprecates or rejects, such as "H" and "week"."""
    text = re.sub(r"weeks?\b", "W", text)
    return re.sub(r"(?<![A-Za-z])[dwHS](?![A-Za-z])", lambda unit: unit[0].swapcase(), text)


def _format_freq(freq: Any) -> str:
    """Return `freq`, which may also be a pandas offset or a timedelta, as a frequency string."""
    return to_offset(freq).freqstr if isinstance(freq, pd.offsets.BaseOffset | timedelta) else str(freq)


def _correct_dst_transitions(floors: np.ndarray, local_floors: np.ndarray, times: pd.DatetimeIndex) -> None:
    """Correct in place the UTC `floors` of the `times` whose UTC offset changed since their interval began.

    `local_floors` are the wall-clock starts of the intervals. Both arrays are int64 in the unit of `times`.
    """
    dtype = f"M8[{times.unit}]"
    is_present = np.asarray(times.notna())
    utc_floors = pd.DatetimeIndex(np.where(is_present, floors, 0).view(dtype)).tz_localize("UTC")
    is_wrong = (utc_floors.tz_convert(times.tz).tz_localize(None).asi8 != local_floors) & is_present
    floors[is_wrong] = localize_times(pd.DatetimeIndex(local_floors[is_wrong].view(dtype)), times.tz).asi8


def _parse_fixed_freq(freq: str) -> int:
    """Return the length of `freq` in nanoseconds. Raises ValueError unless it is a positive duration."""
    with suppress(ValueError, OverflowError):
        nanos = parse_duration(f"1{freq}" if freq.isalpha() else freq)
        if 0 < nanos < 2**63 and nanos.is_integer():
            return int(nanos)
    raise ValueError(
        f"cannot floor the times to freq={freq!r}. Pass a duration such as '15min', 'h', 'D' or '7D', "
        "or, for dates, 'W', 'M', 'Q' or 'Y'."
    )


def _floor_to_calendar(local_times: Any, calendar_freq: re.Match[str]) -> np.ndarray:
    """Return the start of the week, month, quarter or year of each of `local_times`, as int64 in their unit.

    `calendar_freq` is a match of `_CALENDAR_FREQ`.
    """
    multiple, period, anchor = calendar_freq.groups(default="")
    if anchor and "S-" in calendar_freq[0]:  # "QS-APR" names the first month, but periods name the last
        anchor = "-" + (pd.Timestamp(f"1 {anchor[1:]} 2000") - pd.Timedelta(days=1)).month_name()[:3].upper()
    keys, days = pd.factorize(local_times.fillna(pd.Timestamp(0)).to_numpy().astype("M8[D]").view(np.int64))
    ordinals = pd.DatetimeIndex(days.astype("M8[D]")).to_period(period + anchor).asi8
    periods = pd.PeriodIndex.from_ordinals(ordinals - ordinals % int(multiple or 1), freq=period + anchor)
    return periods.asfreq("D", "START").asi8[keys] * (NANOS_PER_DAY // NANOS_PER_UNIT[local_times.unit])
