"""The value of patterns in a partitioned database, summed in fixed point so that the order is irrelevant."""

from collections.abc import Iterator
from functools import reduce
from operator import iadd

import numpy as np

from seqframe._core import (
    PartitionedDatabase,
    PrefixTree,
    SequenceDatabase,
    TimeBounds,
    choose_decimal_scale,
    extract_subtree,
)
from seqframe._matching.match_reports import REPORT_VALUES, MatchReports
from seqframe._matching.matcher import Matcher


def compute_pattern_values(
    partitions: PartitionedDatabase,
    tree: PrefixTree,
    nodes: np.ndarray,
    bounds: TimeBounds,
    *,
    as_rules: bool = False,
) -> np.ndarray:
    """Return for each of `nodes` the sum, over the groups, of the highest total value of an occurrence.

    With `as_rules`, `bounds.min_window` applies. Only the items from a LEAD_STEP on count towards a total.
    """
    subtree, node_map = extract_subtree(tree, nodes)
    scale = choose_decimal_scale(partitions, "values")
    sums: np.ndarray = partitions.map_reduce(
        _sum_partition, np.add, subtree, node_map[nodes], bounds, as_rules, scale
    )
    return sums[node_map[nodes]] / scale


def _sum_partition(
    database: SequenceDatabase,
    tree: PrefixTree,
    nodes: np.ndarray,
    bounds: TimeBounds,
    as_rules: bool,
    scale: float,
) -> np.ndarray:
    """Return the int64 value of each node of `tree` in `database`, times `scale`, or 0 if not in `nodes`."""
    assert database.values is not None

    def sum_reports(thread_reports: Iterator[MatchReports]) -> np.ndarray:
        """Return the sum of one thread's reports for each node."""
        sums = np.zeros(tree.n_nodes, np.int64)
        for reports in thread_reports:
            halves = reports.values.astype(np.int64)
            sums[reports.nodes] += halves[::2] << 32 | halves[1::2] & 0xFFFFFFFF
        return sums

    row_values = np.rint(database.values * scale).astype(np.int64)
    matcher = Matcher(database, tree, bounds, REPORT_VALUES, nodes, as_rules=as_rules, row_values=row_values)
    return reduce(iadd, matcher.scan_batches(sum_reports))
