"""Infer the item column when `item` is not specified."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from seqframe._encoding.column_lookup import find_columns, get_column
from seqframe._encoding.factorization import count_distinct_pairs
from seqframe._encoding.items.baskets import read_item_column
from seqframe._encoding.order.text_parsing import AmbiguousFormatError, parse_order_texts
from seqframe._encoding.row_keys import RowKeys
from seqframe._encoding.values import format_values, is_text
from seqframe._options import Options

_CONTINUOUS_TYPES = ("floating", "mixed-integer-float", "decimal", "date", "time", "period")  # infer_dtype


def list_item_candidates(frame: pd.DataFrame, options: Options) -> list[Hashable]:
    """Return the names of the columns of `frame` to which `options` assigns no role. There must be one."""
    used_names = [column.name for columns in find_columns(frame, options).values() for column in columns]
    candidates: list[Hashable] = [name for name in frame.columns.unique() if name not in used_names]
    if not candidates:
        raise ValueError(
            "Cannot infer item: every column has another role. Add a column of items, or pass the name of "
            "an index level as item=."
        )
    return candidates


def count_groups_per_value(
    frame: pd.DataFrame, candidates: list[Hashable], row_keys: RowKeys
) -> Iterator[tuple[Hashable, pd.Series]]:
    """Yield `(column name, number of groups that contain each value)` for each of the `candidates`.

    Columns of floats, times or unhashable values are skipped.
    """
    for name in candidates:
        column = get_column(frame, "item", name)
        if not _has_continuous_dtype(column):
            with suppress(TypeError):
                entries = read_item_column(column).select_rows(row_keys.row_mask)
                keys, values, *_ = entries.items
                groups = entries.broadcast_to_entries(row_keys.group.keys)
                pairs = count_distinct_pairs(keys[keys >= 0], groups[keys >= 0], len(row_keys.group.values))
                counts = pd.Series(np.bincount(pairs[0], minlength=len(values)), values)
                yield name, counts[counts.to_numpy() > 0]


def choose_item_column(
    group_counts: Mapping[Hashable, pd.Series], candidates: list[Hashable]
) -> tuple[Hashable, str]:
    """Return the best item column among `candidates`, and a warning message that reports the choice.

    `group_counts` comes from `count_groups_per_value`. A column's score is its number of distinct
    (group, value) pairs, over the values that occur in two or more groups. Ties go to the earlier column.
    Columns whose texts parse as floats or times are skipped.
    """
    scores = {
        name: int(counts[counts.to_numpy() > 1].sum()) for name, counts in group_counts.items() if len(counts)
    }
    for best in sorted((name for name in candidates if name in scores), key=lambda name: -scores[name]):
        if not _has_continuous_values(group_counts[best].index):
            others = ", ".join(repr(name) for name in candidates if name != best)
            return best, f"Using item={best!r}, chosen over {others}. Pass item= to choose explicitly."
    raise ValueError(
        f"Cannot infer item: none of the columns {', '.join(map(repr, candidates))} contains discrete "
        "values. Pass item= explicitly."
    )


def _has_continuous_values(values: pd.Index) -> bool:
    """Return whether `values` are floats or times, either by dtype or when parsed from text."""
    if not is_text(values):
        return _has_continuous_dtype(values)
    try:  # parsing the first value alone rejects most columns cheaply
        return all(
            parse_order_texts(format_values(sample), None).kind != "integer"
            for sample in (values[:1], values)
        )
    except ValueError as error:
        return isinstance(error, AmbiguousFormatError)


def _has_continuous_dtype(values: pd.Series | pd.Index) -> bool:
    """Return whether the declared or inferred dtype of `values` is a non-integer number or a time."""
    return values.dtype.kind in "fcmM" or pd.api.types.infer_dtype(values).startswith(_CONTINUOUS_TYPES)
