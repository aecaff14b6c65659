"""Sort integer-encoded rows by group, time and item into the CSR arrays of a `SequenceDatabase`.

Each of the three sorts is skipped if the rows are already in that order. Under `tiebreak`, tie keys order
the rows with equal times.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding.factorization import MIN_ROWS_PER_THREAD, Factorized, as_read_only, find_run_offsets
from seqframe._encoding.order.tiebreak import TieKeys
from seqframe._jit import (
    allocator,
    as_pointer,
    compute_bucket_layout,
    find_lowest_bit,
    jit_kernel,
    parallel_map,
    split_range,
)

_MAX_INSERTION_SORT_ROWS = 200  # above this group size, a call to numpy's sort is faster
_MIN_SORTED_ROWS_PER_THREAD = 10_000
_NO_TIES = np.empty(0, np.int64)  # passed to the kernels in place of tie keys


class EventArrays(NamedTuple):
    """The sorted group ids, and the arrays of a `SequenceDatabase` with sort keys in place of times."""

    group_ids: pd.Index
    group_offsets: np.ndarray
    item_offsets: np.ndarray
    items: np.ndarray
    sort_keys: np.ndarray  # int64, per event


def assemble_events(
    group: Factorized, sort_keys: np.ndarray, tie_keys: TieKeys, items: np.ndarray, n_items: int
) -> EventArrays:
    """Merge the rows with equal `group`, `sort_keys` and `tie_keys` into events: sorted sets of `items`.

    No row may lack a group. `sort_keys` is int32 or int64. `items` contains int32 codes below `n_items`,
    or -1 for a missing item, and is overwritten.
    """
    keeps_row_order = tie_keys is True
    ties = _NO_TIES if isinstance(tie_keys, bool) else tie_keys
    group_ids, row_offsets, row_keys, ties, items = _sort_by_group(group, sort_keys, ties, items)
    chunks = _split_segments(row_offsets, MIN_ROWS_PER_THREAD)
    event_counts = np.zeros(len(row_offsets), np.int32)

    def count_chunk_events(chunk: tuple[int, int]) -> bool:
        """Fill `event_counts` for the groups in `chunk`. Return False if their rows are not in time order."""
        return _count_events(row_offsets, as_read_only(row_keys), as_read_only(ties), *chunk, event_counts)

    if not all(parallel_map(count_chunk_events, chunks)):
        row_keys = allocator.copy_array(row_keys) if row_keys is sort_keys else row_keys
        ties = allocator.copy_array(ties) if ties is tie_keys else ties
        parallel_map(
            lambda chunk: _sort_by_time(row_offsets, row_keys, ties, items, *chunk, keeps_row_order),
            _split_segments(row_offsets, _MIN_SORTED_ROWS_PER_THREAD),
        )
        parallel_map(count_chunk_events, chunks)
    group_offsets = (
        row_offsets.astype(np.int32) if keeps_row_order else np.cumsum(event_counts, dtype=np.int32)
    )
    item_offsets = allocator.allocate_array(group_offsets[-1] + 1, np.int32)
    item_offsets[-1] = len(items)
    event_keys = allocator.allocate_array(group_offsets[-1], np.int64)
    are_sorted_sets = parallel_map(
        lambda chunk: _fill_events(
            row_offsets,
            group_offsets,
            as_read_only(row_keys),
            as_read_only(ties),
            items,
            *chunk,
            item_offsets,
            event_keys,
        ),
        chunks,
    )
    if not all(are_sorted_sets):
        item_offsets, items = normalize_itemsets(item_offsets, items, n_items)
    return EventArrays(group_ids, group_offsets, item_offsets, items, event_keys)


def _split_segments(offsets: np.ndarray, min_rows: int) -> list[tuple[int, int]]:
    """Split the CSR segments of `offsets` into `(start, stop)` ranges with about equal numbers of rows."""
    first_rows = np.array([start for start, _ in split_range(int(offsets[-1]), min_rows)], offsets.dtype)
    return list(pairwise([*offsets.searchsorted(first_rows).tolist(), len(offsets) - 1]))


def _sort_by_group(
    group: Factorized, sort_keys: np.ndarray, ties: np.ndarray, items: np.ndarray
) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sort the rows by group id with a stable counting sort.

    Returns the sorted group ids, the row offsets of the groups, and the reordered `sort_keys`, `ties` and
    `items`. If the rows are already sorted, the last three are the input arrays.
    """
    row_offsets = np.empty(len(group.values) + 1, np.int32)
    n_runs = _find_ascending_runs(as_read_only(group.keys), row_offsets)
    if n_runs >= 0:
        runs = group.select_rows(row_offsets[:n_runs]).rank_values()
        if (runs.keys[1:] > runs.keys[:-1]).all():
            return runs.values, row_offsets[: n_runs + 1], sort_keys, ties, items
    ranks, group_ids, *_ = group.rank_values()
    chunks, cursors, row_offsets = compute_bucket_layout(ranks, len(group_ids))
    sort_keys = as_read_only(sort_keys)
    out_keys = allocator.allocate_like(sort_keys)
    ties = as_read_only(ties)
    out_ties = allocator.allocate_like(ties)
    out_items = allocator.allocate_like(items)
    parallel_map(
        lambda k: _scatter_rows(
            ranks[chunks[k]],
            sort_keys[chunks[k]],
            ties[chunks[k]],
            items[chunks[k]],
            cursors[k],
            out_keys,
            out_ties,
            out_items,
        ),
        range(len(chunks)),
    )
    return group_ids, row_offsets, out_keys, out_ties, out_items


def _sort_by_time(
    row_offsets: np.ndarray,
    sort_keys: np.ndarray,
    ties: np.ndarray,
    items: np.ndarray,
    group: int,
    stop_group: int,
    is_stable: bool = False,
) -> None:
    """Sort the rows of each group in `range(group, stop_group)` in place, by `sort_keys` and then by `ties`.

    With `is_stable`, `ties` is empty, and rows with equal sort keys keep their order.
    """
    while (group := _sort_short_groups(row_offsets, sort_keys, ties, items, group, stop_group)) < stop_group:
        rows = slice(row_offsets[group], row_offsets[group + 1])
        order = sort_keys[rows].argsort()
        sort_keys[rows] = sort_keys[rows][order]
        items[rows] = items[rows][order]
        if is_stable or len(ties):  # sorting each run of equal keys is much faster than np.lexsort
            run_ties = order if is_stable else ties[rows][order]
            run_offsets = find_run_offsets(sort_keys[rows]).astype(row_offsets.dtype)
            _sort_by_time(run_offsets, run_ties, _NO_TIES, items[rows], 0, len(run_offsets) - 1)
            if not is_stable:
                ties[rows] = run_ties
        group += 1


def normalize_itemsets(
    item_offsets: np.ndarray, items: np.ndarray, n_items: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sort each event's `items` in place and drop duplicates and -1. Return the new offsets and items."""
    chunks = _split_segments(item_offsets, MIN_ROWS_PER_THREAD // 2)
    widths = np.zeros(len(item_offsets), np.int32)
    shift = max(n_items.bit_length() - 18, 0)  # three levels of 64 bits cover 2**18 items

    def sort_chunk(chunk: tuple[int, int]) -> np.ndarray:
        """Normalize the events in `chunk`, and return the slice of `items` that they then occupy."""
        words = np.zeros(n_items // 64 + 1, np.int64)
        summary = np.zeros(64 << shift, np.int64)
        stop_row = _sort_itemsets(item_offsets, items, *chunk, words, summary, shift, widths)
        return items[item_offsets[chunk[0]] : stop_row]

    n_rows = 0
    for chunk_items in parallel_map(sort_chunk, chunks):
        items[n_rows : n_rows + len(chunk_items)] = chunk_items
        n_rows += len(chunk_items)
    return np.cumsum(widths, out=widths), items[:n_rows]


@jit_kernel
def _find_ascending_runs(keys_array: np.ndarray, run_offsets_array: np.ndarray) -> int:
    """Write the offsets of the runs of equal keys, and return their number, or -1 if keys are not sorted."""
    keys = as_pointer(keys_array)
    run_offsets = as_pointer(run_offsets_array)
    n_runs = 0
    previous_key = -1
    for row in range(len(keys_array)):
        key = keys[row]
        if key < previous_key:
            return -1
        run_offsets[n_runs] = row
        n_runs += key != previous_key
        previous_key = key
    run_offsets[n_runs] = len(keys_array)
    return n_runs


@jit_kernel
def _scatter_rows(
    groups: np.ndarray,
    sort_keys: np.ndarray,
    ties: np.ndarray,
    items: np.ndarray,
    cursors_array: np.ndarray,
    out_keys_array: np.ndarray,
    out_ties_array: np.ndarray,
    out_items_array: np.ndarray,
) -> None:
    """Copy each row's keys and item to the output index at its group's cursor, and advance the cursor."""
    cursors = as_pointer(cursors_array)
    out_keys = as_pointer(out_keys_array)
    out_ties = as_pointer(out_ties_array)
    out_items = as_pointer(out_items_array)
    for row in range(len(groups)):
        index = cursors[groups[row]]
        cursors[groups[row]] = index + 1
        out_keys[index] = sort_keys[row]
        out_items[index] = items[row]
        if len(ties):
            out_ties[index] = ties[row]


@jit_kernel
def _count_events(
    row_offsets: np.ndarray,
    sort_keys: np.ndarray,
    ties_array: np.ndarray,
    start_group: int,
    stop_group: int,
    event_counts: np.ndarray,
) -> bool:
    """Write the number of distinct (sort key, tie key) pairs of each group to `event_counts[group + 1]`.

    Returns False, with the counts incomplete, if the rows of a group are not sorted by key.
    """
    keys = as_pointer(sort_keys)
    ties = as_pointer(ties_array)
    offsets = as_pointer(row_offsets)
    counts = as_pointer(event_counts)
    # Fast path without branches: if keys strictly increase within every group, each row is an event.
    n_non_increasing = 0
    for row in range(offsets[start_group] + 1, offsets[stop_group]):
        n_non_increasing += keys[row] <= keys[row - 1]
    for group in range(start_group, stop_group):
        n_non_increasing -= (group > start_group) & (keys[offsets[group]] <= keys[max(offsets[group] - 1, 0)])
        counts[group + 1] = offsets[group + 1] - offsets[group]
    for group in range(start_group, stop_group if n_non_increasing else start_group):
        n_events = 1
        is_unsorted = False
        for row in range(row_offsets[group] + 1, row_offsets[group + 1]):
            n_events += keys[row] != keys[row - 1]
            is_unsorted |= keys[row] < keys[row - 1]
        for row in range(row_offsets[group] + 1, row_offsets[group + 1] if len(ties_array) else 0):
            is_tied = keys[row] == keys[row - 1]
            n_events += is_tied & (ties[row] != ties[row - 1])
            is_unsorted |= is_tied & (ties[row] < ties[row - 1])
        if is_unsorted:
            return False
        event_counts[group + 1] = n_events
    return True


@jit_kernel
def _sort_short_groups(
    row_offsets: np.ndarray,
    keys_array: np.ndarray,
    ties_array: np.ndarray,
    items_array: np.ndarray,
    start_group: int,
    stop_group: int,
) -> int:
    """Insertion-sort the rows of each group in the range by key and then by tie key, stably and in place.

    Stops at the first unsorted group that is too long for an insertion sort and returns its index, or
    returns `stop_group` if there is none.
    """
    keys = as_pointer(keys_array)
    ties = as_pointer(ties_array)
    items = as_pointer(items_array)
    has_ties = len(ties_array) > 0
    for group in range(start_group, stop_group):
        start_row = row_offsets[group]
        stop_row = row_offsets[group + 1]
        for row in range(start_row + 1, stop_row):
            key = keys[row]
            item = items[row]
            tie = ties[row] if has_ties else 0
            index = row
            while index > start_row and (
                keys[index - 1] > key or (has_ties and keys[index - 1] == key and ties[index - 1] > tie)
            ):
                if stop_row - start_row > _MAX_INSERTION_SORT_ROWS:
                    return group
                keys[index] = keys[index - 1]
                items[index] = items[index - 1]
                if has_ties:
                    ties[index] = ties[index - 1]
                index -= 1
            keys[index] = key
            items[index] = item
            if has_ties:
                ties[index] = tie
    return stop_group


@jit_kernel
def _fill_events(
    row_offsets: np.ndarray,
    group_offsets: np.ndarray,
    row_keys_array: np.ndarray,
    ties_array: np.ndarray,
    items_array: np.ndarray,
    start_group: int,
    stop_group: int,
    item_offsets_array: np.ndarray,
    event_keys_array: np.ndarray,
) -> bool:
    """Write the item offset (first row) and the sort key of each event of the groups in the range.

    Returns whether the items of every event are already strictly increasing, with none missing.
    """
    row_keys = as_pointer(row_keys_array)
    ties = as_pointer(ties_array)
    items = as_pointer(items_array)
    item_offsets = as_pointer(item_offsets_array)
    event_keys = as_pointer(event_keys_array)
    are_sorted_sets = True
    if (
        group_offsets[start_group] == row_offsets[start_group]
        and group_offsets[stop_group] == row_offsets[stop_group]
    ):  # each row is an event
        for row in range(row_offsets[start_group], row_offsets[stop_group]):
            item_offsets[row] = row
            event_keys[row] = row_keys[row]
            are_sorted_sets &= items[row] >= 0
        return are_sorted_sets
    for group in range(start_group, stop_group):
        first_row = row_offsets[group]
        event = np.int64(group_offsets[group + 1] - 1)
        # Iterate backwards, so that an event's first row is the last to write to it. This avoids a branch.
        for row in range(row_offsets[group + 1] - 1, first_row, -1):
            item_offsets[event] = row
            event_keys[event] = row_keys[row]
            starts_event = row_keys[row] != row_keys[row - 1]
            if len(ties_array):
                starts_event |= ties[row] != ties[row - 1]
            are_sorted_sets &= (items[row] >= 0) & (starts_event | (items[row] > items[row - 1]))
            event -= starts_event
        item_offsets[event] = first_row
        event_keys[event] = row_keys[first_row]
        are_sorted_sets &= items[first_row] >= 0
    return are_sorted_sets


@jit_kernel
def _sort_itemsets(
    item_offsets: np.ndarray,
    items_array: np.ndarray,
    start_event: int,
    stop_event: int,
    words_array: np.ndarray,
    summary_array: np.ndarray,
    shift: int,
    widths: np.ndarray,
) -> np.int64:
    """Sort and deduplicate the items of each event in the range by passing them through a 3-level bitset.

    A bit of `words` marks an item, a bit of `summary` marks a non-zero word, and a bit of `top_bits` marks
    `2**shift` summary words. Both arrays are zero before and after. The results are compacted in place from
    `item_offsets[start_event]`, with their sizes in `widths[event + 1]`. Returns the row at which they end.
    """
    items = as_pointer(items_array)
    words = as_pointer(words_array)
    summary = as_pointer(summary_array)
    out_row = np.int64(item_offsets[start_event])
    for event in range(start_event, stop_event):
        if item_offsets[event + 1] - item_offsets[event] == 1:
            items[out_row] = items[item_offsets[event]]
            widths[event + 1] = items[out_row] >= 0
            out_row += widths[event + 1]
            continue
        top_bits = np.int64(0)
        first_out_row = out_row
        for row in range(item_offsets[event], item_offsets[event + 1]):
            code = np.int64(items[row])
            if code >= 0:
                words[code >> 6] |= 1 << (code & 63)
                summary[code >> 12] |= 1 << ((code >> 6) & 63)
                top_bits |= 1 << (code >> (12 + shift))
        while top_bits:
            block = find_lowest_bit(top_bits)
            top_bits &= top_bits - 1
            for summary_index in range(block << shift, (block + 1) << shift):
                summary_bits = summary[summary_index]
                summary[summary_index] = 0
                while summary_bits:
                    word_index = summary_index * 64 + find_lowest_bit(summary_bits)
                    summary_bits &= summary_bits - 1
                    item_bits = words[word_index]
                    words[word_index] = 0
                    while item_bits:
                        items[out_row] = word_index * 64 + find_lowest_bit(item_bits)
                        item_bits &= item_bits - 1
                        out_row += 1
        widths[event + 1] = out_row - first_out_row
    return out_row
