"""Encode order columns as integer sort keys, and convert sort keys to ticks."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding.column_lookup import MULTI_COLUMN_ORDER_HINT
from seqframe._encoding.order.dtype_conversion import add_order_error_context, convert_order_columns
from seqframe._encoding.order.durations import NANOS_PER_UNIT
from seqframe._encoding.order.flooring import floor_times
from seqframe._encoding.order.partial_years import require_known_weekdays
from seqframe._encoding.order.time_encoding import TimeEncoding, localize_times
from seqframe._options import ARGUMENTS, Options, ValueKind

_INT64 = np.iinfo(np.int64)
_DAY = pd.Timedelta(days=1)


class EncodedOrder(NamedTuple):
    """An order column as integers that sort like its values. `convert_to_ticks` converts them to ticks."""

    sort_keys: np.ndarray  # int32 or int64; may share memory with the user's frame
    time_encoding: TimeEncoding
    missing_mask: np.ndarray | None = None  # per row; None if no value is missing


def encode_order(
    columns: list[pd.Series], options: Options, model_encoding: TimeEncoding | None
) -> EncodedOrder:
    """Encode `columns`, which is one order column or a date and a time column, floored to `options.freq`.

    When a model is applied to new data, `model_encoding` supplies its time zone, periods or categories.
    """
    with add_order_error_context(options):
        require_known_weekdays("freq", options.freq, options.date_format)
        converted = convert_order_columns(columns, options, model_encoding)
        columns = [column.values for column in converted]
        column = _combine_date_and_time(*columns) if len(columns) > 1 else columns[0]
        order = _encode_sortable_column(column, options, model_encoding)
        encoding = order.time_encoding
        if order.missing_mask is not None and order.missing_mask.all():
            return order._replace(time_encoding=model_encoding or encoding)
        if options.freq is not None and not encoding.is_time:
            raise ValueError(
                f"freq={options.freq!r} requires times, but the column contains {encoding.kind} values. "
                "Omit freq or, if they are times since 1970, pass epoch_unit."
            )
    has_time_bounds = any(ARGUMENTS[name].kind is ValueKind.DURATION for name in options.get_specified())
    if model_encoding and model_encoding.is_time != encoding.is_time and has_time_bounds:
        raise TypeError(
            f"order={options.order!r} contains {encoding.kind} values, but the model's time bounds are for "
            f"{model_encoding.kind} values. Convert the column to that type."
        )
    return order._replace(time_encoding=replace(encoding, text_format=converted[0].text_format))


def convert_to_ticks(
    sort_keys: np.ndarray, encoding: TimeEncoding, model_encoding: TimeEncoding | None
) -> tuple[np.ndarray, TimeEncoding]:
    """Convert the int64 `sort_keys`, which may be overwritten, to ticks. Return them and their encoding.

    Times use the first unit that represents them exactly: that of `model_encoding`, nanoseconds,
    microseconds, or their own. Integers become floats if the model uses floats and no precision is lost.
    """
    if encoding.kind == "float":
        return _toggle_float_order(sort_keys).view(np.float64), encoding
    has_float_model = model_encoding is not None and model_encoding.kind == "float"
    if not len(sort_keys) or not (encoding.is_time or has_float_model):
        return sort_keys, encoding
    max_magnitude = max(-int(sort_keys.min()), int(sort_keys.max()))
    if not encoding.is_time:
        is_exact = encoding.kind == "integer" and not encoding.origin and max_magnitude < 2**50
        return (sort_keys.astype(np.float64), TimeEncoding("float")) if is_exact else (sort_keys, encoding)
    source_nanos = NANOS_PER_UNIT[encoding.unit]
    for unit in (model_encoding.unit if model_encoding else "ns", "ns", "us"):
        target_nanos = NANOS_PER_UNIT[unit]
        if target_nanos > source_nanos and not (sort_keys % (target_nanos // source_nanos)).any():
            return sort_keys // (target_nanos // source_nanos), replace(encoding, unit=unit)
        if target_nanos < source_nanos and max_magnitude * source_nanos // target_nanos <= _INT64.max:
            return np.multiply(sort_keys, source_nanos // target_nanos, out=sort_keys), replace(
                encoding, unit=unit
            )
        if unit == encoding.unit:
            break
    return sort_keys, encoding


def _encode_sortable_column(
    column: pd.Series, options: Options, model_encoding: TimeEncoding | None
) -> EncodedOrder:
    """Encode a `column` of ordered categories, periods, datetimes, timedeltas or numbers."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(np.int32)
        return EncodedOrder(
            codes, TimeEncoding("category", categories=tuple(dtype.categories)), _drop_empty_mask(codes < 0)
        )
    if isinstance(dtype, pd.PeriodDtype):
        return _encode_periods(pd.PeriodIndex(column), model_encoding)
    if dtype.kind in "mM":
        is_date = isinstance(dtype, pd.ArrowDtype) and pa.types.is_date(dtype.pyarrow_dtype)
        return _encode_times(_to_time_index(column), options, model_encoding, is_date)
    if isinstance(dtype, np.dtype):
        return _encode_numbers(column.to_numpy())
    order = _encode_numbers(column.fillna(False if dtype.kind == "b" else 0).to_numpy())
    is_null = column.isna().to_numpy()  # a nullable float column can contain NaN in addition to nulls
    return order._replace(
        missing_mask=_drop_empty_mask(is_null if order.missing_mask is None else is_null | order.missing_mask)
    )


def _to_time_index(times: pd.Series) -> Any:
    """Return the numpy- or Arrow-backed `times` as a DatetimeIndex or a TimedeltaIndex."""
    if isinstance(times.dtype, pd.ArrowDtype):
        times = pa.array(times.array).to_pandas(date_as_object=False)
    return pd.Index(times, copy=False)


def _combine_date_and_time(date_column: pd.Series, time_column: pd.Series) -> pd.Series:
    """Add a column of times of day to a column of dates, in the time zone of the dates."""
    if not (date_column.count() and time_column.count()):
        return pd.Series(np.full(len(date_column), "NaT", "M8[s]"))
    if date_column.dtype.kind != "M" or time_column.dtype.kind not in "mM":
        raise ValueError(
            "two columns must be a date and then a time of day. If they contain only digits, pass a "
            f"date_format such as '%y%m%d %H%M%S'. {MULTI_COLUMN_ORDER_HINT}"
        )
    dates = _to_time_index(date_column)
    times = _to_time_index(time_column)
    if (
        times.dtype.kind == "M" and times.max().year <= 1900
    ):  # the placeholder date of strptime or a spreadsheet
        times = times - times.normalize()
    if times.dtype.kind == "M" or times.min() < pd.Timedelta(0):
        raise ValueError(
            f"the second column contains {times.min()}, which is not a time of day. Pass only one column."
        )
    # 24:00 is a time of day, unless all values are whole days.
    if times.max() > _DAY or (times.max() == _DAY and (times.dropna() % _DAY == pd.Timedelta(0)).all()):
        raise ValueError(
            f"the second column contains {times.max()}, which is not a time of day. Pass only the first "
            "column or, to order by their sum, add the two in a new column."
        )
    local_dates = dates.tz_localize(None)
    if (has_time := local_dates > local_dates.normalize()).any():
        raise ValueError(
            f"the first column contains {dates[has_time][0]}, which already has a time of day. Pass only "
            "that column, or floor it to dates."
        )
    return pd.Series(localize_times(local_dates + times, dates.tz))


def _encode_numbers(numbers: np.ndarray) -> EncodedOrder:
    """Encode a numpy array of booleans, integers or finite floats. NaN counts as missing."""
    if numbers.dtype.kind == "f":
        if np.isinf(numbers).any():
            raise ValueError("the column contains an infinite number. Replace it, or drop those rows.")
        if numbers.itemsize < 8:  # widen through text, so that float32 0.1 becomes float64 0.1
            keys, distinct = pd.factorize(numbers, use_na_sentinel=False)
            numbers = pa.array(distinct).cast(pa.string()).cast(pa.float64()).to_numpy()[keys]
        bits = np.add(numbers, 0.0, dtype=np.float64).view(np.int64)  # copies, and turns -0.0 into 0.0
        return EncodedOrder(
            _toggle_float_order(bits), TimeEncoding("float"), _drop_empty_mask(np.isnan(numbers))
        )
    if numbers.dtype == np.uint64 and numbers.max(initial=0) > _INT64.max:
        return EncodedOrder(
            (numbers - np.uint64(2**63)).view(np.int64), TimeEncoding("integer", origin=2**63)
        )
    key_dtype = np.int32 if np.can_cast(numbers.dtype, np.int32) else np.int64
    return EncodedOrder(numbers.astype(key_dtype, copy=False), TimeEncoding("integer"))


def _encode_periods(periods: pd.PeriodIndex, model_encoding: TimeEncoding | None) -> EncodedOrder:
    """Encode `periods` so that consecutive ones differ by 1, at the model's frequency if it has one."""
    if model_encoding and model_encoding.kind == "period" and model_encoding.freq != periods.freqstr:
        periods = periods.asfreq(model_encoding.freq)
    is_missing = np.asarray(periods.isna())
    # The ordinals of a multiple such as "15min" count its base unit, here minutes.
    ticks, phases = np.divmod(periods.asi8, pd.PeriodDtype(periods.freqstr).freq.n)
    origin = int(phases[~is_missing].max(initial=0))
    if (phases[~is_missing] != origin).any():
        raise ValueError(
            f"the periods of {periods.freqstr} overlap. Convert them to datetimes, and pass freq."
        )
    return EncodedOrder(
        ticks, TimeEncoding("period", freq=periods.freqstr, origin=origin), _drop_empty_mask(is_missing)
    )


def _toggle_float_order(bits: np.ndarray) -> np.ndarray:
    """Convert float64 `bits` in place to int64 keys that sort like the floats. It is its own inverse."""
    return np.bitwise_xor(bits, _INT64.max, out=bits, where=bits < 0)


def _encode_times(
    times: pd.DatetimeIndex | pd.TimedeltaIndex,
    options: Options,
    model_encoding: TimeEncoding | None,
    is_date: bool,
) -> EncodedOrder:
    """Encode `times` in their own unit, after conversion to the model's time zone and flooring to `freq`."""
    encoding = TimeEncoding("timedelta", times.unit)
    if isinstance(times, pd.DatetimeIndex):
        if model_encoding and model_encoding.kind == "period":
            return _encode_periods(times.tz_localize(None).to_period(model_encoding.freq), model_encoding)
        if model_encoding and model_encoding.timezone:
            times = (
                times.tz_convert(model_encoding.timezone)
                if times.tz
                else localize_times(times, model_encoding.timezone)
            )
        encoding = TimeEncoding("datetime", times.unit, pa.timestamp("s", times.tz).tz, is_date=is_date)
    missing_mask = np.asarray(times.isna()) if times.asi8.min(initial=0) == _INT64.min else None  # NaT
    if options.freq is None:
        return EncodedOrder(times.asi8, encoding, missing_mask)
    return EncodedOrder(*floor_times(times, encoding, options.freq), missing_mask)


def _drop_empty_mask(mask: np.ndarray) -> np.ndarray | None:
    """Return the boolean `mask`, or None if it selects nothing."""
    return mask if mask.any() else None
