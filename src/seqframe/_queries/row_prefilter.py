"""Dropping the rows that cannot affect a query, before the table is grouped and sorted.

This keeps the rows with an item of the query, and `row_partition` those that may lie within the window after
an item of its first step.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe._core import ADJACENT_FLAG
from seqframe._encoding import (
    MIN_ROWS_PER_THREAD,
    combine_factorized,
    factorize_argument,
    find_columns,
    format_value,
    list_true_indices,
    remap_keys,
)
from seqframe._jit import allocate_array, copy_array, parallel_map, split_range, take_elements
from seqframe._matching import Query
from seqframe._options import Options, Role, get_argument_names
from seqframe._queries.item_lookup import RowMatches, find_item_rows, has_integer_values, search_in_chunks
from seqframe._queries.row_partition import RowPartition

_MIN_ROWS = 2**15  # a smaller table is encoded in full in about a millisecond
_SAMPLE_ROWS = 1_000
_MAX_DEFINED_SHARE = 0.9  # if more rows meet a condition, copying them costs more than encoding all
# With any of these arguments, rows without the query's items can affect the result.
_FULL_TABLE_ARGUMENTS = {
    "weight",  # which is validated in every row
    "max_skip",
    "names",
    "super_items",
    "date_format",
    *get_argument_names(Role.PREPROCESSING),
}
_KEY_ROLES = ("group", "order", "same")
# The roles whose columns are filtered at once, or are read from the whole table after matching.
_SELECTED_ROLES = frozenset({*_KEY_ROLES, "item", "by", "value"})


class RowSubset(NamedTuple):
    """Some whole groups of a table, without the rows that cannot affect a query."""

    frame: pd.DataFrame  # with only the columns that `options` names
    options: Options
    rows: np.ndarray  # their positions in the table, ascending within a group


class RelevantRows(NamedTuple):
    """The rows of a table that have an item of a query, divided into parts."""

    rows: np.ndarray  # their positions in the table
    columns: list[pd.Series]  # of these rows; the group columns come first
    other_columns: list[pd.Series]  # of the whole table
    options: Options  # for encoding both kinds of column
    partition: RowPartition
    id_shift: int  # the number of low bits to drop from the group ids of a part, which keeps them dense

    @property
    def parts(self) -> range:
        return range(2**self.partition.n_bits)

    def select_part(self, part: int) -> RowSubset:
        """Return the rows of `part`."""
        return self._take_subset(self.partition.list_rows(part), self.id_shift)

    def select_all(self) -> RowSubset:
        """Return the rows of all parts."""
        return self._take_subset(np.concatenate(parallel_map(self.partition.list_rows, self.parts)), 0)

    def _take_subset(self, indices: np.ndarray, id_shift: int) -> RowSubset:
        """Return the `indices` of these rows, with the group ids shifted right by `id_shift` bits."""
        indices = copy_array(indices, np.intp)
        rows = take_elements(self.rows, indices)
        columns = _take_rows(self.columns, indices) + _take_rows(self.other_columns, rows)
        if id_shift:
            columns[0] = pd.Series(columns[0].to_numpy() >> id_shift, name=columns[0].name, copy=False)
        frame = pd.DataFrame({column.name: column for column in columns}, copy=False)
        return RowSubset(frame, self.options, rows)


def prefilter_rows(
    frame: pd.DataFrame, query: Query, options: Options, *, keep_ids: bool
) -> RelevantRows | None:
    """Return rows of `frame` on which `query` gives the same result, or None to use all rows.

    Unless `keep_ids` is true, group ids may be replaced by integers.
    """
    columns = find_columns(frame, options)
    if not _can_prefilter(len(frame), columns, query, options):
        return None
    if (selection := _select_item_rows(frame, columns["item"], query, options)) is None:
        return None
    rows, is_start, item_columns = selection
    if any(not _preserves_classes(column, columns["group"], rows[is_start]) for column in columns["label"]):
        return None
    key_columns = [column for role in _KEY_ROLES for column in columns[role]]
    taken = iter(_take_rows(key_columns, rows))
    keys = {role: [next(taken) for _ in columns[role]] for role in _KEY_ROLES}
    if not keep_ids:
        keys["group"] = [*map(_factorize_group_ids, keys["group"])]
    partition = RowPartition(keys, is_start, options)
    has_integer_ids = len(keys["group"]) == 1 and has_integer_values(keys["group"][0])

    other_columns = [column for role in columns.keys() - _SELECTED_ROLES for column in columns[role]]
    other_columns += [frame[name] for name in (options.define or {}).values()]
    return RelevantRows(
        rows,
        [column for role in _KEY_ROLES for column in keys[role]] + item_columns,
        other_columns,
        replace(options, by=None, value=None, item=options.item if item_columns else None),
        partition,
        id_shift=partition.n_bits if has_integer_ids else 0,
    )


def _can_prefilter(n_rows: int, columns: dict[str, list[pd.Series]], query: Query, options: Options) -> bool:
    """Return whether dropping the rows without the query's items is both worthwhile and exact."""
    return (
        _MIN_ROWS <= n_rows < 2**31
        and not options.get_specified().keys() & _FULL_TABLE_ARGUMENTS
        and not any(
            stage.is_anchored or stage.extension_type & ADJACENT_FLAG for stage in query.list_stages()
        )
        and (len(columns["item"]) == 1 or (not columns["item"] and bool(options.define)))
        and len(columns["order"]) == 1
        # The format of a text column is inferred from all rows.
        and all(column.dtype.kind in "iufmM" for column in columns["order"] + columns["tiebreak"])
    )


def _select_item_rows(
    frame: pd.DataFrame, item_columns: list[pd.Series], query: Query, options: Options
) -> tuple[np.ndarray, np.ndarray, list[pd.Series]] | None:
    """Return the rows with an item of `query`, which of them have one of its first step, and their items.

    The last is a list of one categorical column, or empty if all items are defined ones. Return None if the
    whole table should be encoded: to look up an item, to report on one, or because little would be dropped.
    """
    masks = {format_value(name): frame[column].to_numpy() for name, column in (options.define or {}).items()}
    labels = [label for label in query.list_items() if label not in masks]
    first_labels = Query(query.steps[:1]).list_items()
    defined = [masks[label] for label in query.list_items() if label in masks]
    stride = len(frame) // _SAMPLE_ROWS + 1
    if not item_columns and sum(mask[::stride].mean() for mask in defined) > _MAX_DEFINED_SHARE:
        return None
    rows = np.empty(0, np.intp)
    item_indices = np.empty(0, np.int32)
    if item_columns:
        matches = find_item_rows(item_columns[0], labels, absent_labels=list(masks))
        if matches is None:
            return None
        rows, item_indices = matches
    if (example_rows := _find_example_rows(rows, item_indices, len(labels))) is None:
        return None
    if defined:
        rows, item_indices = _add_masked_rows(rows, item_indices, defined)
    # The items of the first step are the first of `labels`. As an unsigned integer, -1 is above them.
    is_start = item_indices.view(np.uint32) < len(set(labels).intersection(first_labels))
    for label in masks.keys() & first_labels:
        is_start |= masks[label].take(rows)
    if not labels:
        return rows, is_start, []
    items: Any = pd.Index(item_columns[0].take(example_rows))
    items = items.astype(items.categories.dtype) if isinstance(items, pd.CategoricalIndex) else items
    categorical = pd.Categorical.from_codes(item_indices, items, validate=False)
    return rows, is_start, [pd.Series(categorical, name=item_columns[0].name)]


def _add_masked_rows(rows: np.ndarray, item_indices: np.ndarray, masks: list[np.ndarray]) -> RowMatches:
    """Return the sorted union of `rows` and the rows that any of `masks` selects, whose item index is -1."""

    def merge_chunk(first: int, stop: int) -> RowMatches:
        """Return the part of the result in the rows `first` to `stop - 1`."""
        matches = slice(*rows.searchsorted([first, stop]))
        is_selected = np.zeros(stop - first, bool)
        is_selected[rows[matches] - first] = True
        has_item = is_selected.copy()
        for mask in masks:
            is_selected |= mask[first:stop]
        merged_rows = list_true_indices(is_selected)
        merged_indices = np.full(len(merged_rows), -1, np.int32)
        if len(rows):
            merged_indices[has_item.take(merged_rows)] = item_indices[matches]
        return merged_rows + first, merged_indices

    return search_in_chunks(len(masks[0]), merge_chunk)


def _take_rows(columns: list[pd.Series], rows: np.ndarray) -> list[pd.Series]:
    """Return `column.take(rows)` for each of `columns`, without the cost of taking their index."""
    chunks = [slice(*chunk) for chunk in split_range(len(rows), MIN_ROWS_PER_THREAD)]
    arrays = [column.array for column in columns]
    outputs = [
        allocate_array(len(rows), column.to_numpy().dtype) if _is_contiguous_array(column) else None
        for column in columns
    ]

    def take_chunk(chunk: slice) -> list[Any]:
        """Return the `rows[chunk]` of each column, which are also written to its output if it has one."""
        return [
            array.take(rows[chunk])
            if output is None
            else np.asarray(array).take(rows[chunk], out=output[chunk], mode="clip")
            for array, output in zip(arrays, outputs, strict=True)
        ]

    def build_column(column: pd.Series, output: np.ndarray | None, pieces: tuple[Any, ...]) -> pd.Series:
        """Return the `output` of `column`, or else the concatenation of its `pieces`."""
        wrap = partial(pd.Series, dtype=column.dtype, name=column.name, copy=False)
        if output is None and len(pieces) > 1:
            return pd.concat(map(wrap, pieces), ignore_index=True)
        return wrap(pieces[0] if output is None else output)

    column_pieces = zip(*parallel_map(take_chunk, chunks), strict=True)
    return [*map(build_column, columns, outputs, column_pieces, strict=True)]


def _is_contiguous_array(column: pd.Series) -> bool:
    """Return whether `column` is a contiguous NumPy array of plain values."""
    return (
        isinstance(column.dtype, np.dtype) and column.dtype != object and column.to_numpy().flags.c_contiguous
    )


def _factorize_group_ids(groups: pd.Series) -> pd.Series:
    """Return integer codes for `groups`, to avoid sorting strings; or `groups` if it has missing values."""
    if groups.dtype.kind in "iu" or (factorized := factorize_argument("group", groups)).has_missing():
        return groups
    return pd.Series(factorized.keys, name=groups.name, copy=False)


def _preserves_classes(label_column: pd.Series, group_columns: list[pd.Series], rows: np.ndarray) -> bool:
    """Return whether `rows` include every class, and every row of the table has its group's one label."""
    group_keys = [factorize_argument("group", column) for column in group_columns]
    labels = factorize_argument("label", label_column)
    groups = group_keys[0] if len(group_keys) == 1 else combine_factorized(group_keys, len(label_column))
    if (
        labels.has_missing()
        or (labels.find_used_values() != labels.select_rows(rows).find_used_values()).any()
    ):
        return False
    group_labels = np.empty(len(groups.values) + 1, np.int32)  # the last element absorbs missing groups
    group_labels[groups.keys] = labels.keys
    return bool(((remap_keys(groups.keys, group_labels) == labels.keys) | (groups.keys < 0)).all())


def _find_example_rows(rows: np.ndarray, item_indices: np.ndarray, n_items: int) -> np.ndarray | None:
    """Return one of `rows` for each item index below `n_items`, or None if some item has no row."""
    example_rows = np.full(n_items, -1)
    for prefix in slice(_SAMPLE_ROWS), slice(None):  # the first rows usually include every item
        example_rows[item_indices[prefix]] = rows[prefix]
        if example_rows.min(initial=0) >= 0:
            return example_rows
    return None
