"""Factorize columns of any dtype into int32 keys and distinct values."""

from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding.index_arrays import as_read_only, gather_elements, list_segment_indices
from seqframe._encoding.text_dictionary import encode_texts
from seqframe._encoding.values import argsort_values
from seqframe._jit import allocator, as_pointer, counting_argsort, jit_kernel, parallel_map, split_range

MIN_ROWS_PER_THREAD = 60_000  # for loops that take about a nanosecond per row


class Factorized(NamedTuple):
    """A column in which row `r` has the value `values[keys[r]]`, or is missing if `keys[r]` is -1."""

    keys: np.ndarray  # int32; may share memory with the user's frame, so it must not be modified
    values: pd.Index  # distinct; some may be unused; a MultiIndex is sorted
    dtype: Any  # of the values in the original column
    is_complete: bool = False  # True if it is known that no row is missing

    def has_missing(self) -> bool:
        """Return whether any row is missing."""
        return not self.is_complete and bool(self.keys.min(initial=0) < 0)

    def select_rows(self, rows: np.ndarray | None) -> Factorized:
        """Return the rows that the indices or boolean mask `rows` select. None selects all."""
        return self if rows is None else self._replace(keys=self.keys[rows])

    def find_used_values(self) -> np.ndarray:
        """Return a boolean mask of the `values` that occur in at least one row."""
        is_used = np.zeros(len(self.values) + 1, np.uint8)
        keys = as_read_only(self.keys)
        parallel_map(
            lambda chunk: _mark_used_keys(keys[slice(*chunk)], is_used),
            split_range(len(keys), 4 * MIN_ROWS_PER_THREAD),
        )
        return is_used[1:].view(bool)

    def rank_values(self) -> Factorized:
        """Return the same rows with `values` sorted and the unused ones dropped. `keys` is a new array."""
        used_keys = np.flatnonzero(self.find_used_values())
        is_ascending_range = isinstance(self.values, pd.RangeIndex) and self.values.step > 0
        if not (is_ascending_range or isinstance(self.values, pd.MultiIndex)):
            used_keys = used_keys[argsort_values(self.values.take(used_keys))]
        ranks = np.full(len(self.values), -1, np.int32)
        ranks[used_keys] = np.arange(len(used_keys), dtype=np.int32)
        values = self.values.take(used_keys)
        return self._replace(
            keys=remap_keys(self.keys, ranks),
            values=values if values.dtype == self.dtype else values.astype(self.dtype),
        )


def factorize_column(column: pd.Series) -> Factorized:
    """Factorize `column` with the fastest method for its dtype. Raises TypeError for unhashable values."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Factorized(column.cat.codes.to_numpy(np.int32), dtype.categories, dtype.categories.dtype)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return _factorize_numbers(column.to_numpy())
    if dtype.kind == "f":  # NaN counts as missing in nullable and Arrow columns too
        return _factorize_numbers(column.to_numpy(np.float64, na_value=np.nan))._replace(dtype=dtype)
    if len(column) and pd.api.types.infer_dtype(column) == "string":
        return _factorize_texts(column)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_nested(dtype.pyarrow_dtype):
        raise TypeError(f"its values have the type {dtype.pyarrow_dtype}")
    keys, values = column.factorize()
    return Factorized(keys.astype(np.int32), cast(pd.Index, values), dtype)


def factorize_argument(role: str, column: pd.Series) -> Factorized:
    """Factorize `column`. If its values are invalid, raise a TypeError that names the argument `role`."""
    try:
        return factorize_column(column)
    except (TypeError, UnicodeError) as error:
        raise TypeError(
            f"{role}={column.name!r} must contain single values, such as numbers or valid text ({error})."
        ) from None


def combine_factorized(columns: list[Factorized], n_rows: int) -> Factorized:
    """Factorize the tuples that `columns` form in each row, with a sorted MultiIndex as `values`.

    A tuple is missing if any element is. If `columns` is empty, all `n_rows` rows have the value 0.
    """
    if not columns:
        return Factorized(np.zeros(n_rows, np.int32), pd.RangeIndex(1), np.dtype(np.int64), is_complete=True)
    columns = [column.rank_values() for column in columns]
    keys = columns[0].keys
    level_codes: list[Any] = [np.arange(len(columns[0].values))]
    for column in columns[1:]:
        keys, prefix_keys, last_codes = _rank_pairs(
            keys, len(level_codes[0]), column.keys, len(column.values)
        )
        level_codes = [*(codes[prefix_keys] for codes in level_codes), last_codes]
    levels: list[Any] = [column.values for column in columns]
    return Factorized(keys, pd.MultiIndex(levels, level_codes, verify_integrity=False), np.dtype(object))


def rank_rows(
    role: str, columns: list[pd.Series], rows: np.ndarray | None = None, *, keep_missing: bool = False
) -> Factorized:
    """Return the dense rank of the values of `columns` in each of `rows`, or in all. `role` is for errors.

    Ordered categories keep their order. A missing value makes the row's rank -1, or with `keep_missing`
    ranks last.
    """
    ranked = []
    for column in columns:
        is_sparse = rows is not None and 2 * len(rows) < len(column)
        factorized = factorize_argument(role, column.take(rows) if rows is not None and is_sparse else column)
        if getattr(column.dtype, "ordered", False):
            factorized = Factorized(
                factorized.keys, pd.RangeIndex(len(factorized.values)), np.dtype(np.int64)
            )
        keys, values, *_ = factorized.rank_values().select_rows(None if is_sparse else rows)
        if keep_missing:
            keys[keys < 0] = len(values)
        ranked.append(Factorized(keys, pd.RangeIndex(len(values) + keep_missing), np.dtype(np.int64)))
    if len(ranked) == 1 and rows is None and not keep_missing:
        return ranked[0]
    return combine_factorized(ranked, len(ranked[0].keys))


def _rank_pairs(
    first_keys: np.ndarray, n_first_keys: int, second_keys: np.ndarray, n_second_keys: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rank of each pair of keys, or -1 if either is -1, and the two keys of each rank."""
    is_present = (first_keys | second_keys) >= 0
    rows = None if is_present.all() else np.flatnonzero(is_present)
    if rows is not None:
        first_keys = first_keys.take(rows)
        second_keys = second_keys.take(rows)
    if n_first_keys * n_second_keys <= min(4 * len(first_keys), 2**31 - 1):
        pairs = first_keys * np.int32(n_second_keys) + second_keys
        all_pairs = pd.RangeIndex(n_first_keys * n_second_keys)
        ranks, used_pairs, *_ = Factorized(pairs, all_pairs, all_pairs.dtype).rank_values()
        pair_keys = np.divmod(used_pairs.to_numpy(), max(n_second_keys, 1))
    else:  # two counting sorts take less time than hashing the pairs and sorting the distinct ones
        order = counting_argsort(second_keys)
        order = gather_elements(order, counting_argsort(gather_elements(first_keys, order)))
        sorted_keys = gather_elements(first_keys, order), gather_elements(second_keys, order)
        offsets = find_run_offsets(*sorted_keys)
        ranks = allocator.allocate_like(order)
        ranks[order] = list_segment_indices(offsets)
        pair_keys = sorted_keys[0].take(offsets[:-1]), sorted_keys[1].take(offsets[:-1])
    if rows is None:
        return ranks, *pair_keys
    all_ranks = np.full(len(is_present), -1, np.int32)
    all_ranks[rows] = ranks
    return all_ranks, *pair_keys


def remap_keys(keys: np.ndarray, mapping: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Return `mapping[keys]` as int32, with the key -1 mapped to -1. Writes to `out` if it is given."""
    keys = as_read_only(keys)
    out = allocator.allocate_array(len(keys), np.int32) if out is None else out
    mapping = np.concatenate([[-1], mapping], dtype=np.int32, casting="unsafe")
    parallel_map(
        lambda chunk: _look_up_keys(keys[slice(*chunk)], mapping, out[slice(*chunk)]),
        split_range(len(keys), 2 * MIN_ROWS_PER_THREAD),
    )
    return out


def find_run_offsets(array: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return the index of each run of equal values in `array` and in all `others`, followed by the length."""
    is_boundary = np.ones(len(array) + 1, bool)
    np.not_equal(array[1:], array[:-1], out=is_boundary[1:-1])
    for other in others:
        is_boundary[1:-1] |= other[1:] != other[:-1]
    return np.flatnonzero(is_boundary)


def count_distinct_pairs(
    first_keys: np.ndarray, second_keys: np.ndarray, n_second_keys: int
) -> tuple[np.ndarray, ...]:
    """Return the first keys, second keys and counts of the sorted distinct pairs of two parallel arrays.

    All keys must be non-negative, and `second_keys` must be less than `n_second_keys`.
    """
    pairs = first_keys.astype(np.int64) * n_second_keys + second_keys
    pairs.sort()
    run_offsets = find_run_offsets(pairs)
    return *np.divmod(pairs[run_offsets[:-1]], max(n_second_keys, 1)), np.diff(run_offsets)


def _factorize_numbers(numbers: np.ndarray) -> Factorized:
    """Factorize a numpy array of integers or floats. Integers in a narrow range are not hashed."""
    if numbers.dtype.kind != "f" and len(numbers):
        slack = min(6 * len(numbers), 2**24) + 2**14  # ids are sparse in a filtered table
        max_range = min(2 * len(numbers) + slack, 2**31 - 1, np.iinfo(numbers.dtype).max)
        unsigned_max = int(numbers.view(f"u{numbers.itemsize}").max())  # out of range if any is negative
        if unsigned_max < max_range:  # the numbers are their own keys
            keys = numbers if numbers.dtype == np.int32 else allocator.copy_array(numbers, np.int32)
            return Factorized(keys, pd.RangeIndex(unsigned_max + 1), numbers.dtype, is_complete=True)
        minimum = int(numbers.min())
        maximum = int(numbers.max())
        if maximum - minimum < max_range and abs(maximum) < 2**62:
            keys = allocator.allocate_array(len(numbers), np.int32)
            np.subtract(numbers, minimum, out=keys, dtype=np.int64, casting="unsafe")
            return Factorized(keys, pd.RangeIndex(minimum, maximum + 1), numbers.dtype, is_complete=True)
    bits = numbers.view(f"i{numbers.itemsize}")  # so that NaN equals NaN
    if 4 * np.count_nonzero(bits[1:] != bits[:-1]) < len(bits):  # long runs: hash one number per run
        run_offsets = find_run_offsets(bits)
        keys, values = pd.factorize(numbers[run_offsets[:-1]])
        keys = np.repeat(keys.astype(np.int32), np.diff(run_offsets))
    else:
        keys, values = pd.factorize(numbers)
    return Factorized(keys.astype(np.int32, copy=False), pd.Index(values), numbers.dtype)


def _factorize_texts(column: pd.Series) -> Factorized:
    """Factorize a column of strings by dictionary encoding."""
    encoded = encode_texts(pa.chunked_array(pa.array(column.array, from_pandas=True)))
    return Factorized(
        keys=(encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices).to_numpy(),
        values=pd.Index(pd.arrays.ArrowExtensionArray(encoded.dictionary)),
        dtype=column.dtype,
        is_complete=not encoded.null_count,
    )


@jit_kernel
def _mark_used_keys(keys: np.ndarray, is_used_array: np.ndarray) -> None:
    """Set `is_used_array[key + 1]` to 1 for each of `keys`, which may be -1."""
    is_used = as_pointer(is_used_array)
    for row in range(len(keys)):
        if not is_used[keys[row] + 1]:  # threads share the array, so avoid redundant writes
            is_used[keys[row] + 1] = 1


@jit_kernel
def _look_up_keys(keys: np.ndarray, mapping_array: np.ndarray, out: np.ndarray) -> None:
    """Write `mapping_array[keys + 1]` to `out`."""
    mapping = as_pointer(mapping_array)
    for row in range(len(keys)):
        out[row] = mapping[keys[row] + 1]
