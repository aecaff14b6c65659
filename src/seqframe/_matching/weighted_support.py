"""The number and the total weight of the groups that contain each pattern, in one pass of the matcher."""

from collections.abc import Iterator
from functools import reduce
from operator import iadd

import numpy as np

from seqframe._core import PartitionedDatabase, PrefixTree, SequenceDatabase, TimeBounds, WeightScale
from seqframe._jit import as_pointer, jit_kernel
from seqframe._matching.match_reports import REPORT_GROUPS, MatchReports
from seqframe._matching.matcher import Matcher


def count_weighted_support(
    partitions: PartitionedDatabase,
    tree: PrefixTree,
    bounds: TimeBounds,
    scale: WeightScale,
    *,
    as_rules: bool = False,
    in_units: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the int32 counts and the int64 weights of the nodes of `tree`, both as nodes by classes.

    The weights are in the fixed point of `scale`, or in its search units if `in_units`. The root has the
    totals. With `as_rules`, `bounds.min_window` applies.
    """
    sums: np.ndarray = partitions.map_reduce(_sum_partition, np.add, tree, bounds, scale, as_rules, in_units)
    return sums[..., 0].astype(np.int32), sums[..., 1].copy()


def _sum_partition(
    database: SequenceDatabase,
    tree: PrefixTree,
    bounds: TimeBounds,
    scale: WeightScale,
    as_rules: bool,
    in_units: bool,
) -> np.ndarray:
    """Return the count and the weight of each node and class in `database`, as nodes by classes by 2."""
    weights = scale.to_units(database).astype(np.int64) if in_units else scale.to_fixed_point(database)

    def sum_reports(thread_reports: Iterator[MatchReports]) -> np.ndarray:
        """Return the sums over one thread's reports."""
        sums = np.zeros((tree.n_nodes, database.n_classes, 2), np.int64)
        for reports in thread_reports:
            _add_groups(reports, database.labels, weights, database.n_classes, sums.reshape(-1))
        return sums

    matcher = Matcher(database, tree, bounds, REPORT_GROUPS, as_rules=as_rules)
    sums = reduce(iadd, matcher.scan_batches(sum_reports))
    np.add.at(sums[0, :, 0], database.labels, 1)
    np.add.at(sums[0, :, 1], database.labels, weights)
    return sums


@jit_kernel
def _add_groups(
    report_arrays: MatchReports, labels: np.ndarray, weights: np.ndarray, n_classes: int, sums: np.ndarray
) -> None:
    """Add 1 and its weight to the flat `sums`, for the node and the class of each reported group."""
    reports = as_pointer(report_arrays)
    labels = as_pointer(labels)
    weights = as_pointer(weights)
    sums = as_pointer(sums)
    for k in range(len(report_arrays.nodes)):
        for index in range(reports.offsets[k], reports.offsets[k + 1]):
            group = reports.values[index]
            cell = 2 * (reports.nodes[k] * n_classes + labels[group])
            sums[cell] += 1
            sums[cell + 1] += weights[group]
