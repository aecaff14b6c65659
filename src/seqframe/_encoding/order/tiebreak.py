"""Encode `tiebreak`, which orders the rows of a group that have the same time."""

from contextlib import suppress

import numpy as np
import pandas as pd

from seqframe._encoding.order.sort_keys import EncodedOrder, encode_order
from seqframe._encoding.order.time_encoding import TimeEncoding
from seqframe._options import Options
from seqframe._warnings import emit_data_warning

_MIN_DESCENDING_ROWS = 8  # fewer may descend by chance

# Per row, an int64 key that orders rows with equal times; those with equal keys too are one event.
# True makes every row an event, in row order. False merges all rows with equal times into one event.
type TieKeys = np.ndarray | bool


def encode_tiebreak(columns: list[pd.Series], options: Options, text_format: str | None) -> TieKeys:
    """Return the tie keys for `options.tiebreak`, whose column, if it names one, is in `columns`.

    The column takes the same values as an order column, and prefers its `text_format` or `date_format`.
    Missing values sort last.
    """
    if not columns:
        return options.tiebreak is True
    (column,) = columns
    if not column.count():
        return np.zeros(len(column), np.int64)
    try:
        keys, _, missing_mask = _encode_like_order(column, options, text_format)
    except ValueError as error:
        raise ValueError(
            f"tiebreak={column.name!r} must contain numbers, times or ordered categories, as order does. "
            f"Convert it or, for the order of the rows, pass tiebreak=True. ({error})"
        ) from None
    keys = keys.astype(np.int64, copy=False)
    return keys if missing_mask is None else np.where(missing_mask, np.iinfo(np.int64).max, keys)


def _encode_like_order(column: pd.Series, options: Options, text_format: str | None) -> EncodedOrder:
    """Encode `column` with the `date_format` of `options` if it fits, and otherwise prefer `text_format`."""
    order_format = TimeEncoding("integer", text_format=text_format)  # numbers are not parsed as dates
    if options.date_format:
        with suppress(ValueError):
            is_order_column = options.order in (column.name, [column.name])  # useful with `freq`
            column_options = Options(order=column.name, date_format=options.date_format)
            return encode_order([column], column_options, None if is_order_column else order_format)
    return encode_order([column], Options(order=column.name), order_format)


def warn_descending_times(sort_keys: np.ndarray) -> None:
    """Warn if `sort_keys` have ties and never ascend, since the row order then probably reverses the ties."""
    if len(sort_keys) < _MIN_DESCENDING_ROWS or sort_keys[0] <= sort_keys[-1]:
        return
    previous, following = sort_keys[:-1], sort_keys[1:]
    if (following <= previous).all() and (following == previous).any():
        emit_data_warning(
            "The table lists its newest row first, but tiebreak=True puts rows with equal times in the order "
            "of the rows. If those are newest first too, reverse the table, as with df[::-1]."
        )


def select_tie_keys(tie_keys: TieKeys, rows: np.ndarray | None) -> TieKeys:
    """Return the `tie_keys` of the rows that the mask or the ascending indices `rows` select (None: all).

    Indices may repeat a row, once for each of its items. Those entries get equal keys.
    """
    if rows is None or tie_keys is False:
        return tie_keys
    if tie_keys is True:
        return True if rows.dtype == bool else rows.astype(np.int64, copy=False)
    return tie_keys[rows]
