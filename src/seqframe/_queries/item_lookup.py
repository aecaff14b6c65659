"""Finding the rows of a column that equal one of a few items, at about the speed of reading the column."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding import (
    StringBuffers,
    are_strings_equal,
    as_read_only,
    format_values,
    get_string_buffers,
    is_text,
    slice_strings,
)
from seqframe._jit import (
    allocate_array,
    as_pointer,
    find_lowest_bit,
    jit_inline,
    jit_kernel,
    offset_pointer,
    parallel_map,
    split_range,
)

_CHUNK_ROWS = 2**17  # rows that stay in the CPU cache with their results
_MAX_TABLE_SIZE = 2**20  # integers in a narrower range are looked up in a table
_HASH_BUCKETS = 2**12

# The ascending indices of the matching rows, and for each the index of the item that it equals.
type RowMatches = tuple[np.ndarray, np.ndarray]


def find_item_rows(column: pd.Series, labels: list[str], absent_labels: list[str]) -> RowMatches | None:
    """Return the rows of `column` whose value, as text, is in `labels`, and each one's index in `labels`.

    Return None if this fast path does not support the column's dtype or values, or one of the labels, or if
    the column may contain one of `absent_labels`.
    """
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if is_text(dtype.categories) or dtype.categories.dtype.kind in "iu":
            texts = pd.Index(format_values(dtype.categories).to_pandas())
            codes = texts.get_indexer(pd.Index(labels))
            if codes.min(initial=0) >= 0 and not texts.isin(absent_labels).any():
                return _find_integer_rows(column.cat.codes.to_numpy(), codes.tolist())
    elif dtype.kind in "iu" and not any(label.lstrip("-").isdigit() for label in absent_labels):
        with suppress(ValueError, OverflowError):  # a label is not an integer of this dtype
            integers = [int(label) for label in labels]
            if has_integer_values(column) and [*map(str, integers)] == labels:
                return _find_integer_rows(column.to_numpy(), integers)
    elif pd.api.types.infer_dtype(column) == "string":
        with suppress(UnicodeError):  # encoding the whole table reports this error
            strings = pa.chunked_array(pa.array(column.array, from_pandas=True))
            rows, item_indices = _find_string_rows(strings, labels + absent_labels)
            if any(not label.isascii() and index not in item_indices for index, label in enumerate(labels)):
                return None  # the column may have it in another Unicode form
            return None if absent_labels and (item_indices >= len(labels)).any() else (rows, item_indices)
    return None


def has_integer_values(column: pd.Series) -> bool:
    """Return whether `column` has an integer dtype and no missing value. A NumPy column is not read."""
    return column.dtype.kind in "iu" and (isinstance(column.dtype, np.dtype) or not column.hasnans)


def search_in_chunks(n_rows: int, search_chunk: Callable[[int, int], RowMatches]) -> RowMatches:
    """Split `n_rows` rows into chunks, and concatenate the results of `search_chunk(first, stop)`."""
    results = parallel_map(lambda chunk: search_chunk(*chunk), split_range(n_rows, _CHUNK_ROWS, _CHUNK_ROWS))
    rows, item_indices = zip(*results, strict=True)
    n_matches = sum(map(len, rows))
    return (
        np.concatenate(rows, out=allocate_array(n_matches, np.intp)),
        np.concatenate(item_indices, out=allocate_array(n_matches, np.int32)),
    )


def _find_integer_rows(values: np.ndarray, integers: list[int]) -> RowMatches:
    """Return the indices of the `values` that are in `integers`, and each one's index in `integers`."""
    if not integers:
        return np.empty(0, np.intp), np.empty(0, np.int32)
    targets = np.array(integers, values.dtype)

    lowest = min(integers)
    is_narrow = max(integers) - lowest < _MAX_TABLE_SIZE and max(integers) < 2**63
    if is_narrow:
        table = np.full(max(integers) - lowest + 1, -1, np.int32)
        table[[integer - lowest for integer in integers]] = range(len(integers))

    def search_chunk(first: int, stop: int) -> RowMatches:
        """Return the matches in `values[first:stop]`."""
        chunk = values[first:stop]
        if not is_narrow:
            matches = np.flatnonzero(np.isin(chunk, targets))
            return matches + first, pd.Index(targets).get_indexer(pd.Index(chunk.take(matches)))
        rows, item_indices = np.empty((2, len(chunk)), np.int32)
        count = _probe_table(
            as_read_only(chunk.astype(np.int64, copy=False)), lowest, table, rows, item_indices
        )
        return rows[:count] + first, item_indices[:count].copy()

    return search_in_chunks(len(values), search_chunk)


@jit_kernel
def _probe_table(
    values_array: np.ndarray,
    lowest: int,
    table_array: np.ndarray,
    output_rows: np.ndarray,
    output_targets: np.ndarray,
) -> int:
    """Write the index of each value for which `table_array[value - lowest]` is not -1, and that element.

    Values outside the table do not match. Return the number of matches.
    """
    values = as_pointer(values_array)
    table = as_pointer(table_array)
    rows = as_pointer(output_rows)
    row_targets = as_pointer(output_targets)
    table_size = np.uint64(len(table_array))
    n_matches = 0
    for first in range(0, len(values_array), 64):
        block = offset_pointer(values, first)
        candidate_mask = 0  # most values are outside the table, and a loop without stores is vectorised
        for k in range(min(64, len(values_array) - first)):
            candidate_mask |= int(np.uint64(block[k] - lowest) < table_size) << k
        while candidate_mask:
            row = first + find_lowest_bit(candidate_mask)
            candidate_mask &= candidate_mask - 1
            rows[n_matches] = row
            row_targets[n_matches] = target = table[values[row] - lowest]
            n_matches += target >= 0
    return n_matches


def _find_string_rows(strings: pa.ChunkedArray, labels: list[str]) -> RowMatches:
    """Return the indices of the `strings` that are in `labels`, and each one's index in `labels`.

    Arrow's `index_in` hashes every byte. A hash of the length and three bytes already rejects most rows.
    """
    targets = get_string_buffers(pa.array(labels, pa.large_string()))
    bucket_heads = np.full(_HASH_BUCKETS, -1, np.int32)
    next_in_bucket = np.empty(len(labels), np.int32)
    _build_hash_table(targets, bucket_heads, next_in_bucket)

    def search_chunk(first: int, stop: int) -> RowMatches:
        """Return the matches among the non-null `strings[first:stop]`."""
        chunk = slice_strings(strings, first, stop)
        rows, item_indices = np.empty((2, len(chunk)), np.int32)
        count = _probe_hash_table(
            get_string_buffers(chunk), targets, bucket_heads, next_in_bucket, rows, item_indices
        )
        is_valid = (
            chunk.is_valid().to_numpy(zero_copy_only=False)[rows[:count]] if chunk.null_count else slice(None)
        )
        return rows[:count][is_valid] + first, item_indices[:count][is_valid].copy()

    return search_in_chunks(len(strings), search_chunk)


@jit_inline
def _hash_string(strings: StringBuffers, index: int) -> int:
    """Return the hash bucket of string `index`, from its length, its middle byte and its last two bytes."""
    first = strings.offsets[index]
    last = strings.offsets[index + 1] - 1
    if last < first:
        return 0
    mixed = (
        strings.data[last] + 37 * strings.data[max(last - 1, first)] + 601 * strings.data[(first + last) >> 1]
    )
    return (mixed + 131 * (last - first)) & (_HASH_BUCKETS - 1)


@jit_kernel
def _build_hash_table(targets: StringBuffers, bucket_heads: np.ndarray, next_in_bucket: np.ndarray) -> None:
    """Insert each of `targets` into a chained hash table. `bucket_heads` starts as -1, which ends a chain."""
    for target in range(len(next_in_bucket)):
        bucket = _hash_string(as_pointer(targets), target)
        next_in_bucket[target] = bucket_heads[bucket]
        bucket_heads[bucket] = target


@jit_kernel
def _probe_hash_table(
    string_arrays: StringBuffers,
    target_arrays: StringBuffers,
    bucket_heads_array: np.ndarray,
    next_in_bucket: np.ndarray,
    output_rows: np.ndarray,
    output_targets: np.ndarray,
) -> int:
    """Write the index of each string that equals a target, and that target's index. Return their number."""
    strings = as_pointer(string_arrays)
    targets = as_pointer(target_arrays)
    bucket_heads = as_pointer(bucket_heads_array)
    rows = as_pointer(output_rows)
    row_targets = as_pointer(output_targets)
    n_candidates = n_matches = 0
    for row in range(len(output_rows)):  # branch-free, to avoid mispredictions
        rows[n_candidates] = row
        row_targets[n_candidates] = bucket_heads[_hash_string(strings, row)]
        n_candidates += row_targets[n_candidates] >= 0
    for k in range(n_candidates):
        row = rows[k]
        target = row_targets[k]
        while target >= 0 and not are_strings_equal(strings, row, targets, target):
            target = next_in_bucket[target]
        rows[n_matches] = row
        row_targets[n_matches] = target
        n_matches += target >= 0
    return n_matches
