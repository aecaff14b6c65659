"""The weighted Bonferroni correction over all possible patterns.

Which patterns a search outputs depends on the data, so their number understates the number of tests.
Instead every possible pattern has a weight that is independent of what is tested. The weights sum to at
most 1, so the probability that any null p-value falls below `alpha` times its weight is at most `alpha`.

Patterns of `n` items share a weight of `1 / (n * (n + 1))`, in proportion to the frequencies of their
items. `compute_log_weights` weights the nodes of a tree, for tests between classes or tables.
`compute_extension_penalties` weights one item given the rest of a pattern, for tests against the null model.
A penalty is minus the logarithm of a weight.
"""

from collections.abc import Sequence
from functools import cache
from math import lgamma, log
from operator import add
from typing import Any

import numpy as np

from seqframe._core import (
    ADJACENT_FLAG,
    DatasetStatistics,
    PartitionedDatabase,
    Pattern,
    PrefixTree,
    SequenceDatabase,
)
from seqframe._jit import jit_kernel


def apply_bonferroni_correction(
    log_p: np.ndarray, log_weight: np.ndarray | float = 0.0, n_tests: int = 1
) -> np.ndarray:
    """Return the logarithm of the adjusted p-values, `min(p * n_tests / weight, 1)`."""
    return np.minimum(log_p - log_weight + np.log(n_tests), 0)


def count_item_rows(database: PartitionedDatabase) -> np.ndarray:
    """Return the number of events of `database` that contain each item."""
    return database.map_reduce(_count_partition_item_rows, add)


def _count_partition_item_rows(database: SequenceDatabase) -> np.ndarray:
    """Return the number of events of one partition that contain each item."""
    return np.bincount(database.items, minlength=database.n_items)


def compute_item_weights(database: PartitionedDatabase, statistics: DatasetStatistics) -> np.ndarray:
    """Return a weight for each item, proportional to its number of events. The weights sum to 1.

    Counts are capped at the number of groups, so that an item repeated in a few groups does not dominate.
    """
    counts = np.minimum(count_item_rows(database), statistics.n_groups or 0)
    return counts / max(counts.sum(), 1)


def compute_log_weights(
    tree: PrefixTree, item_weights: np.ndarray, statistics: DatasetStatistics
) -> np.ndarray:
    """Return the log Bonferroni weight of each node of `tree`.

    It is the weight of the pattern's size times its `item_weights`, divided evenly among the extension
    types that are possible for each item but the first.
    """
    n_extension_types = 1 + (statistics.max_width != 1) + (tree.extension_type.max() >= ADJACENT_FLAG)
    with np.errstate(divide="ignore"):
        log_weights = np.append(
            log(n_extension_types), np.log(item_weights / n_extension_types)[tree.item[1:]]
        )
    _accumulate_from_root(tree.parent, log_weights)
    return log_weights - _compute_size_penalty(np.arange(tree.n_items.max() + 1.0).clip(1))[tree.n_items]


@jit_kernel
def _accumulate_from_root(parent: np.ndarray, values: np.ndarray) -> None:
    """Add to each node's entry of `values` the entries of all its ancestors. Parents precede children."""
    for node in range(1, len(parent)):
        values[node] += values[parent[node]]


def compute_extension_penalties(
    patterns: Sequence[Pattern],
    items: np.ndarray,
    surprisal: np.ndarray,
    groups_per_row: np.ndarray,
    branching_factor: float,
) -> np.ndarray:
    """Return minus the log Bonferroni weight of the test of one item of each of `patterns`, given the rest.

    The last axis of the tested `items`, of `groups_per_row` and of the result is by pattern.

    A test is conditional on the rest (the base), so its weight may depend on how frequent that is. This is
    the larger of two measures, at half the weight each: the frequencies of its items (`surprisal` is minus
    their logarithm), and its fraction of all occurrences of its size. For the latter, `groups_per_row` is
    its count over the database's rows, and `branching_factor` the maximum number of rows that may follow one.
    """
    widths = [tuple(map(len, pattern)) for pattern in patterns]
    sizes = np.array(list(map(sum, widths)), np.int64)
    all_items = np.array([item for pattern in patterns for itemset in pattern for item in itemset], np.intp)
    by_items = np.add.reduceat(surprisal[all_items], np.cumsum(sizes) - sizes) - surprisal[items]
    with np.errstate(divide="ignore"):
        by_count = (sizes - 2) * log(branching_factor) - np.log(groups_per_row)
    base_penalties = np.where(
        (sizes > 2) & (groups_per_row > 0), log(2) + np.minimum(by_items, by_count), by_items
    )
    return np.array(list(map(cache(compute_structure_penalty), widths))) + base_penalties + surprisal[items]


def compute_structure_penalty(widths: Sequence[int]) -> float:
    """Return minus the log of the total weight of the patterns whose itemsets have the sizes `widths`.

    The weight of a size is divided evenly among the ways to cut that many items into itemsets, and an
    itemset gets the weight of every permutation of its items.
    """
    n_items = sum(widths)
    return (
        float(_compute_size_penalty(n_items))
        + (n_items - 1) * log(2)
        - sum(lgamma(width + 1) for width in widths)
    )


def _compute_size_penalty(n_items: Any) -> Any:
    """Return minus the log of the total weight of the patterns of `n_items` items (a number or an array)."""
    return np.log(n_items * (n_items + 1))
