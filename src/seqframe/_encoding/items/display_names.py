"""Choose the display name of each item from the `names` column."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding.factorization import Factorized, count_distinct_pairs, factorize_column
from seqframe._encoding.values import format_values


class NameCounts(NamedTuple):
    """The item `codes[k]` has the name `names[k]` in `counts[k]` rows. Counts of repeated pairs add up."""

    codes: np.ndarray
    names: pd.Index
    counts: np.ndarray


def count_names(codes: np.ndarray, names: Factorized) -> NameCounts:
    """Count the rows with each pair of an item code and a name, ignoring rows that lack either."""
    has_both = (codes >= 0) & (names.keys >= 0)
    item_codes, name_keys, counts = count_distinct_pairs(
        codes[has_both], names.keys[has_both], len(names.values)
    )
    return NameCounts(item_codes, names.values.take(name_keys), counts)


def select_most_frequent_names(name_counts: NameCounts, n_items: int) -> np.ndarray:
    """Return an object array of each item's most frequent name, or None. Ties go to the smallest name."""
    names = factorize_column(pd.Series(name_counts.names)).rank_values()
    best = (
        pd.DataFrame({"code": name_counts.codes, "name": names.keys, "count": name_counts.counts})
        .groupby(["code", "name"])
        .sum()
        .reset_index()
        .sort_values("count", ascending=False, kind="stable")
        .drop_duplicates("code")
    )
    display_names = np.full(n_items, None, object)
    display_names[best["code"]] = (
        format_values(names.values).take(best["name"].to_numpy()).to_numpy(zero_copy_only=False)
    )
    return display_names
