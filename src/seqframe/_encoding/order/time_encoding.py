"""Convert times and durations to and from ticks, the unit of `SequenceDatabase.times`."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._core import TimeBounds
from seqframe._encoding.order.durations import NANOS_PER_UNIT, parse_duration, to_nanos
from seqframe._options import ARGUMENTS, Options, ValueKind

_UNBOUNDED_TICKS = 2**64  # exceeds the difference of any two int64 times
_LOWER_BOUND_NAMES = frozenset(name for name, argument in ARGUMENTS.items() if argument.upper_bound_name)
_DURATION_BOUND_NAMES = tuple(
    name for name in TimeBounds._fields if name in ARGUMENTS and ARGUMENTS[name].kind is ValueKind.DURATION
)
_EPOCH_UNIT_HINT = " If they are times since 1970, pass their unit as epoch_unit: 's', 'ms', 'us' or 'ns'."
_TICK_DESCRIPTIONS = frozendict(
    positions="rows, since no order is given", period="periods", category="categories"
)


@dataclass(frozen=True)
class TimeEncoding:
    """The mapping between the values of an order column and ticks.

    Floats are their own ticks, and all other ticks are int64. Datetimes and timedeltas use nanoseconds
    regardless of their dtype, unless that would overflow. PMML files store the values of `kind` and `unit`.
    """

    kind: Literal["positions", "integer", "float", "datetime", "timedelta", "period", "category"]
    unit: str = "ns"  # of a datetime or timedelta tick: a key of NANOS_PER_UNIT
    timezone: str | None = None
    freq: str | None = None  # the frequency that times were floored to, or the frequency of periods
    is_local_time: bool = False  # ticks count local wall-clock time instead of UTC
    is_date: bool = False  # the column contains dates without a time of day
    categories: tuple[Any, ...] = ()  # the ordered categories, which ticks index
    origin: int = 0  # the integer or the period ordinal at tick 0
    # The format that was inferred for a column of text, as a key of FORMAT_REGEXES or as the result of
    # `align_leap_year`. A model prefers it.
    text_format: str | None = field(default=None, compare=False)

    @property
    def is_time(self) -> bool:
        """Whether the values are datetimes or timedeltas, so that time bounds need a unit."""
        return self.kind in ("datetime", "timedelta")

    @property
    def _ordinals_per_period(self) -> int:
        """The difference between the ordinals of consecutive periods, such as 15 for "15min"."""
        return pd.PeriodDtype(str(self.freq)).freq.n

    @property
    def _has_fixed_days(self) -> bool:
        """Whether every calendar day has the same number of ticks."""
        return (
            self.is_local_time or self.timezone in (None, "UTC", "Etc/UTC") or str(self.timezone)[0] in "+-"
        )

    def encode_bounds(self, options: Options) -> TimeBounds:
        """Validate the time bounds in `options`, and return them in ticks."""
        durations = {
            name: value for name in _DURATION_BOUND_NAMES if (value := getattr(options, name)) is not None
        }
        exact_ticks = {name: self._to_exact_ticks(name, value) for name, value in durations.items()}
        for name, span in exact_ticks.items():
            options.validate_bound_order(name, span, exact_ticks.get(ARGUMENTS[name].upper_bound_name or ""))
        ticks: dict[str, Any] = {name: self.encode_duration(name, value) for name, value in durations.items()}
        return TimeBounds(max_skip=options.max_skip, per_event=options.per == "event", **ticks)

    def encode_duration(self, name: str, duration: Any) -> float:
        """Return `duration`, the value of the argument `name`, in ticks.

        For integer ticks, lower bounds round up and all others round down, so comparisons remain exact.
        """
        ticks = self._to_exact_ticks(name, duration)
        if self.kind == "float":
            return float(ticks)
        return (math.ceil if name in _LOWER_BOUND_NAMES else math.floor)(min(ticks, _UNBOUNDED_TICKS))

    def decode_durations(self, ticks: np.ndarray) -> np.ndarray:
        """Return the durations `ticks` as timedelta64 (NaN becomes NaT), or unchanged unless `is_time`."""
        ticks = np.asarray(ticks)
        if not self.is_time:
            return ticks
        if ticks.dtype.kind != "f":
            return ticks.astype(f"m8[{self.unit}]")
        nanos = ticks * NANOS_PER_UNIT[self.unit]
        unit = next(  # the finest that does not overflow
            (unit for unit in ("ns", "us") if not (np.abs(nanos) >= 2.0**63 * NANOS_PER_UNIT[unit]).any()),
            "s",
        )
        return np.rint(nanos / NANOS_PER_UNIT[unit]).astype(f"m8[{unit}]")

    def decode_times(self, ticks: np.ndarray) -> pd.Index:
        """Return the values of the order column that correspond to `ticks`."""
        match self.kind:
            case "datetime":
                times = pd.DatetimeIndex(ticks.astype(f"M8[{self.unit}]"))
                if self.is_date:
                    return pd.Index(pd.arrays.ArrowExtensionArray(pa.array(times.to_numpy().astype("M8[D]"))))
                if self.timezone and not self.is_local_time:
                    return times.tz_localize("UTC").tz_convert(self.timezone)
                return localize_times(times, self.timezone) if self.timezone else times
            case "timedelta":
                return pd.Index(self.decode_durations(ticks))
            case "period":
                return pd.PeriodIndex.from_ordinals(
                    ticks * self._ordinals_per_period + self.origin, freq=str(self.freq)
                )
            case "category":
                categories = pd.Index(self.categories, tupleize_cols=False)
                return pd.Index(pd.Categorical.from_codes(ticks, categories, ordered=True))
        return pd.Index(ticks.astype(np.uint64) + np.uint64(self.origin) if self.origin else ticks)

    def encode_time(self, value: Any) -> float:
        """Return the last tick at or before `value`, the argument `at`. The result may exceed int64."""
        try:
            return self._floor_to_tick(value)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(
                f"at={value!r} is not a valid value for the order column ({self.kind}): {error}"
            ) from None

    def _floor_to_tick(self, value: Any) -> float:
        """Return the last tick at or before `value`. Raises an error if `value` does not suit `kind`."""
        if self.kind == "category":
            if value not in self.categories:
                raise ValueError(f"expected one of {list(self.categories[:10])}.")
            return self.categories.index(value)
        if self.kind == "period":
            return (pd.Period(value, freq=self.freq).ordinal - self.origin) // self._ordinals_per_period
        number = _parse_number(value)
        if not self.is_time:
            if number is None:
                raise ValueError("expected a number.")
            return float(number) if self.kind == "float" else math.floor(number) - self.origin
        if pd.isna(value) or (number is not None and not isinstance(value, str)):
            raise ValueError("expected a time, such as '2024-03-01', or '30D' for timedeltas.")
        if self.kind == "timedelta":
            return parse_duration(value) // NANOS_PER_UNIT[self.unit]
        time = pd.Timestamp(value)
        if time.tz is None and self.timezone:
            time = localize_times(time, self.timezone)
        elif time.tz is not None and not self.timezone:
            raise ValueError("the column has no time zone, so pass a time without one.")
        if self.is_local_time and self.timezone:
            time = time.tz_convert(self.timezone).tz_localize(None)
        return to_nanos(time) // NANOS_PER_UNIT[self.unit]

    def _to_exact_ticks(self, name: str, value: Any) -> Fraction | float:
        """Validate the duration `value` of the argument `name`, and return it in ticks without rounding."""
        ticks = _parse_number(value)
        if not self.is_time and ticks is None:
            unit = _TICK_DESCRIPTIONS.get(
                self.kind, "the unit of the order column, which contains numbers, not times"
            )
            hint = "" if self.kind in _TICK_DESCRIPTIONS else _EPOCH_UNIT_HINT
            raise ValueError(f"{name}={value!r} must be a number. It is measured in {unit}.{hint}")
        if self.is_time and ticks is not None:
            raise ValueError(
                f"{name}={value!r} needs a unit, because the order column contains times. "
                f"Write {name}='{value}D' for days, '{value}h' for hours or '{value}min' for minutes."
            )
        if ticks is None:
            try:
                ticks = parse_duration(value) / NANOS_PER_UNIT[self.unit]
            except (ValueError, OverflowError) as error:
                raise ValueError(f"{name}={value!r} is not a fixed duration. {error}") from None
        if isinstance(value, pd.offsets.Day) and not self._has_fixed_days:
            raise ValueError(
                f"{name}={value!r} counts calendar days, which may have 23 or 25 hours in {self.timezone}. "
                f"To count calendar days, pass freq='D'. For a fixed time, pass {name}='{24 * value.n}h'."
            )
        if ticks < 0:
            raise ValueError(f"{name} must be 0 or more, got {value!r}.")
        if name in _LOWER_BOUND_NAMES and ticks == math.inf:
            raise ValueError(f"{name} must be finite, got {value!r}.")
        return ticks


def localize_times[T: (pd.Timestamp, pd.DatetimeIndex)](times: T, zone: Any) -> T:
    """Interpret the naive `times` in the time zone `zone`.

    At a DST transition, a repeated time gets its earlier instant, and a skipped time moves forward.
    """
    return times.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def _parse_number(value: Any) -> Fraction | float | None:
    """Return the exact decimal value that `str(value)` denotes, or None if it is not a number."""
    with suppress(ValueError):
        approximation = float(str(value))
        return approximation if approximation == 0 or math.isinf(approximation) else Fraction(str(value))
    return None
