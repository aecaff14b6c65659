"""Conversion of the text columns that a call computes with: `value`, `weight` and those of its conditions."""

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding import (
    AmbiguousFormatError,
    factorize_column,
    list_condition_columns,
    parse_number_texts,
    trim_texts,
)
from seqframe._io.column_selection import get_column_names
from seqframe._options import Options

_BOOLEAN_TEXTS = frozendict(true=True, false=False)


def parse_amount_columns(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return `frame` with its `value` and `weight` columns as numbers, if they are numbers written as text.

    The whole column determines the decimal separator, so this must precede any selection of rows.
    """
    key_names = get_column_names(options, "group", "order", "item", "names", "label", "taxonomy")
    for role in "value", "weight":
        for name in get_column_names(options, role):
            if name not in key_names and list(frame.columns).count(name) == 1 and _has_text(frame[name]):
                frame = frame.copy(deep=False)
                frame[name] = _parse_numbers(frame[name], f"{role}={name!r}")
    return frame


def parse_condition_columns(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return `frame`, which is from a CSV file or a spreadsheet, with the types that its conditions expect.

    The readers keep decimals and lowercase booleans as text, since they may be items, and the order too.
    """
    typed_frame = frame.copy(deep=False)
    for item, condition in options.define.items():
        for name in list_condition_columns(condition, frame.columns):
            if not _has_text(column := typed_frame[name]):
                continue
            try:
                typed_frame[name] = _parse_condition_column(column, f"define[{item!r}] on {name!r}")
            except AmbiguousFormatError:
                if not callable(condition):  # a function may not use the column
                    raise
    return typed_frame


def _parse_condition_column(column: pd.Series, subject: str) -> pd.Series:
    """Return the text `column` as booleans or numbers. Digits stay text if any has a leading zero, as 007."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        texts = column.dtype.categories
        if len(texts) and texts.str.lower().isin(_BOOLEAN_TEXTS).all():
            return column.str.lower().map(_BOOLEAN_TEXTS).astype("boolean")
        if texts.str.fullmatch(r"[-+]?\d+").all():
            return column
    return _parse_numbers(column, subject)


def _has_text(column: pd.Series) -> bool:
    """Return whether the values of `column`, or its categories, are text."""
    return pd.api.types.infer_dtype(getattr(column.dtype, "categories", column)) == "string"


def _parse_numbers(column: pd.Series, subject: str) -> pd.Series:
    """Return the text `column` as floats, or unchanged unless it has numbers. `subject` starts an error."""
    factorized = factorize_column(column)
    texts, is_present = trim_texts(factorized.values)
    is_present &= factorized.find_used_values()
    try:
        parsed = parse_number_texts(texts.filter(pa.array(is_present)))
    except AmbiguousFormatError as error:
        raise AmbiguousFormatError(f"{subject}: {error}") from None
    if parsed is None:
        return column
    numbers = np.full(len(texts) + 1, np.nan)  # the last is for the key -1
    numbers[np.flatnonzero(is_present)] = parsed
    return pd.Series(numbers.take(factorized.keys), column.index)
