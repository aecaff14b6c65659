"""Dividing rows into parts of whole groups, without the rows that lie in no window of a query's first step.

Both rest on hashes of the keys, so they need no sorting. Each thread then encodes and matches a part from
start to end, and does not wait for the others after every pass.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding import as_read_only, encode_order, factorize_argument, list_true_indices
from seqframe._jit import allocate_array, as_pointer, int64, jit_kernel, split_range
from seqframe._options import Options
from seqframe._queries.item_lookup import has_integer_values

_MIN_PART_ROWS = 2**18  # each part also takes some milliseconds of Python, which holds the GIL
_MAX_PART_ROWS = 2**21
_MAX_PARTS = 2**8  # the part of a row is stored in a byte
_MAX_BUCKETS = 2**20  # with one 32-bit mask each, as many as stay in the CPU cache
_TIME_BINS = 32
# The tag of a row has its time bin in the lowest bits, then `_START_FLAG`, then a hash of its subgroup.
_START_FLAG = _TIME_BINS
_HASH_SHIFT = _START_FLAG.bit_length()
_SAMPLE_ROWS = 1_000
_MAX_START_SHARE = 0.8  # if more rows have an item of the first step, too few can be dropped
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


class _TimeBins(NamedTuple):
    """A division of time into `_TIME_BINS` bins of `2**shift` ticks. The outer ones are unbounded."""

    first_bin: int
    shift: int
    window_mask: int  # has one bit per bin that a window covers


class RowPartition:
    """An assignment of rows to `2**n_bits` parts by group.

    Within a part, the ids of a single integer group column differ in more than their lowest `n_bits` bits.
    """

    def __init__(self, columns: dict[str, list[pd.Series]], is_start: np.ndarray, options: Options) -> None:
        """Divide the rows of `columns`, by role. Those in `is_start` have an item of the first step."""
        n_rows = len(is_start)
        n_parts = len(split_range(n_rows, _MIN_PART_ROWS, _MAX_PART_ROWS)) if columns["group"] else 1
        self.n_bits = (min(n_parts, _MAX_PARTS) - 1).bit_length()
        self._parts = np.zeros(n_rows, np.uint8)
        self._bins = None
        if not columns["group"]:
            return
        keys = _hash_rows("group", columns["group"])
        _assign_parts(keys, self.n_bits, self._parts)
        # The encoder reports the rows without a group, so they must all reach it.
        is_complete = all(has_integer_values(column) or not column.hasnans for column in columns["group"])
        if is_complete and (binned := _bin_times(columns["order"], is_start, options)):
            times, self._bins = binned
            self._keys = _hash_rows("same", columns["same"], keys)
            self._times = times
            self._is_start = is_start

    def list_rows(self, part: int) -> np.ndarray:
        """Return the ascending rows of `part`, except most of those outside all windows of their subgroup."""
        rows = list_true_indices(self._parts == part)
        if self._bins is None:
            return rows
        tags = allocate_array(len(rows), np.uint32)
        _write_tags(self._keys, self._times, self._is_start, rows, self.n_bits, self._bins, tags)
        bucket_masks = allocate_array(min(1 << len(rows).bit_length(), _MAX_BUCKETS), np.uint32)
        bucket_masks.fill(0)
        return rows[: _keep_rows_in_windows(tags, self._bins.window_mask, bucket_masks, rows)]


def _hash_rows(role: str, columns: list[pd.Series], *prefix_hashes: np.ndarray) -> np.ndarray:
    """Return an int64 that is equal for rows with equal values. A single integer column is its own hash."""
    keys = [
        column.to_numpy() if has_integer_values(column) else factorize_argument(role, column).keys
        for column in columns
    ]

    def combine_keys(hashes: np.ndarray, column_keys: np.ndarray) -> np.ndarray:
        output = allocate_array(len(hashes), np.int64)
        np.multiply(hashes, _HASH_MULTIPLIER.view(np.int64), out=output)
        return np.add(output, column_keys, out=output)

    arrays = [array.astype(np.int64, copy=False) for array in (*prefix_hashes, *keys)]
    return as_read_only(reduce(combine_keys, arrays))


def _bin_times(
    order_columns: list[pd.Series], is_start: np.ndarray, options: Options
) -> tuple[np.ndarray, _TimeBins] | None:
    """Return the times and their bins, if the order encodes to integers and enough rows may be dropped."""
    stride = len(is_start) // _SAMPLE_ROWS + 1
    if not len(is_start) or is_start[::stride].mean() > _MAX_START_SHARE:
        return None
    times, time_encoding, missing_mask = encode_order(order_columns, options, None)
    if missing_mask is not None or time_encoding.kind == "float":
        return None
    window = time_encoding.encode_bounds(replace(options, min_gap=None, max_gap=None)).window
    first_time, last_time = int(times[::stride].min()), int(times[::stride].max())
    # With a shift of at least 1, no difference of bins overflows.
    shift = max(((last_time - first_time) // _TIME_BINS).bit_length(), 1)
    window_bins = _TIME_BINS if window is None else min((int(window) >> shift) + 2, _TIME_BINS)
    times = as_read_only(times.astype(np.int64, copy=False))
    return times, _TimeBins(first_time >> shift, shift, 2**window_bins - 1)


@jit_kernel
def _assign_parts(keys: np.ndarray, n_bits: int, parts: np.ndarray) -> None:
    """Write to `parts` the lowest `n_bits` bits of each key, XOR a hash of its other bits."""
    for row in range(len(keys)):
        key = as_pointer(keys)[row]
        high_hash = int64(np.uint64(key >> n_bits) * _HASH_MULTIPLIER) >> 56
        as_pointer(parts)[row] = (key ^ high_hash) & ((1 << n_bits) - 1)


@jit_kernel
def _write_tags(
    keys: np.ndarray,
    times: np.ndarray,
    is_start: np.ndarray,
    rows: np.ndarray,
    n_part_bits: int,
    bins: _TimeBins,
    tags: np.ndarray,
) -> None:
    """Write the tag of each of `rows`. Consecutive group ids get consecutive hashes, which never collide."""
    for k in range(len(rows)):
        row = as_pointer(rows)[k]
        key = as_pointer(keys)[row] >> n_part_bits
        time_bin = min(max((as_pointer(times)[row] >> bins.shift) - bins.first_bin, 0), _TIME_BINS - 1)
        subgroup_hash = key ^ (key >> 20) ^ (key >> 40)
        as_pointer(tags)[k] = (
            subgroup_hash << _HASH_SHIFT | _START_FLAG * as_pointer(is_start)[row] | time_bin
        )


@jit_kernel
def _keep_rows_in_windows(
    tags_array: np.ndarray, window_mask: int, bucket_masks_array: np.ndarray, rows_array: np.ndarray
) -> int:
    """Move to the front those rows whose time bin a start in their hash bucket covers. Return their number.

    `bucket_masks_array` has a power of 2 of zeros.
    """
    tags = as_pointer(tags_array)
    bucket_masks = as_pointer(bucket_masks_array)
    rows = as_pointer(rows_array)
    last_bucket = len(bucket_masks_array) - 1
    for k in range(len(rows_array)):
        tag = int64(tags[k])
        covered_bins = window_mask * (tag // _START_FLAG & 1) << (tag & (_TIME_BINS - 1))
        bucket_masks[tag >> _HASH_SHIFT & last_bucket] |= covered_bins
    n_kept = 0
    for k in range(len(rows_array)):
        tag = int64(tags[k])
        rows[n_kept] = rows[k]
        n_kept += int64(bucket_masks[tag >> _HASH_SHIFT & last_bucket]) >> (tag & (_TIME_BINS - 1)) & 1
    return n_kept
