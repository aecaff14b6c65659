"""Read the `taxonomy` columns: each of their values is a super-item, and the parent of lower values."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding.factorization import Factorized, factorize_argument, remap_keys
from seqframe._encoding.items.catalog import ItemCatalog
from seqframe._encoding.values import format_values
from seqframe._warnings import emit_data_warning


class LineageCounts(NamedTuple):
    """`counts[k]` rows have the item and the ancestors `codes[k]`. Counts of repeated entries add up."""

    codes: np.ndarray  # entries by levels, with the item first; -1 for a missing value
    counts: np.ndarray


def read_ancestors(column: pd.Series, rows: np.ndarray | None) -> Factorized:
    """Factorize the `rows` of a taxonomy `column`, with each value as its item's text, "column=value"."""
    ranked = factorize_argument("taxonomy", column).select_rows(rows).rank_values()
    keys, texts = pd.factorize(
        f"{column.name}=" + format_values(ranked.values).to_pandas()
    )  # merges 1 and "1"
    return Factorized(remap_keys(ranked.keys, keys), texts, texts.dtype)


def count_lineages(item_codes: np.ndarray, ancestors: list[Factorized], items: ItemCatalog) -> LineageCounts:
    """Count the distinct combinations of `item_codes` and the `ancestors` of the same rows."""
    levels = [
        item_codes,
        *(remap_keys(level.keys, items.get_super_item_codes(level.values)) for level in ancestors),
    ]
    keys = item_codes + 1
    for codes in levels[1:]:
        keys = pd.factorize(keys.astype(np.int64) * (len(items) + 1) + codes)[0]
    counts = np.bincount(keys)
    rows = np.empty(len(counts), np.intp)
    rows[keys] = np.arange(len(keys))
    has_item = item_codes[rows] >= 0
    return LineageCounts(np.column_stack([codes[rows[has_item]] for codes in levels]), counts[has_item])


def choose_parents(lineages: LineageCounts, n_items: int) -> np.ndarray:
    """Return each code's most frequent parent, or -1. Ties go to the lowest code.

    A value that has none in the next column takes its parent from the nearest column that has one.
    """
    parents = np.full(n_items, -1, np.int32)
    for lower, upper in combinations(range(lineages.codes.shape[1]), 2):
        children, candidates = lineages.codes[:, [lower, upper]].T.astype(np.int64)
        is_open = (children >= 0) & (candidates >= 0) & (parents[children] < 0)
        pairs, inverse = np.unique((children * n_items + candidates)[is_open], return_inverse=True)
        votes = np.bincount(inverse, lineages.counts[is_open], len(pairs))
        children, candidates = np.divmod(pairs[np.argsort(-votes, kind="stable")[::-1]], n_items)
        parents[children] = candidates  # the last assignment, with the most votes, remains
    return parents


def warn_about_conflicts(lineages: LineageCounts | None, items: ItemCatalog) -> None:
    """Warn with the number of rows in which a value has another parent than that in `items.parents`."""
    if lineages is None or items.parents is None:
        return
    children = lineages.codes[:, :-1]
    parents = lineages.codes[:, 1:]
    is_conflict = (children >= 0) & (parents >= 0) & (items.parents[children] != parents)
    if is_conflict.any():
        child = children[is_conflict].min()
        other = parents[is_conflict & (children == child)].min()
        labels = items.labels.take([child, items.parents[child], other]).to_pylist()
        emit_data_warning(
            f"taxonomy: {lineages.counts[is_conflict.any(axis=1)].sum():,} row(s) disagree with the most "
            "frequent parent of a value, and are counted under that parent. For example, {!r} is under {!r}, "
            "but also occurs with {!r}.".format(*labels)
        )


def list_descendants(parents: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return each code that is an ancestor in `parents`, with the codes of all its descendants."""
    descendants = ancestors = np.arange(len(parents), dtype=np.int32)
    pairs = []
    while len(ancestors):
        has_parent = parents[ancestors] >= 0
        descendants = descendants[has_parent]
        ancestors = parents[ancestors[has_parent]]
        pairs.append((ancestors, descendants))
    ancestors, descendants = np.concatenate(pairs, axis=1) if pairs else (ancestors, descendants)
    order = np.argsort(ancestors, kind="stable")
    codes, starts = np.unique(ancestors[order], return_index=True)
    return list(zip(codes.tolist(), np.split(descendants[order], starts)[1:], strict=True))
