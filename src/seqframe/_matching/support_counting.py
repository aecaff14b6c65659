"""Support counts of the nodes of a tree: supporting groups, or start events when counting per event."""

from collections.abc import Iterator
from functools import reduce
from operator import iadd

import numpy as np

from seqframe._core import (
    LEAD_STEP,
    S_STEP,
    FlatPatterns,
    PartitionedDatabase,
    PrefixTree,
    SequenceDatabase,
    TimeBounds,
    build_tree,
    flatten_patterns,
)
from seqframe._jit import jit_kernel
from seqframe._matching.derived_items import add_marker_items
from seqframe._matching.match_reports import REPORT_GROUPS, MatchReports
from seqframe._matching.matcher import Matcher


def count_support(
    partitions: PartitionedDatabase, tree: PrefixTree, bounds: TimeBounds, *, as_rules: bool = False
) -> np.ndarray:
    """Return the int32 support counts, nodes by classes. With `as_rules`, `bounds.min_window` applies."""
    return partitions.map_reduce(count_partition_support, np.add, tree, bounds, as_rules)


def count_partition_support(
    database: SequenceDatabase,
    tree: PrefixTree,
    bounds: TimeBounds,
    as_rules: bool = False,
    nodes: np.ndarray | None = None,
) -> np.ndarray:
    """Return the int32 support counts in `database`, nodes by classes.

    If `nodes` is given, other nodes except the root count 0. With `as_rules`, `bounds.min_window` applies.
    """
    events_per_group = np.diff(database.group_offsets) if bounds.per_event else None
    labels = database.labels
    if events_per_group is not None and database.n_classes > 1:
        labels = np.repeat(labels, events_per_group)

    def count_reports(thread_reports: Iterator[MatchReports]) -> np.ndarray:
        """Return the number of reported groups or start events, nodes by classes."""
        counts = np.zeros((tree.n_nodes, database.n_classes), np.int32)
        for reports in thread_reports:
            if database.n_classes == 1:
                counts[reports.nodes, 0] += np.diff(reports.offsets)
            else:
                _add_class_counts(reports, labels, counts)
        return counts

    matcher = Matcher(database, tree, bounds, REPORT_GROUPS, nodes, as_rules=as_rules)
    counts = reduce(iadd, matcher.scan_batches(count_reports))
    counts[0] = np.bincount(database.labels, events_per_group, database.n_classes)
    return counts


def count_consequent_support(
    partitions: PartitionedDatabase, tree: PrefixTree, bounds: TimeBounds, nodes: np.ndarray | None = None
) -> np.ndarray:
    """Return, for each of `nodes` (default: all), the int32 number of events that it follows as a consequent.

    Any event counts as the antecedent, so the lead bounds, `window` and `min_window` apply.
    """
    patterns = flatten_patterns(tree, np.arange(tree.n_nodes) if nodes is None else nodes)
    first_items = patterns.offsets[:-1]
    patterns.extension_type[first_items[np.diff(patterns.offsets) > 0]] = LEAD_STEP
    bounds = bounds._replace(per_event=True)
    return partitions.map_reduce(_count_with_wildcard, np.add, patterns, first_items, bounds)


def _count_with_wildcard(
    database: SequenceDatabase,
    patterns: FlatPatterns,
    insert_indices: np.ndarray,
    bounds: TimeBounds,
) -> np.ndarray:
    """Return each pattern's support count as a rule, over all classes, with one wildcard event inserted.

    The wildcard matches every event. For pattern k it goes before `patterns.item[insert_indices[k]]`.
    """
    tree, nodes = build_tree(
        FlatPatterns(
            patterns.offsets + np.arange(len(patterns.offsets)),
            np.insert(patterns.extension_type, insert_indices, S_STEP),
            np.insert(patterns.item, insert_indices, database.n_items),
        )
    )
    database = add_marker_items(database, [np.ones(database.n_events, bool)])
    return count_partition_support(database, tree, bounds, True, nodes)[nodes].sum(axis=1, dtype=np.int32)


@jit_kernel
def _add_class_counts(reports: MatchReports, labels: np.ndarray, counts: np.ndarray) -> None:
    """Increment `counts[node, labels[value]]` for each group or start event `value` reported for a node."""
    for k in range(len(reports.nodes)):
        for index in range(reports.offsets[k], reports.offsets[k + 1]):
            counts[reports.nodes[k], labels[reports.values[index]]] += 1
