"""Convert order columns of text or Python objects to a sortable dtype."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timezone
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.factorization import factorize_column
from seqframe._encoding.order.epoch_times import convert_epoch_numbers
from seqframe._encoding.order.flooring import is_daily_or_coarser
from seqframe._encoding.order.partial_years import align_leap_year, lacks_year
from seqframe._encoding.order.text_parsing import ParsedTexts, parse_order_texts
from seqframe._encoding.order.time_encoding import TimeEncoding
from seqframe._encoding.values import find_value_indices, format_values
from seqframe._options import Options

_MISSING_TEXTS = pa.array(  # lowercase, and at most 4 characters long
    ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"], pa.large_string()
)
_CARDINALITY_SAMPLE_SIZE = 20_000  # rows


class ConvertedColumn(NamedTuple):
    """An order column in a sortable dtype."""

    values: pd.Series
    text_format: str | None = None  # the format that was inferred, if it was parsed from text


def convert_order_columns(
    columns: list[pd.Series], options: Options, model_encoding: TimeEncoding | None
) -> list[ConvertedColumn]:
    """Convert the order `columns` to numbers, times, periods or ordered categories.

    For a date and a time column, `options.date_format` is split before its first time directive.
    """
    if options.epoch_unit:
        return [_convert_epoch_column(columns, options, model_encoding)]
    preferred_format = model_encoding.text_format if model_encoding else None
    if len(columns) == 1:
        return [
            _convert_column(columns[0], options.date_format, preferred_format, options.freq, model_encoding)
        ]
    formats = [*re.split(r"[ ,T_]*(?=%[HIXT])", options.date_format or "", maxsplit=1), ""]
    return [
        _convert_column(column, date_format or None, preferred_format)
        for column, date_format in zip(columns, formats, strict=False)
    ]


@contextmanager
def add_order_error_context(options: Options) -> Iterator[None]:
    """Re-raise a conversion error from the block as a ValueError that starts with `order=<name>: `."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"order={options.order!r}: {error}") from None


def has_sortable_dtype(column: pd.Series) -> bool:
    """Return whether `column` has a numeric, time, period or ordered categorical dtype."""
    return (
        getattr(column.dtype, "ordered", False)
        or column.dtype.kind in "iufbmM"
        or isinstance(column.dtype, pd.PeriodDtype)
    )


def trim_texts(values: pd.Index) -> tuple[pa.LargeStringArray, np.ndarray]:
    """Return `values` as whitespace-trimmed texts, and a mask that is False for "", "NA" and the like."""
    texts = pc.utf8_trim_whitespace(format_values(values).fill_null(""))
    is_present = pc.binary_length(texts).to_numpy() > 4
    is_present[~is_present] = ~np.asarray(pc.is_in(pc.ascii_lower(texts.filter(~is_present)), _MISSING_TEXTS))
    return texts, is_present


def _convert_epoch_column(
    columns: list[pd.Series], options: Options, model_encoding: TimeEncoding | None
) -> ConvertedColumn:
    """Convert the only one of `columns`, of numbers or their texts, to datetimes by `options.epoch_unit`.

    When a model is applied, the column may also contain datetimes.
    """
    if len(columns) > 1:
        raise ValueError("epoch_unit takes one column of numbers. Pass the second column as tiebreak.")
    column = _convert_column(columns[0], options.date_format, "decimal point", options.freq).values
    if column.dtype.kind in "iuf" or not column.count():
        return ConvertedColumn(convert_epoch_numbers(column, options.epoch_unit))
    if model_encoding and column.dtype.kind == "M":
        return ConvertedColumn(column)
    raise ValueError(
        f"epoch_unit={options.epoch_unit!r} requires numbers, but the column is read as {column.dtype}. "
        "Omit epoch_unit, or pass the numbers without date_format."
    )


def _convert_column(
    column: pd.Series,
    date_format: str | None,
    preferred_format: str | None,
    freq: str | None = None,
    model_encoding: TimeEncoding | None = None,
) -> ConvertedColumn:
    """Convert `column` to a sortable dtype, parsing each distinct value once if values repeat.

    A column that is already sortable is converted only to the categories of `model_encoding`, or from
    numbers to dates if `date_format` is given.
    """
    has_category_model = model_encoding is not None and model_encoding.kind == "category"
    has_numeric_dates = (
        date_format and column.dtype.kind in "iuf" and (model_encoding is None or model_encoding.is_time)
    )
    if has_sortable_dtype(column) and not (has_category_model or has_numeric_dates):
        return ConvertedColumn(column)
    text_format = None
    factorized = None if _is_high_cardinality_text(column) else factorize_column(column)
    values = factorized.values if factorized else pd.Index(column)
    is_used = factorized.find_used_values() if factorized else np.asarray(column.notna())
    if model_encoding and has_category_model:
        categories = pd.Index(model_encoding.categories, tupleize_cols=False)
        codes = find_value_indices(categories, values[is_used])
        if (codes < 0).any():
            raise ValueError(
                f"{values[is_used][codes < 0][0]!r} is not one of the model's categories, such as "
                f"{categories[:10].tolist()}. Correct it, or drop those rows."
            )
        converted = pd.Series(pd.Categorical.from_codes(codes, categories, ordered=True))
    elif (values := values.infer_objects()).dtype.kind in "mM" or isinstance(values, pd.PeriodIndex):
        converted = pd.Series(values[is_used])
    else:
        texts, is_present = trim_texts(values)
        is_used = is_used & is_present
        # Python date and time objects were formatted as ISO 8601, so `date_format` does not apply to them.
        date_format = None if values.inferred_type in ("date", "datetime", "time") else date_format
        converted, text_format = _parse_texts(
            texts if is_used.all() else texts.filter(is_used),
            date_format,
            preferred_format,
            freq,
            model_encoding,
        )

    # `converted` has one element per used value. Expand it to one per row.
    keys = factorized.keys if factorized else None
    if not is_used.all():
        indices = np.append(np.where(is_used, np.cumsum(is_used) - 1, -1), -1)  # the last is for the key -1
        keys = indices[:-1] if keys is None else indices[keys]
    if keys is None:
        return ConvertedColumn(converted, text_format)
    if converted.dtype.kind in "iu" and keys.min(initial=0) < 0:
        converted = converted.convert_dtypes()  # a nullable dtype, because floats would lose precision
    return ConvertedColumn(pd.Series(converted.array.take(keys, allow_fill=True), copy=False), text_format)


def _is_high_cardinality_text(column: pd.Series) -> bool:
    """Return whether `column` is text with so few duplicates that factorizing it costs more than it saves."""
    return (
        len(column) >= 5 * _CARDINALITY_SAMPLE_SIZE
        and pd.api.types.infer_dtype(column) == "string"
        and column.iloc[:: len(column) // _CARDINALITY_SAMPLE_SIZE].nunique() > 0.9 * _CARDINALITY_SAMPLE_SIZE
    )


def _parse_texts(
    texts: pa.Array,
    date_format: str | None,
    preferred_format: str | None,
    freq: str | None,
    model_encoding: TimeEncoding | None,
) -> ConvertedColumn:
    """Parse the non-missing `texts` to numbers, dates, datetimes, timedeltas or periods."""
    if model_encoding and model_encoding.kind == "period" and not date_format:
        with suppress(ValueError):
            periods = pd.PeriodIndex(texts.to_pylist(), freq=model_encoding.freq)
            if periods.astype(str).tolist() == texts.to_pylist():  # otherwise pandas guessed the format
                return ConvertedColumn(pd.Series(periods))
    parsed = parse_order_texts(texts, date_format if len(texts) else None, preferred_format)
    if len(texts) and lacks_year(date_format):
        times, text_format = align_leap_year(parsed.values, preferred_format)
        parsed = parsed._replace(values=times, text_format=text_format)
    return ConvertedColumn(_build_series(parsed, freq, model_encoding), parsed.text_format)


def _build_series(parsed: ParsedTexts, freq: str | None, model_encoding: TimeEncoding | None) -> pd.Series:
    """Return the `parsed` values as a Series.

    Datetimes with a common UTC offset keep it as their time zone. Mixed offsets are converted to UTC.
    """
    kind, values, utc_offsets, _ = parsed
    if kind == "date":
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values.astype("M8[D]"))))
    if utc_offsets is None:
        return pd.Series(values, copy=False)
    has_one_offset = (utc_offsets == utc_offsets[0]).all()
    # Each text states its local date, so flooring to days ignores the offsets unless the model names a zone.
    if is_daily_or_coarser(freq) and (
        model_encoding.timezone[0] in "+-"
        if model_encoding and model_encoding.timezone
        else not has_one_offset
    ):
        return pd.Series(values, copy=False)
    zone = timezone(utc_offsets[0].item()) if has_one_offset else "UTC"
    return pd.Series((pd.DatetimeIndex(values, tz="UTC") - utc_offsets).tz_convert(zone))
