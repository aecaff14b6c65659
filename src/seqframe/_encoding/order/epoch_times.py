"""Convert numbers that count time since 1970 to datetimes, for `epoch_unit`."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from seqframe._encoding.order.durations import NANOS_PER_UNIT

_NAT = np.iinfo(np.int64).min
_MIN_NANOS = -62_135_596_800 * 10**9  # the start of the year 1
_STOP_NANOS = 253_402_300_800 * 10**9  # the start of the year 10000


def convert_epoch_value(value: Any, unit: str) -> Any:
    """Return a number of `unit` since 1970, or its text, as a Timestamp, and any other `value` unchanged."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = pd.to_numeric(value)
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real):
        return value
    return convert_epoch_numbers(pd.Series([value]), unit).iloc[0]


def convert_epoch_numbers(numbers: pd.Series, unit: str) -> pd.Series:
    """Return `numbers`, which count `unit` since 1970, as naive datetimes in UTC.

    Fractions of a coarser unit are rounded to microseconds, the precision of a float for a current time.
    """
    if not numbers.count():
        return pd.Series(np.full(len(numbers), _NAT).view(f"M8[{unit}]"))
    for number in numbers.min(), numbers.max():
        if not (abs(number) < 2**63 and _MIN_NANOS <= int(number) * NANOS_PER_UNIT[unit] < _STOP_NANOS):
            raise ValueError(
                f"{number} is not a time in the years 1 to 9999 with epoch_unit={unit!r}. Current times "
                "have 10 digits in 's', 13 in 'ms', 16 in 'us' and 19 in 'ns'."
            )
    if numbers.dtype.kind != "f":
        integers = numbers.fillna(0).to_numpy(np.int64) if numbers.hasnans else numbers.to_numpy(np.int64)
        ticks = np.where(numbers.isna(), _NAT, integers) if numbers.hasnans else integers
        return pd.Series(ticks.view(f"M8[{unit}]"), copy=False)
    floats = numbers.to_numpy(np.float64, na_value=np.nan)
    tick_unit = "ns" if unit == "ns" else "us"
    rounded = np.rint(floats * (NANOS_PER_UNIT[unit] // NANOS_PER_UNIT[tick_unit]))
    return pd.Series(rounded.astype(f"M8[{tick_unit}]"), copy=False)
