"""Read item columns, whose rows may be single values, baskets (lists or sets) or boolean flags."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.column_lookup import (
    MULTI_COLUMN_ORDER_HINT,
    ColumnsByRole,
    find_columns,
    list_condition_columns,
)
from seqframe._encoding.factorization import Factorized, factorize_argument, factorize_column
from seqframe._encoding.values import arrow_to_series, format_value, is_text
from seqframe._options import Options

_BASKET_TYPES = (list, tuple, set, frozenset, np.ndarray)
_BOOLEANS_BY_TEXT = frozendict({"true": True, "1": True, "false": False, "0": False})


class ItemEntries(NamedTuple):
    """A column flattened to one entry per item. An empty basket has one missing entry, so no row is lost."""

    items: Factorized
    rows: np.ndarray | None = None  # the ascending row index of each entry; None if entries are rows
    is_empty_basket: np.ndarray | None = None  # per entry; None if `rows` is None

    def select_rows(self, row_mask: np.ndarray | None) -> ItemEntries:
        """Return the entries of the rows that `row_mask` selects (None: all), with the rows renumbered."""
        if self.rows is None or self.is_empty_basket is None or row_mask is None:
            return self._replace(items=self.items.select_rows(row_mask))
        entry_mask = row_mask[self.rows]
        return ItemEntries(
            self.items.select_rows(entry_mask),
            (np.cumsum(row_mask) - 1)[self.rows[entry_mask]],
            self.is_empty_basket[entry_mask],
        )

    def broadcast_to_entries(self, row_values: np.ndarray) -> np.ndarray:
        """Repeat each of `row_values` for every entry of its row."""
        return row_values if self.rows is None else row_values[self.rows]

    def count_missing(self) -> int:
        """Return the number of missing items, excluding the placeholders for empty baskets."""
        n_placeholders = 0 if self.is_empty_basket is None else np.count_nonzero(self.is_empty_basket)
        return int(np.count_nonzero(self.items.keys < 0) - n_placeholders)


def read_item_column(column: pd.Series) -> ItemEntries:
    """Factorize the items in `column`, flattening any baskets. Raises TypeError for invalid items."""
    if isinstance(column.dtype, pd.CategoricalDtype) and has_baskets(pd.Series(column.dtype.categories)):
        column = column.astype(object)
    try:
        return _flatten_baskets(column) if has_baskets(column) else ItemEntries(factorize_column(column))
    except (TypeError, UnicodeError) as error:
        raise TypeError(
            f"item={column.name!r} must contain single values, such as numbers or valid text, "
            f"or flat lists of them ({error})."
        ) from None


def are_flag_columns(columns: list[pd.Series]) -> bool:
    """Return whether there are several `columns`, some are boolean, and the others are all missing."""
    non_boolean = [
        column
        for column in columns
        if pd.api.types.infer_dtype(getattr(column.dtype, "categories", column)) != "boolean"
    ]
    return len(columns) > max(len(non_boolean), 1) and not any(column.count() for column in non_boolean)


def read_flag_columns(columns: list[pd.Series]) -> ItemEntries:
    """Convert each row of the boolean `columns` to a basket of the indices of the columns that are true.

    The values may also be 0 and 1, or text. A missing value counts as false.
    """
    is_set = np.empty((len(columns[0]), len(columns)), bool)
    for index, column in enumerate(columns):
        keys, values, *_ = factorize_argument("item", column).rank_values()
        booleans = [_BOOLEANS_BY_TEXT.get(format_value(value).lower()) for value in values]
        if None in booleans:
            raise ValueError(
                f"item={column.name!r} is a flag in the model, but contains "
                f"{values.tolist()[booleans.index(None)]!r}. Convert the column to booleans."
            )
        is_set[:, index] = np.array([*booleans, False])[keys]
    items = Factorized(
        np.nonzero(is_set)[1].astype(np.int32), pd.RangeIndex(len(columns)), np.dtype(np.int64)
    )
    return _build_entries(items, is_set.sum(axis=1))


def explode_list_columns(
    frame: pd.DataFrame, options: Options
) -> tuple[pd.DataFrame, ColumnsByRole, np.ndarray | None]:
    """If order, `same`, `value` or `taxonomy` has lists, explode them with the parallel lists in other roles.

    Returns the resulting frame, its columns by role, and the position in `frame` of each of its rows.
    Without such lists, these are `frame`, its columns and None.
    """
    columns = find_columns(frame, options)
    has_order_lists = bool(columns["order"]) and has_baskets(columns["order"][0])
    if not (has_order_lists or _has_element_attributes(columns, options)):
        return frame, columns, None
    item_columns = columns["item"] or [column for _, column in frame.items() if options.infers_item]
    other_columns = [
        column
        for role, role_columns in columns.items()
        for column in role_columns
        if role not in ("order", "item") and (role == "names" or not _has_tuples(column))
    ]
    list_columns = list(filter(has_baskets, (*columns["order"], *item_columns, *other_columns)))
    list_names = {column.name for column in list_columns}
    if len(frame) and not options.define and list_names <= {column.name for column in columns["order"]}:
        raise ValueError(
            f"order={options.order!r} contains lists, but the item column does not. {MULTI_COLUMN_ORDER_HINT}"
        )
    exploded_columns = [_explode_column(column) for column in list_columns]
    source_rows = exploded_columns[0].index.to_numpy()
    for column, exploded in zip(list_columns, exploded_columns, strict=True):
        has_sets = column.dtype == object and {set, frozenset} & {*map(type, column)}
        if has_sets or not np.array_equal(exploded.index, source_rows):
            raise ValueError(
                f"{list_columns[0].name!r} contains lists, so each row of {column.name!r} must be a "
                "list of the same length, and neither may be a set. Correct them, or use one row per item."
            )
    # A condition reads a parallel list by element, and any other list as a whole.
    condition_lists = [
        column
        for condition in (options.define or {}).values()
        for name in list_condition_columns(condition, frame.columns.drop(list_names, errors="ignore"))
        if has_baskets(column := frame[name])
    ]
    exploded_columns += map(_explode_column, condition_lists)
    exploded_frame = _clear_arrow_lists(frame).take(source_rows)
    for column, exploded in zip([*list_columns, *condition_lists], exploded_columns, strict=True):
        if not np.array_equal(exploded.index, source_rows):
            exploded = column.take(source_rows)
        exploded_frame[column.name] = (exploded if exploded.hasnans else exploded.infer_objects()).array
    return exploded_frame, find_columns(exploded_frame, options), source_rows


def _has_element_attributes(columns: ColumnsByRole, options: Options) -> bool:
    """Return whether `same`, `value` or `taxonomy` has lists, as for the products of one purchase.

    Their elements become rows with equal times. Raises ValueError if those would be separate events.
    """
    for role in "same", "value", "taxonomy":
        for column in columns[role]:
            if not has_baskets(column) or _has_tuples(column):
                continue
            if options.order is None or options.tiebreak is True:
                raise ValueError(
                    f"{role}={column.name!r} contains lists, whose elements would be separate events in the "
                    "order of the rows. Pass a column as order, and a column or nothing as tiebreak."
                )
            return True
    return False


def _explode_column(column: pd.Series) -> pd.Series:
    """Return one row per list element of `column`, indexed by the position of its list."""
    arrow_type = getattr(column.dtype, "pyarrow_dtype", None)
    if isinstance(arrow_type, pa.FixedSizeListType):  # which pandas does not explode
        column = column.astype(pd.ArrowDtype(pa.list_(arrow_type.value_type)))
    exploded = column.reset_index(drop=True).explode()
    if arrow_type is None:
        return exploded
    return arrow_to_series(pa.chunked_array(pa.array(exploded.array))).set_axis(exploded.index)


def _clear_arrow_lists(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its Arrow lists replaced by NaN. Repeating them per element would be quadratic."""
    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.ArrowDtype) and has_baskets(column):
            frame[name] = np.float32("nan")
    return frame


def _has_tuples(column: pd.Series) -> bool:
    """Return whether `column` contains a tuple, which is a single value if it is an id or a class."""
    return column.dtype == object and tuple in map(type, column.to_numpy())


def has_baskets(column: pd.Series) -> bool:
    """Return whether `column` has an Arrow list type, or contains any list, tuple, set or array."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return isinstance(column.dtype.pyarrow_dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return (
        column.dtype == object
        and pd.api.types.infer_dtype(column).startswith("mixed")
        and any(issubclass(value_type, _BASKET_TYPES) for value_type in set(map(type, column.to_numpy())))
    )


def _flatten_baskets(column: pd.Series) -> ItemEntries:
    """Flatten and factorize a column of baskets. A scalar counts as a basket of one item."""
    if isinstance(column.dtype, pd.ArrowDtype):
        lists = pa.chunked_array(pa.array(column.array))
        items = factorize_column(arrow_to_series(pc.list_flatten(lists)))
        return _build_entries(items, pc.list_value_length(lists).fill_null(-1).to_numpy())
    baskets = [value if isinstance(value, _BASKET_TYPES) else (value,) for value in column.to_numpy()]
    items = factorize_column(pd.Series(np.fromiter(chain.from_iterable(baskets), object), dtype=object))
    if not is_text(items.values):  # infer the dtype only now, because None would turn integers into floats
        values = items.values.infer_objects()
        items = Factorized(items.keys, values, values.dtype)
    return _build_entries(items, np.fromiter(map(len, baskets), np.int64))


def _build_entries(items: Factorized, sizes: np.ndarray) -> ItemEntries:
    """Assign the flattened `items` to rows with `sizes[row]` items each.

    A row of size 0 (an empty basket) or -1 (a missing basket) gets one missing entry.
    """
    rows = np.repeat(np.arange(len(sizes)), np.maximum(sizes, 1))
    keys = np.full(len(rows), -1, np.int32)
    keys[(sizes > 0)[rows]] = items.keys
    return ItemEntries(Factorized(keys, items.values, items.dtype), rows, (sizes == 0)[rows])
