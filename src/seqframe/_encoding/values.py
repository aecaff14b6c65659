"""Format, sort and look up values independently of the dtype that stores them."""

from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.order.durations import NANOS_PER_DAY
lazy from seqframe._encoding.text_dictionary import argsort_texts  # loads numba

_TRAILING_ZEROS = r"^(-?\d+)(?:(\.\d*[1-9])0+|\.0+)$"
_LARGE_TYPES = frozendict(
    string=pa.large_string(), string_view=pa.large_string(), binary_view=pa.large_binary()
)


class Field(NamedTuple):
    """The name and dtype of a column of the table."""

    name: Hashable
    dtype: str  # as pandas prints it; for a categorical or list column, the dtype of the elements


def is_text(values: pd.Index) -> bool:
    """Return whether all `values` are strings, in any string or object dtype."""
    return values.inferred_type == "string"


def arrow_to_series(column: pa.ChunkedArray) -> pd.Series:
    """Convert `column` to a Series without boxing each row or casting nullable integers to floats."""
    if pa.types.is_interval(column.type):
        column = _convert_intervals(column)
    chunks = [_normalize_arrow_type(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]]
    is_ordered = getattr(chunks[0].type, "ordered", False)
    column = pa.chunked_array(_unify_category_order(chunks) if is_ordered else chunks)
    if column.num_chunks == 1 and column.type == pa.dictionary(pa.int32(), pa.large_string()):
        # Arrow would convert the categories to Python strings and back, which is slow for ids.
        codes, texts = column.chunk(0).indices.fill_null(-1), column.chunk(0).dictionary.to_pandas()
        return pd.Series(
            pd.Categorical.from_codes(codes.to_numpy(), pd.Index(texts), validate=False), copy=False
        )
    is_lossy = column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type))
    needs_arrow_dtype = is_lossy or pa.types.is_nested(column.type) or pa.types.is_date(column.type)
    return column.to_pandas(types_mapper=pd.ArrowDtype if needs_arrow_dtype else None)


def _convert_intervals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return SQL intervals as durations, with days of 24 hours; or unchanged if any of them has months."""
    array = column.combine_chunks()
    layout = [("months", "i4"), ("days", "i4"), ("nanos", "i8")]
    fields = np.frombuffer(array.buffers()[1] or b"", layout, array.offset + len(array))[array.offset :]
    is_null = np.asarray(array.is_null())
    if fields["months"][~is_null].any():
        return column
    days = pa.array(fields["days"].astype(np.int64), mask=is_null)
    nanos = pc.add_checked(pc.multiply_checked(days, NANOS_PER_DAY), fields["nanos"].copy())
    return pa.chunked_array([nanos.cast(pa.duration("ns"))])


def _unify_category_order(chunks: list[pa.DictionaryArray]) -> list[pa.Array]:
    """Make the ordered dictionary `chunks` use the category order of the largest dictionary.

    Arrow unifies dictionaries by first appearance, so an empty slice of that chunk is prepended. If some
    dictionary is not a subsequence of the largest, there is no common order and the chunks are decoded.
    """
    largest = max(chunks, key=lambda chunk: len(chunk.dictionary))
    category_indices = (pc.index_in(chunk.dictionary, largest.dictionary).to_numpy(False) for chunk in chunks)
    if all((np.diff(indices, prepend=-1) > 0).all() for indices in category_indices):
        return [largest[:0], *chunks]
    return [chunk.dictionary_decode() for chunk in chunks]


def _normalize_arrow_type(array: pa.Array) -> pa.Array:
    """Return the values of `array` in a type that both pandas and Arrow's compute functions support."""
    arrow_type = array.type
    type_name = str(arrow_type).partition("<")[0]
    if type_name == "extension" and arrow_type.extension_name == "arrow.uuid":
        encoded = array.storage.dictionary_encode()
        texts = [str(UUID(bytes=raw_bytes)) for raw_bytes in encoded.dictionary.to_pylist()]
        return pa.array(texts, pa.large_string()).take(encoded.indices)
    if type_name == "extension" and not arrow_type.extension_name.startswith("pandas."):
        is_boolean = arrow_type.extension_name == "arrow.bool8"
        return _normalize_arrow_type(array.storage.cast(pa.bool_()) if is_boolean else array.storage)
    if type_name == "run_end_encoded":
        rows = np.arange(array.offset, array.offset + len(array))
        return _normalize_arrow_type(array.values).take(array.run_ends.to_numpy().searchsorted(rows, "right"))
    if type_name == "dictionary":
        values = _normalize_arrow_type(array.dictionary)
        if not (arrow_type.ordered or values.type == pa.large_string()):
            return values.take(array.indices)
        encoded = values.dictionary_encode()  # the original dictionary may contain nulls and duplicates
        is_unchanged = len(encoded.dictionary) == len(values)
        indices = array.indices.cast(pa.int32()) if is_unchanged else encoded.indices.take(array.indices)
        return pa.DictionaryArray.from_arrays(indices, encoded.dictionary, ordered=arrow_type.ordered)
    if "list" in type_name:
        offsets = np.append(0, pc.list_value_length(array).fill_null(0)).cumsum(dtype=np.int64)
        return pa.LargeListArray.from_arrays(
            offsets, _normalize_arrow_type(array.flatten()), mask=array.is_null()
        )
    return array.cast(_LARGE_TYPES.get(type_name, arrow_type))


def format_value(value: Any) -> str:
    """Return `value` as text that is the same for equal numbers: 7, 7.0 and Decimal("7.00") give "7".

    pandas casts an integer column to float when it gains a NaN, which must not change the items' texts.
    """
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2.0**63:
        return str(int(value))
    if isinstance(value, Decimal) and "." in f"{value:f}":
        return f"{value:f}".rstrip("0").rstrip(".")
    return str(value)


def format_values(values: pd.Index) -> pa.LargeStringArray:
    """Apply `format_value` to all `values`, vectorized for strings and integers."""
    if is_text(values) or values.dtype.kind in "iu":
        texts = pa.array(values.array).cast(pa.large_string())
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    # Iterating over an Index widens float32 to float, which prints more digits.
    scalars = values.to_numpy() if values.dtype.kind == "f" else values
    return pa.array([format_value(value) for value in scalars], pa.large_string())


def argsort_values(values: pd.Index) -> np.ndarray:
    """Return the indices that sort the distinct `values`. Among mixed types, numbers sort first."""
    if is_text(values):
        return argsort_texts(format_values(values))
    if values.dtype != object:
        return values.argsort()
    sort_keys = [_make_sort_key(value) for value in values]
    return np.array(sorted(range(len(sort_keys)), key=sort_keys.__getitem__), np.int64)


def _make_sort_key(value: Any) -> tuple[Any, ...]:
    """Return a key that orders values of any type: numbers, then other scalars by text, then tuples."""
    if isinstance(value, Real | Decimal):
        return (0, value)
    if isinstance(value, tuple):
        return (2, *map(_make_sort_key, value))
    return (1, str(value), type(value).__name__)


def invert_permutation(permutation: np.ndarray) -> np.ndarray:
    """Return the int32 array `inverse` for which `inverse[permutation[k]] == k`."""
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse


def find_value_indices(known_values: pd.Index, values: pd.Index) -> np.ndarray:
    """Return the int32 index of each of `values` in the distinct `known_values`, or -1 if it is absent.

    Values are compared as text, so the strings "177" and "177.0" both match the number 177. A text
    without an exact match is compared in Unicode form NFC.
    """
    texts = [format_values(values), format_values(known_values)]
    matches = pc.index_in(*texts)
    if matches.null_count and not (is_text(known_values) and is_text(values)):
        stripped = [pc.replace_substring_regex(array, _TRAILING_ZEROS, r"\1\2") for array in texts]
        matches = pc.coalesce(matches, pc.index_in(*stripped))
    if matches.null_count and any(pc.string_is_ascii(array).false_count for array in texts):
        matches = pc.coalesce(matches, pc.index_in(*(pc.utf8_normalize(array, "NFC") for array in texts)))
    indices = matches.fill_null(-1).to_numpy()
    if known_values.dtype == object and not is_text(known_values):  # it may contain both 177 and "177"
        exact_indices = known_values.get_indexer(values.astype(object))
        indices = np.where(exact_indices >= 0, exact_indices, indices)
    return indices.astype(np.int32)
