"""Build result DataFrames: their index, and their text and count columns."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._core import PrefixTree, format_patterns
from seqframe._encoding import ItemCatalog, make_unique_name, resolve_result_names
from seqframe._results.model_records import ModelContext

TEXT_DTYPE = pd.api.types.pandas_dtype("str")


class IndexName(str):
    """An index name that remembers the pattern texts of its frame.

    All result frames number their rows alike, so only this tells which patterns an index or a mask selects.
    """

    _columns: dict[str, Any]
    _index: pd.Index

    def __new__(cls, name: str, columns: dict[str, Any], index: pd.Index) -> Self:
        self = super().__new__(cls, name)
        self._columns = {
            key: columns[key] for key in ("sequence", "antecedent", "consequent") if key in columns
        }
        self._index = index
        return self

    @property
    def text_frame(self) -> pd.DataFrame:
        """The pattern text columns of the frame that this name was created for."""
        return pd.DataFrame(self._columns, self._index, copy=False)

    def __deepcopy__(self, _: Any) -> Self:
        """Return this immutable object itself, so that a deep copy of a frame keeps the texts."""
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """Pickle as a plain string, without the texts."""
        return str, (str(self),)


def to_text_array(array: pa.Array) -> Any:
    """Return the Arrow string `array` as a pandas string array, without copying it."""
    return TEXT_DTYPE.__from_arrow__(pa.chunked_array([array]))  # type: ignore[union-attr]


def format_pattern_column(context: ModelContext, tree: PrefixTree, nodes: np.ndarray) -> Any:
    """Return the texts of the patterns `nodes` of `tree`, such as '{a, b} -> {c}', as a pandas array."""
    items = context.codebook.items
    if len(items) <= max(1_000, tree.n_nodes // 10):  # formatting one item costs as much as recoding 10 nodes
        return to_text_array(format_patterns(tree, nodes, items.format_items()))
    is_used = np.zeros(len(items), bool)
    is_used[tree.item] = True
    recoded = tree._replace(item=(np.cumsum(is_used, dtype=np.int32) - 1).take(tree.item))
    return to_text_array(format_patterns(recoded, nodes, items.format_items(np.flatnonzero(is_used))))


def decode_item_column(items: ItemCatalog, codes: np.ndarray) -> Any:
    """Return the values of the item `codes` as a pandas array, whose dtype depends only on `items`."""
    return stringify_mixed_values(items.get_values(np.arange(len(items)))).take(codes).array


def build_frame(
    columns: dict[Any, Any],
    index_name: str,
    ids: np.ndarray | None = None,
    reserved_names: Iterable[str] = (),
) -> pd.DataFrame:
    """Return a DataFrame of `columns` without copying them, indexed by `ids` or else by position.

    Every result is built here, so that no two of its columns, or a column and its index, have one name.
    A key that comes from the user's table must be a `UserColumn`. It is also renamed if it is one of
    `reserved_names`: the columns that the call returns under other arguments.
    """
    columns = dict(zip(resolve_result_names(columns, reserved_names), columns.values(), strict=True))
    index = pd.RangeIndex(len(next(iter(columns.values())))) if ids is None else pd.Index(ids)
    name = IndexName(make_unique_name(index_name, columns), columns, index)
    return pd.DataFrame(columns, index=index.rename(name), copy=False)


def mask_unknown_counts(counts: np.ndarray) -> Any:
    """Return `counts` as an int64 column. Negative counts, which a PMML file omitted, become NA."""
    counts = counts.astype(np.int64, copy=False)
    return pd.arrays.IntegerArray(counts, counts < 0) if counts.min(initial=0) < 0 else counts


def stringify_mixed_values(values: pd.Index) -> pd.Index:
    """Return `values` as text if they have mixed types, which Parquet cannot store and pandas cannot sort."""
    return values.map(str).astype(TEXT_DTYPE) if values.inferred_type.startswith("mixed") else values
