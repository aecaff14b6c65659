"""Parallel counting sort of small integer keys, and binary search."""

from typing import NamedTuple

import numpy as np

from seqframe._jit.allocator import allocate_array
from seqframe._jit.decorators import jit_inline, jit_kernel
from seqframe._jit.intrinsics import as_pointer, fill_zeros, int64
from seqframe._jit.parallel import parallel_map, split_range
from seqframe._jit.ragged_arrays import as_kernel_array

_MIN_KEYS_FOR_KERNEL = 2_000  # numpy sorts fewer keys in less time than a kernel takes to load
_RADIX_BITS = 12
_MIN_KEYS_PER_THREAD = 60_000


class BucketLayout(NamedTuple):
    """The output positions of a stable counting sort, for input chunks that can be scattered in parallel."""

    chunks: list[slice]
    cursors: np.ndarray  # shape (n_chunks, n_keys): the position of the chunk's first element with that key
    key_offsets: np.ndarray  # the elements with key k go to key_offsets[k] to key_offsets[k + 1] - 1


def compute_bucket_layout(keys: np.ndarray, n_keys: int) -> BucketLayout:
    """Return the layout of a stable sort of `keys`, which are int32 values in `range(n_keys)`."""
    bounds = split_range(len(keys), max(_MIN_KEYS_PER_THREAD, n_keys), max(2**22, n_keys))
    chunks = [slice(start, stop) for start, stop in bounds]
    cursors = allocate_array(len(chunks) * n_keys, np.int32).reshape(len(chunks), n_keys)
    key_offsets = allocate_array(n_keys + 1, np.int32)
    parallel_map(lambda k: _count_keys(keys[chunks[k]], cursors[k]), range(len(chunks)))
    _convert_counts_to_cursors(cursors, key_offsets)
    return BucketLayout(chunks, cursors, key_offsets)


def counting_argsort(keys: np.ndarray) -> np.ndarray:
    """Return `np.argsort(keys, kind="stable")` as int32, in linear time, for non-negative integer keys."""
    if len(keys) < _MIN_KEYS_FOR_KERNEL:
        return np.argsort(keys, kind="stable").astype(np.int32)
    n_keys = int(keys.max()) + 1
    if n_keys > max(4 * len(keys), 2**_RADIX_BITS):  # too many buckets, so sort by the lowest digit first
        by_digit = counting_argsort(keys & (2**_RADIX_BITS - 1))
        return by_digit.take(counting_argsort((keys >> _RADIX_BITS).take(by_digit)))
    keys = as_kernel_array(keys, np.int32)
    order = allocate_array(len(keys), np.int32)
    chunks, cursors, _ = compute_bucket_layout(keys, n_keys)
    parallel_map(
        lambda k: _scatter_indices(keys[chunks[k]], chunks[k].start, cursors[k], order), range(len(chunks))
    )
    return order


@jit_kernel
def _count_keys(keys: np.ndarray, counts: np.ndarray) -> None:
    """Overwrite `counts` with the histogram of `keys`."""
    fill_zeros(as_pointer(counts), len(counts))
    for k in range(len(keys)):
        as_pointer(counts)[as_pointer(keys)[k]] += 1


@jit_kernel
def _convert_counts_to_cursors(counts: np.ndarray, key_offsets: np.ndarray) -> None:
    """Replace `counts`, of shape (n_chunks, n_keys), by its exclusive prefix sums in column order.

    The first sum of each column, and the grand total, are also stored in `key_offsets`.
    """
    cells = as_pointer(counts)
    n_keys = counts.shape[1]
    total = 0
    for key in range(n_keys):
        as_pointer(key_offsets)[key] = total
        cell = key
        while cell < counts.size:
            cells[cell], total = total, total + cells[cell]
            cell += n_keys
    as_pointer(key_offsets)[n_keys] = total


@jit_kernel
def _scatter_indices(keys: np.ndarray, first_index: int, cursor_array: np.ndarray, order: np.ndarray) -> None:
    """Store `first_index + k` in `order` at the cursor of `keys[k]`, and advance that cursor, for each k."""
    cursors = as_pointer(cursor_array)
    for k in range(len(keys)):
        key = as_pointer(keys)[k]
        position = cursors[key]
        cursors[key] = position + 1
        as_pointer(order)[position] = first_index + k


@jit_inline
def bisect_right_strided(values: np.ndarray, stride: int, low: int, high: int, key: int) -> int:
    """Return the first k in `range(low, high)` with `values[k * stride] > key`, or else `high`.

    Those values must be sorted.
    """
    while low < high:
        middle = (low + high) >> 1
        greater_mask = -int64(values[middle * stride] > key)  # a branch here would be unpredictable
        low += (middle + 1 - low) & ~greater_mask
        high -= (high - middle) & greater_mask
    return low
