"""Encode the group and the order of each row."""

from typing import NamedTuple

import numpy as np

from seqframe._encoding.codebook import Codebook
from seqframe._encoding.column_lookup import ColumnsByRole
from seqframe._encoding.factorization import Factorized, combine_factorized, factorize_argument
from seqframe._encoding.order.sort_keys import EncodedOrder, encode_order
from seqframe._encoding.order.tiebreak import TieKeys, encode_tiebreak, select_tie_keys, warn_descending_times
from seqframe._encoding.order.time_encoding import TimeEncoding
from seqframe._encoding.values import Field
from seqframe._options import Options


class RowKeys(NamedTuple):
    """The group key and the sort key of each row that has both a group and an order."""

    row_mask: np.ndarray | None  # selects those rows from the frame; None selects all
    group: Factorized
    sort_keys: np.ndarray
    tie_keys: TieKeys
    time_encoding: TimeEncoding  # of `sort_keys`
    group_fields: tuple[Field, ...]
    n_missing_group: int
    n_missing_order: int


def encode_row_keys(
    columns: ColumnsByRole, n_rows: int, options: Options, model_codebook: Codebook | None
) -> RowKeys:
    """Encode the group and order `columns` of `n_rows` rows, and drop the rows that lack either value."""
    group_columns = [factorize_argument("group", column) for column in columns["group"]]
    fields = tuple(
        Field(column.name, str(factorized.dtype))
        for column, factorized in zip(columns["group"], group_columns, strict=True)
    )
    group = group_columns[0] if len(group_columns) == 1 else combine_factorized(group_columns, n_rows)
    sort_keys, time_encoding, is_order_missing = _encode_optional_order(
        columns, n_rows, options, model_codebook.time_encoding if model_codebook else None
    )
    tie_keys = encode_tiebreak(columns["tiebreak"], options, time_encoding.text_format)
    if tie_keys is True:
        warn_descending_times(sort_keys)
    missing_masks = [group.keys < 0 if group.has_missing() else None, is_order_missing]
    missing_counts = [0 if mask is None else int(np.count_nonzero(mask)) for mask in missing_masks]
    if not any(missing_counts):
        return RowKeys(None, group, sort_keys, tie_keys, time_encoding, fields, *missing_counts)
    row_mask = ~np.logical_or.reduce([mask for mask in missing_masks if mask is not None])
    return RowKeys(
        row_mask,
        group.select_rows(row_mask),
        sort_keys[row_mask],
        select_tie_keys(tie_keys, row_mask),
        time_encoding,
        fields,
        *missing_counts,
    )


def _encode_optional_order(
    columns: ColumnsByRole, n_rows: int, options: Options, model_encoding: TimeEncoding | None
) -> EncodedOrder:
    """Encode the order columns. If there are none, the sort keys are the row numbers."""
    if not n_rows:
        return EncodedOrder(np.empty(0, np.int64), model_encoding or TimeEncoding("positions"))
    if columns["order"]:
        return encode_order(columns["order"], options, model_encoding)
    for name in "freq", "date_format", "epoch_unit", "tiebreak":
        if (value := getattr(options, name)) is not None:
            raise ValueError(
                f"{name} needs order=, the column that contains the times; got {name}={value!r}."
            )
    return EncodedOrder(np.arange(n_rows, dtype=np.int32), TimeEncoding("positions"))
