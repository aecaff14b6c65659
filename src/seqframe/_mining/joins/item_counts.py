"""Per-item counts of a database, computed once and reused by every search of it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._jit import as_pointer, jit_kernel, parallel_map, sizes_to_offsets, split_range
from seqframe._mining.joins.workspace import Int32, make_record_dtype

_ROWS_PER_THREAD = 40_000


class ItemTotal:
    """The running counts of one item."""

    last_group: Int32  # 1 + the last group that contained it
    n_groups: Int32
    n_rows: Int32


_ITEM_TOTAL = make_record_dtype(ItemTotal)


class ChunkCounts(NamedTuple):
    """The item counts of `range(first_group, stop_group)`, the groups that one thread processes at a time."""

    first_group: int
    stop_group: int
    n_groups: np.ndarray  # per item
    n_rows: np.ndarray  # per item


class ItemCounts(NamedTuple):
    """A database whose groups are sorted by class, with the item counts of each chunk of groups."""

    database: SequenceDatabase
    chunks: list[ChunkCounts]
    units: np.ndarray | None = None  # int32 per group, in a weighted search: what the group counts as

    def get_totals(self, per_event: bool) -> np.ndarray:
        """Return each item's number of groups or units, or of events if `per_event`, over all classes."""
        if self.units is not None:
            one_class = self.database._replace(labels=np.zeros_like(self.database.labels), n_classes=1)
            return self._replace(database=one_class).count_by_class(np.arange(one_class.n_items), False)[:, 0]
        by_chunk = np.array([chunk.n_rows if per_event else chunk.n_groups for chunk in self.chunks])
        return by_chunk.sum(axis=0, dtype=np.int32)

    def count_by_class(self, items: np.ndarray, per_event: bool) -> np.ndarray:
        """Return the counts of `items` as an items-by-classes array. One for all items could be too large."""
        database = self.database
        if database.n_classes == 1 and self.units is None:
            return self.get_totals(per_event)[items, None]
        codes = np.full(database.n_items, len(items), np.int32)  # all other items share an extra row
        codes[items] = np.arange(len(items))
        counts = np.zeros((len(items) + 1, database.n_classes), np.int32)
        last_groups = np.full(len(items) + 1, -1)
        row_offsets = database.item_offsets[database.group_offsets]
        units = np.ones_like(database.labels) if self.units is None else self.units
        _add_class_counts(
            row_offsets, database.labels, units, database.items, codes, per_event, last_groups, counts
        )
        return counts[:-1]

    def get_row_offsets(self, items: np.ndarray) -> np.ndarray:
        """Return the CSR offsets of each chunk's rows in a database that keeps only `items`."""
        return sizes_to_offsets(np.array([chunk.n_rows[items].sum() for chunk in self.chunks]))


def count_items(database: SequenceDatabase) -> ItemCounts:
    """Count the groups and rows of each item, in parallel chunks. `database.labels` must be sorted."""
    row_offsets = database.item_offsets[database.group_offsets]
    row_ranges = split_range(len(database.items), max(_ROWS_PER_THREAD, database.n_items), 2**24)
    first_groups = np.searchsorted(row_offsets, np.array([begin for begin, _ in row_ranges], np.int32))

    def count_chunk(group_range: tuple[int, int]) -> ChunkCounts:
        """Return the item counts of the groups in `range(*group_range)`."""
        totals = np.zeros(database.n_items, _ITEM_TOTAL)
        _add_item_totals(row_offsets, database.items, *group_range, totals)
        return ChunkCounts(*group_range, totals["n_groups"].copy(), totals["n_rows"].copy())

    boundaries = sorted({*first_groups.tolist(), database.n_groups})
    return ItemCounts(database, parallel_map(count_chunk, list(pairwise(boundaries)) or [(0, 0)]))


@jit_kernel
def _add_item_totals(
    row_offsets: np.ndarray, items: np.ndarray, first_group: int, stop_group: int, totals: np.ndarray
) -> None:
    """Add the groups and rows of `range(first_group, stop_group)` to each item's `ItemTotal` in `totals`."""
    items = as_pointer(items)
    totals = as_pointer(totals)
    for group in range(first_group, stop_group):
        for row in range(row_offsets[group], row_offsets[group + 1]):
            total = totals[items[row]]
            total.n_groups += total.last_group != group + 1
            total.last_group = group + 1
            total.n_rows += 1


@jit_kernel
def _add_class_counts(
    row_offsets: np.ndarray,
    labels: np.ndarray,
    units: np.ndarray,
    items: np.ndarray,
    codes: np.ndarray,
    per_event: bool,
    last_groups: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add a group's `units` to `counts[codes[item], label]` once per item, or once per row if `per_event`.

    `row_offsets` delimits each group's rows in `items`. `last_groups` is scratch, initially -1.
    """
    items = as_pointer(items)
    codes = as_pointer(codes)
    last_groups = as_pointer(last_groups)
    flat_counts = as_pointer(counts)
    for group in range(len(labels)):
        label = labels[group]
        for row in range(row_offsets[group], row_offsets[group + 1]):
            code = codes[items[row]]
            flat_counts[code * counts.shape[1] + label] += units[group] * (
                per_event | (last_groups[code] != group)
            )
            last_groups[code] = group
